// Every harness reads damaged events of every CLI, and damaged answers of a model.
import { join } from 'node:path';
import { PassThrough, Readable } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { configSchema } from '../../core/config';
import { MAX } from '../../core/limits';
import { completion, ledgerReport, logBatch } from '../../core/protocol/runner-schemas';
import { BUILT_IN, harnessFor } from '../../runner/harnesses';
import { AGENT } from '../../runner/harnesses/shared/facts';
import { Masker } from '../../runner/logs/masker';
import { RunLog } from '../../runner/logs/run-log';
import { MeteringProxy } from '../../runner/proxy';
import { openKeyring } from '../../runner/proxy/keyring';
import { anyJson, awkwardText, damaged, SEED, THOROUGH } from '../support/awkward';
import { AWS_EVENTS, awsEvent } from '../support/aws-events';
import { TOP, tempFolder } from '../support/cli';
import { MODEL_FRAMES, TURNS } from './fixtures/harness-events';

const config = configSchema.parse({});
const CUSTOM = { ...AGENT, name: 'custom', command: ['x'], resumeCommand: ['x', '{session}'] };
const agents = [...BUILT_IN.map(({ facts }) => facts).filter(({ agent }) => agent), CUSTOM];

const ledgers = tempFolder('ledgers');
const KEYS = ['ANTHROPIC_API_KEY', 'OPENAI_API_KEY', 'GEMINI_API_KEY', 'AWS_ACCESS_KEY_ID', 'AWS_SECRET_ACCESS_KEY'];

/** What a model, or AgentCore, answers. */
function answerTo({ pathname }, events, frames) {
  const asEvents = (values) => values.map((value) => Buffer.from(`data: ${JSON.stringify(value)}\n\n`));
  const [chunks, type = 'text/event-stream'] = pathname.startsWith('/harnesses')
    ? [
        events.flatMap((event) =>
          Object.entries(event ?? {}).map(([name, payload]) =>
            awsEvent(name.replace(/\W/g, '').slice(0, 99), payload ?? null),
          ),
        ),
        AWS_EVENTS,
      ]
    : [asEvents(pathname.startsWith('/runtimes') ? events.map((event) => ({ event })) : frames)];
  return Object.assign(Readable.from(chunks), { statusCode: 200, headers: { 'content-type': type }, complete: true });
}

// AgentCore's SDK lies beside the built runner.
process.argv[1] = join(TOP, 'dist/runner.cjs');

/** One turn of a harness whose CLI prints `events`, and whose model, if it is relayed, sends `frames`. */
async function play(harness, events, frames, runtime = false) {
  const [entries, relays, reports] = [[], [], []];
  const arn = `arn:aws:bedrock-agentcore:eu-west-1:123456789012:${runtime ? 'runtime' : 'harness'}/a`;
  let conversation;
  const agentcore = { ...config.agentcore, [runtime ? 'runtimeArn' : 'harnessArn']: arn };
  const outbound = { request: async (url) => answerTo(url, events, frames) };
  const env = Object.fromEntries(KEYS.map((name) => [name, 'dummy']));
  const keyring = openKeyring({ harness, env, agentcore, mounts: [], seed: 'seed' }, outbound);
  const post = (path, report) =>
    new Promise((resolve) => path === '/ledger/report' && reports.push(report) && resolve({ usd: 1e30 }));
  const { limits } = config;
  const proxy = new MeteringProxy({
    runId: 'run_1',
    attempt: 1,
    limits,
    prices: {},
    folder: ledgers,
    plane: { post },
    outbound,
    keyring,
  });
  const [standIn] = /stand-in-\w+/.exec(JSON.stringify(await proxy.credentials())) ?? [];

  async function perform(mark, stdout, stderr) {
    for (const relay of relays) {
      const response = Object.assign(new PassThrough().resume(), { writeHead: () => ({ flushHeaders() {} }) });
      const request = Object.assign(Readable.from([Buffer.from('{}')]), {
        method: 'POST',
        headers: { authorization: standIn },
      });
      await relay(request, response, '/v1/messages');
      await new Promise((resolve) => response.once('finish', resolve));
    }
    for (const event of [...events, { [mark]: 0 }]) {
      await nextTurn();
      stdout.write(`${JSON.stringify(event)}\n`);
    }
    for (const stream of [stdout, stderr]) stream.end();
    return 0;
  }

  const outcome = await harnessFor(harness)({
    spec: {
      ...{ harness, systemText: '', prefixText: '', skills: [], mcpServers: [], prices: {}, limits: config.limits },
      identity: { METAPROMPT_RUN_ID: 'run_1' },
      timeouts: config.harnessTimeouts,
      agentcore,
    },
    prompt: 'Work.',
    command: ['x'],
    async reportSecrets() {},
    proxy,
    isCallingPlane: () => false,
    paths: { home: 'home', workspace: 'workspace' },
    cwd: 'workspace',
    node: process.execPath,
    mcpServers: {},
    loginFolders: [],
    shell: { give: (name) => name, run: async () => '', list: async () => [] },
    outbound,
    log: new RunLog({ size: 0, append: (more) => entries.push(...more) }, new Masker(['a secret']), 1),
    signal: new AbortController().signal,
    share: (name) => name,
    // A relay takes the path too, and any other handler does not.
    serve: (handler) => ({ url: 'http://relay', close() {}, kept: handler.length === 3 && relays.push(handler) }),
    remember: (id) => (conversation = { id, heard: 0, failedChecks: 0 }),
    acceptInstructions() {},
    start(argv) {
      const [stdin, stdout, stderr] = [new PassThrough().resume(), new PassThrough(), new PassThrough()];
      return { stdin, stdout, stderr, stop() {}, exited: perform(argv[4], stdout, stderr) };
    },
  });
  await proxy.close();
  return JSON.parse(JSON.stringify({ outcome, conversation, entries, reports }));
}

/** The list with a few of its items damaged, and a few of `others` and some other values among them. */
function spoilt(items, others) {
  const odd = fc.oneof(fc.constantFrom(...others).chain(damaged), anyJson(), awkwardText);
  const edit = fc
    .nat(Math.max(0, items.length - 1))
    .chain((index) =>
      fc.tuple(
        fc.constant(index),
        items.length ? fc.oneof({ weight: 5, arbitrary: damaged(items[index]) }, { weight: 1, arbitrary: odd }) : odd,
      ),
    );
  return fc
    .array(edit, { minLength: 1, maxLength: 4 })
    .map((edits) => Object.assign([...items], Object.fromEntries(edits)));
}

test.each(Object.keys(TURNS))('the sample turn of %s succeeds as it is', async (name) => {
  const { outcome, conversation, reports } = await play(
    agents.find((agent) => agent.name === name),
    TURNS[name][0],
    MODEL_FRAMES,
  );
  expect(outcome).toEqual({ kind: 'succeeded', summary: 'Done.' });
  expect(conversation.id).toBeTypeOf('string');
  expect(reports.at(-1).total.outputTokens).toBeGreaterThan(0);
});

test("Claude Code does not work without the plane's tools", async () => {
  const init = { type: 'system', subtype: 'init', mcp_servers: [{ name: 'plane', status: 'failed' }] };
  const claude = agents.find(({ name }) => name === 'claude-code');
  expect((await play(claude, [init, ...TURNS['claude-code'][0]], [])).outcome.kind).toBe('lost');
});

test('OpenCode goes on after an error that belongs to no session', async () => {
  const error = { name: 'UnknownError', data: { message: 'Failed to parse skill' } };
  const opencode = agents.find(({ name }) => name === 'opencode');
  const events = [{ type: 'session.error', properties: { error } }, ...TURNS.opencode[0]];
  expect((await play(opencode, events, [])).outcome.kind).toBe('succeeded');
});

test.each(agents)(
  'whatever $name is sent, the plane can store what it reports',
  { timeout: 300_000 },
  async (harness) => {
    const everyEvent = Object.values(TURNS).flat(2);
    // A harness with no samples of its own gets those of the others.
    const turns = TURNS[harness.name] ?? Object.values(TURNS).flat();
    const events = fc.oneof(...turns.map((turn) => spoilt(turn, everyEvent)));
    await fc.assert(
      fc.asyncProperty(events, spoilt(MODEL_FRAMES, MODEL_FRAMES), fc.boolean(), async (...input) => {
        const { outcome, conversation, entries, reports } = await play(harness, ...input);
        completion.parse({ ...outcome, conversation, unsaved: false });
        // It becomes an argument of the next turn's command.
        if (conversation) expect(conversation.id).toMatch(new RegExp(`^[^\\0]{1,${MAX.idBytes}}$`));
        logBatch.parse({ spool: 'a', from: 0, to: 0, lines: entries });
        for (const report of reports) ledgerReport.parse(report);
      }),
      { seed: SEED, numRuns: (THOROUGH ? 3000 : 200) / (harness.name === 'agentcore' ? 5 : 1) },
    );
  },
);
