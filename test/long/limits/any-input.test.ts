// Every tool gets awkward input. It starts from the calls of the access table, where each tool has a row.
import fc from 'fast-check';
import { afterAll, beforeEach, expect, test } from 'vitest';
import { stringsIn } from '../../../core/secrets/secret-like';
import { inputSchemaOf } from '../../../mcp-gateway/mcp/schemas';
import { TOOLS } from '../../../mcp-gateway/tools';
import { rows, tableConfig } from '../../plane/access/table';
import { HELD, World } from '../../plane/access/world';
import { anyJson, awkwardText, oneFieldOf, SEED, shapedLike, THOROUGH } from '../../support/awkward';
import { ALICE, usePlane } from '../../support/plane';
import { anySchedule, anyZone } from '../../support/schedules';
import { startServer } from '../../support/servers';
import { expectNothingWedged, HEAP_CAP } from './health';

const CALLS = THOROUGH ? 40 : 4;
const LONGEST_WAIT_SECONDS = 0.02;

const elsewhere = await startServer((_, response) => response.writeHead(404).end());
afterAll(elsewhere.close);
const plane = usePlane(async () => ({ config: await tableConfig(), env: HEAP_CAP }));
const world = new World(plane);

/** Real records that no row needs, so that any call may ruin them. */
let decoys;
beforeEach(async () => {
  decoys ??= world.build().then(async () => {
    const held = await world.call('owner', 'run.create', HELD);
    const graph = await world.call('owner', 'pipeline.run', { harness: 'stub', agents: [{ id: 'a', prompt: 'x' }] });
    return [held.id, held.partyId, graph.runId, graph.runIds.a, world.runs.finished, 'stub', 'app', 'main', 'alice'];
  });
  await decoys;
});

/** Any address is below a server of our own, no swarm is large, and a tool that waits does not wait for long. */
function confined(args, schema, usual) {
  const own = JSON.parse(JSON.stringify(args), (key, value) => {
    const isAddress = /url|path|file|folder/i.test(key) && typeof value === 'string' && value !== usual[key];
    if (isAddress) return `${elsewhere.url}/${value}`;
    return key === 'count' && value === schema.properties.count?.maximum ? 2 : value;
  });
  const waits = schema.properties.timeoutSeconds && own && Object.getPrototypeOf(own) === Object.prototype;
  const isBrief = typeof own?.timeoutSeconds === 'number' && own.timeoutSeconds <= LONGEST_WAIT_SECONDS;
  return waits && !isBrief ? { ...own, timeoutSeconds: LONGEST_WAIT_SECONDS } : own;
}

function inputsFor(tool, usual, known) {
  const schema = inputSchemaOf(tool);
  const keys = Object.keys(schema.properties);
  const sample = (inputs, numRuns) =>
    fc.sample(inputs, { seed: SEED, numRuns }).map((args) => confined(args, schema, usual));
  const arbitrary = sample(anyJson(fc.oneof(awkwardText, fc.constantFrom('a', ...keys))), CALLS / 4);
  // A read costs little.
  const calls = tool.readOnly ? CALLS * 3 : CALLS;
  if (keys.length === 0) return { arbitrary, shaped: [{}] };
  const changes = fc.array(oneFieldOf(schema, known), { minLength: 1, maxLength: 2 });
  const changed = changes.map((fields) => Object.assign({}, usual, ...fields));
  const all = sample(
    fc.oneof({ weight: 3, arbitrary: changed }, { weight: 1, arbitrary: shapedLike(schema, known) }),
    calls * 10,
  );
  // What the schema refuses is tried here and now, and the plane gets what reaches the tool itself.
  const taken = all.filter((args) => tool.input.safeParse(args).success);
  return {
    arbitrary,
    shaped: [...new Map(taken.map((args) => [JSON.stringify(args), args])).values()].slice(0, calls),
  };
}

/** An earlier input may have ended the calling run. Then a new one sends this input, so that it reaches the tool. */
async function send(caller, name, given) {
  const answer = await plane.request(name, given, world.tokens[caller]);
  if (answer.status !== 401 || caller !== 'own') return answer;
  await world.renew('own');
  return plane.request(name, given, world.tokens.own);
}

test('every tool is among them', () => {
  expect(new Set(rows.map(([name]) => name))).toEqual(new Set(TOOLS.map(({ name }) => name)));
});

const firstRows = rows.filter(([name], index) => THOROUGH || rows.findIndex((row) => row[0] === name) === index);

test.each(firstRows.map((row) => ({ name: row[0], row })))('$name', async ({ name, row: [, answers, args = {}] }) => {
  const tool = TOOLS.find((entry) => entry.name === name);
  const caller = ['own', 'owner', 'admin'].find((who) => answers[who] === '200');
  const usual = typeof args === 'function' ? await args(world, caller) : args;
  const values = stringsIn(Object.values(usual)).filter((text) => !Object.values(world.runs).includes(text));
  const { arbitrary, shaped } = inputsFor(tool, usual, [...(await decoys), ...values]);
  expect(shaped.length, 'inputs that reach the tool').toBeGreaterThan(0);

  const faults = [];
  for (const given of [...arbitrary, ...shaped]) {
    const { status, value, message } = await send(caller, name, given);
    const isFault = status === 401 || status >= 500;
    const fault = status === 200 ? tool.output.safeParse(value).error?.message : isFault && `${message}`;
    if (name === 'swarm.start' && value?.id) await world.call(caller, 'swarm.stop', { swarmId: value.id });
    if (fault) faults.push({ given: JSON.stringify(given).slice(0, 600), status, fault });
  }
  if ((await plane.request('skill.list', {}, world.tokens.own)).status === 401) await world.renew('own');
  expect(faults).toEqual([]);
});

test('so does any request of either kind of client', async () => {
  const params = fc.record(
    { name: fc.oneof(awkwardText, fc.constant('party_create')), arguments: anyJson() },
    { requiredKeys: ['name'] },
  );
  const method = fc.constantFrom('tools/call', 'tools/call', 'tools/list', 'initialize', 'ping', 'notifications/x');
  const request = fc.record({
    jsonrpc: fc.constant('2.0'),
    id: anyJson(),
    method,
    params: fc.oneof(params, anyJson()),
  });
  const call = awkwardText.map((id) => ({
    jsonrpc: '2.0',
    id,
    method: 'tools/call',
    params: { name: 'party_create' },
  }));
  const accepts = fc.constantFrom('*/*', 'application/json, text/event-stream');
  let calls = 0;
  await fc.assert(
    fc.asyncProperty(fc.oneof(request, call, anyJson()), accepts, async (body, accept) => {
      const headers = { authorization: `Bearer ${ALICE}`, accept, 'content-type': 'application/json' };
      const response = await fetch(`${plane.url}/mcp`, {
        method: 'POST',
        headers: { ...headers, 'idempotency-key': `key ${calls++}` },
        body: JSON.stringify(body),
      });
      expect(await response.text()).not.toContain('internal error');
      expect(response.status).toBeLessThan(500);
    }),
    {
      seed: SEED,
      numRuns: CALLS * 25,
      examples: [[{ ...fc.sample(call, 1)[0], id: '\0' }, 'application/json, text/event-stream']],
    },
  );
});

test('a bare ping is answered, as MCP requires', async () => {
  const headers = { authorization: `Bearer ${ALICE}` };
  const response = await fetch(`${plane.url}/mcp`, { method: 'POST', headers, body: '{"id":1,"method":"ping"}' });
  expect(await response.json()).toEqual({ jsonrpc: '2.0', id: 1, result: {} });
});

test('Temporal takes every schedule and time zone that the plane takes', async () => {
  const samples = fc.sample(fc.tuple(anySchedule, anyZone), { seed: SEED, numRuns: CALLS * 4 });
  let made = 0;
  for (const [schedule, timezone] of [...samples, ['* 0-3 * * *', 'Antarctica/Troll'], ['@daily', 'SystemV/AST4']]) {
    const cron = { name: 'any', schedule, timezone, enabled: false, harness: 'stub', prompt: 'x' };
    const { status, message } = await plane.request('cron.create', cron);
    expect([200, 400], message).toContain(status);
    if (status === 400) continue;
    await expect
      .poll(() => plane.sql('select schedule, timezone from crons where not synced and not deleted'))
      .toEqual([]);
    await plane.call('cron.delete', { name: 'any' });
    made++;
  }
  expect(made).toBeGreaterThan(CALLS);
});

test('and no workflow is wedged', { timeout: 400_000 }, () => expectNothingWedged(plane));
