// What MCP clients are shown and answered, over HTTP and through "metaprompt mcp".
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { TOOL_GROUPS } from '../../core/harnesses/tool-groups';
import { turnPrompt } from '../../core/swarms/prompt';
import { OWN_NAMES } from '../../mcp-gateway/mcp/own-names';
import { LISTS } from '../../mcp-gateway/mcp/pages';
import { BIN, cleanEnv, start, tempFolder } from '../support/cli';
import { commit, git, makeRepo } from '../support/git';
import { NEWEST, overHttp, overStdio } from '../support/mcp-client';
import { ADMIN, ALICE, BOB, SHOW_TOKEN, usePlane } from '../support/plane';
import { startScriptedModel } from '../support/scripted-model';
import { CLIS } from '../vendors/clis';

const plane = usePlane({
  config: {
    limits: { maxDepth: 2 },
    repos: [{ name: 'shop', url: makeRepo(), writers: ['alice'] }],
    harnesses: [
      { name: 'shell' },
      { name: 'stub' },
      { name: 'echo', command: ['sh', '-c', 'cat CLAUDE.md mcp.json -'] },
    ],
  },
});

const WAITS = `${SHOW_TOKEN}; sleep 600`;
const HELD = { harness: 'stub', approval: true };
const INDIRECT = ['tool_call', 'tool_find', 'tool_read'];
const OF_EVERY_RUN = ['self_ask', 'self_exit', ...INDIRECT];
const OF_A_PARENT = ['job_merge', 'job_spawn', 'job_wait', ...OF_EVERY_RUN];

const toolsNamedIn = (text) => text.match(new RegExp(`\\b(${TOOL_GROUPS.join('|')})_[a-z_]+`, 'g'));

function killedAfterwards(runId) {
  onTestFinished(() => plane.call('run.kill', { runId, cascade: true }));
  return runId;
}

async function agentOf(runId) {
  const token = await plane.tokenOf(runId);
  return { token, ...(await overHttp(plane, token)) };
}

const agentWith = async (args) => agentOf(killedAfterwards((await plane.create(WAITS, args)).id));

async function expectShown(agent, names) {
  const listing = await agent.listing();
  expect(listing.names).toEqual(names.toSorted());
  expect(listing.names.length).toBeLessThanOrEqual(12);
  expect(listing.bytes).toBeLessThan(10_000);
}

describe('an agent in a run is shown', () => {
  test('party tools only in a party of several, and job tools only where it can spawn', async () => {
    const alone = await agentWith();
    await expectShown(alone, OF_A_PARENT);
    // Arguments that the short schema leaves out are taken all the same.
    const { runIds } = await alone.call('job_spawn', {
      harness: 'shell',
      agents: [{ id: 'a', prompt: WAITS, retries: 1 }],
    });
    const child = await agentOf(runIds.a);
    const ofParties = ['coord_artifact_get', 'coord_artifact_put', 'coord_inbox', 'coord_post'];
    await expectShown(child, [...OF_A_PARENT, ...ofParties]);
    const { runId } = await child.call('job_run', { harness: 'shell', prompt: WAITS });
    await expectShown(await agentOf(runId), [...OF_EVERY_RUN, ...ofParties]);
  });

  test('task tools in a swarm', async () => {
    const roles = [{ role: 'developer', harness: 'shell' }];
    const { id: swarmId } = await plane.call('swarm.start', {
      name: 's',
      repo: 'shop',
      count: 1,
      roles,
      prompt: WAITS,
    });
    onTestFinished(() => plane.call('swarm.stop', { swarmId }));
    const [{ runId }] = await plane.call('swarm.turns', { swarmId, agent: 1, after: 0 });
    const shown = [...OF_A_PARENT, 'task_claim', 'task_list', 'task_release'];
    await expectShown(await agentOf(runId), shown);
    const prompt = turnPrompt('', { project: 's', agent: 1, role: roles[0], checks: [], notes: [] }, true);
    expect(shown).toEqual(expect.arrayContaining(toolsNamedIn(prompt)));
  });

  test('run_patch as a judge, even if its candidates have no tools', async () => {
    const agents = [{ id: 'a', prompt: 'true', candidates: [{}, {}], judge: { prompt: WAITS } }];
    const { runId, runIds } = await plane.call('pipeline.run', { harness: 'shell', tools: 'none', agents });
    killedAfterwards(runId);
    await expectShown(await agentOf(runIds['a.judge']), [...OF_A_PARENT, 'run_patch']);
  });

  test('the groups that its launch asks for, in whole', async () => {
    const flags = ['--harness', 'shell', '--no-repo', '--detach', '--tools', 'memory,job'];
    const { stdout } = await plane.cli(['run', WAITS, ...flags], { env: { METAPROMPT_TOKEN: ALICE } });
    const { tools, names } = await (await agentOf(killedAfterwards(stdout.trim()))).listing();
    expect(names).toEqual(expect.arrayContaining([...OF_A_PARENT, 'memory_put', 'job_run']));
    expect(names).not.toContain('gh_pr_get');
    expect(tools.find(({ name }) => name === 'job_spawn').inputSchema.properties).toHaveProperty('services');
    expect((await plane.request('run.create', { ...HELD, tools: ['memroy'] })).message).toBe(
      'tools: unknown group "memroy"; did you mean "memory"?',
    );
  });

  test('nothing with tools: none, and is told of no tool', async () => {
    const agent = await agentWith({ tools: 'none' });
    await expectShown(agent, []);
    for (const name of INDIRECT)
      expect((await agent.request(name, name === 'tool_find' ? {} : { name: 'skill_list' })).error).toMatch(
        /^403: "tools"/,
      );
    expect(await agent.call('skill_list')).toEqual([{ name: 'review' }]);

    const toldWith = async (tools) => {
      const launch = { harness: 'echo', tools, outputSchema: { required: ['answer'] }, checkAttempts: 1 };
      return plane.output((await plane.run('Go.', launch)).id, 'stdout');
    };
    const [none, usual] = await Promise.all([toldWith('none'), toldWith(undefined)]);
    expect(none).toMatch(/graph of coding agents.*matches this JSON Schema.*not accepted/s);
    expect(none).not.toMatch(/\b[a-z]+_[a-z]+\b|"plane"/);
    expect(OF_A_PARENT).toEqual(expect.arrayContaining(toolsNamedIn(usual)));
  });
});

test("a person's client is shown few tools, or those that it asks for", async () => {
  const person = await overStdio(plane, makeRepo());
  const { names, bytes } = await person.listing();
  expect(names.length).toBeLessThanOrEqual(25);
  expect(bytes).toBeLessThan(25_000);
  const named = toolsNamedIn(person.client.getInstructions());
  expect(names).toEqual(expect.arrayContaining([...named, 'run_approve', 'run_budget', 'repo_land', 'run_apply']));

  const shownWith = async (tools) =>
    (await (await overStdio(plane, makeRepo(), { flags: ['--tools', tools] })).listing()).names;
  const [more, all, none] = await Promise.all(['token,cron', 'all', 'none'].map(shownWith));
  expect(more).toEqual(expect.arrayContaining([...names, 'token_create', 'cron_list']));
  expect(all).toEqual(expect.arrayContaining([...more, 'gh_pr_merge']));
  expect(none).toEqual([]);
  await expect(overHttp(plane, ALICE, { query: '?tools=crons' })).rejects.toThrow('did you mean \\"cron\\"');
});

test('connect --tools goes into the config, and a wrong group changes nothing', async () => {
  const HOME = tempFolder('person');
  const connect = (tools) => plane.cli(['connect', 'claude', '--tools', tools], { env: { HOME } });
  expect((await connect('gh, memory')).code).toBe(0);
  expect(await connect('gh,all')).toMatchObject({ code: 2, stderr: expect.stringContaining('cannot go with groups') });
  const { args } = JSON.parse(readFileSync(join(HOME, '.claude.json'), 'utf8')).mcpServers.metaprompt;
  expect(args.slice(-2)).toEqual(['--tools', 'gh,memory']);
});

describe('the other tools', () => {
  test('are found by words or by name, if the caller may call them', async () => {
    const alice = await overHttp(plane, ALICE);
    const found = async (query) => (await alice.call('tool_find', { query })).tools;
    expect((await found('run something on a schedule'))[0]).toMatchObject({
      name: 'cron_create',
      callWith: 'tool_call',
    });
    expect((await found('search my notes'))[0]).toMatchObject({
      name: 'memory_search',
      callWith: 'tool_read',
      inputSchema: { required: ['query'] },
    });
    expect(await found('run.share')).toMatchObject([{ name: 'run_share', callWith: 'run_share' }]);
    expect((await found('pipeline_run'))[0].inputSchema.properties.agents.items.properties).toHaveProperty(
      'candidates',
    );
    const { names } = await alice.call('tool_find');
    expect(names).toContain('swarm_scale');
    expect(names.filter((name) => /^(token_|self_)/.test(name))).toEqual([]);
  });

  test('are called as if by name: once for a key, audited, and only by whom the rules allow', async () => {
    const [alice, bob] = await Promise.all([ALICE, BOB].map((token) => overHttp(plane, token)));
    const put = { name: 'memory_put', arguments: { scope: 'user', text: 'Redis is needed.', idempotencyKey: 'once' } };
    expect((await alice.request('tool_read', put)).error).toBe(
      '400: memory_put changes something, so call it with tool_call',
    );
    const { id } = await alice.call('tool_call', put);
    expect(await alice.call('memory_put', put.arguments)).toMatchObject({ id });
    const get = { name: 'memory.get', arguments: JSON.stringify({ id }) };
    expect(await alice.call('tool_read', get)).toMatchObject({ text: 'Redis is needed.' });
    const deep = { ...get, arguments: `{"id": ${'['.repeat(200)}${']'.repeat(200)}}` };
    expect((await alice.request('tool_read', deep)).error).toMatch(/^400: arguments: .* limits of a request/);
    expect((await bob.request('tool_read', get)).error).toMatch(/^40[34]/);
    expect((await plane.call('audit.list', { limit: 2 })).map(({ tool }) => tool)).toEqual([
      'memory.put',
      'memory.put',
    ]);
    expect((await alice.request('tool_call', { name: 'tool_call' })).error).toMatch(/^404/);
    expect((await alice.request('tool_read', { name: 'run_get', arguments: { id } })).error).toMatch(
      /^400: unknown argument/,
    );
  });

  test('never approve, land, or change budgets, tokens or access', async () => {
    const admin = await overHttp(plane, ADMIN);
    const { id: runId } = await plane.create('exit:done', HELD);
    const launch = { ...HELD, prompt: 'exit:done', repo: 'shop' };
    const land = { branch: 'work', newBranch: true, check: 'true' };
    const cron = { name: 'lands', schedule: '0 0 1 1 *', harness: 'stub', prompt: 'x', repo: 'shop', land };
    await admin.call('cron_create', { ...cron, enabled: false });
    const lands = await plane.run('exit 1', { repo: 'shop', land });
    const calls = [
      ...OWN_NAMES.map((name) => [name, { runId }]),
      ['run_approve', JSON.stringify({ runId })],
      ['run_create', { ...launch, land }],
      ['run_followup', { runId: lands.id, prompt: 'true' }],
      ['cron_create', { ...cron, name: 'other' }],
      ['cron_enable', { name: 'lands' }],
      ['cron_trigger', { name: 'lands' }],
      ['run_followup', { runId, prompt: 'more', budgetUsd: 1000 }],
      ['gh_pr_review', { number: 1, action: 'APPROVE' }],
    ];
    for (const [name, args] of calls) {
      const given = { name, arguments: args };
      expect((await admin.request('tool_call', given)).error, name).toMatch(/^403: .* only by its own name/);
      expect((await admin.request('tool_read', given)).error, name).toMatch(/^40[03]: /);
    }
    expect(await plane.call('audit.list', { tool: 'run.approve' }, ADMIN)).toMatchObject(
      Array(4).fill({ status: 403 }),
    );
    expect((await plane.get(runId)).awaiting).toMatchObject({ kind: 'approval' });

    await admin.call('run_approve', { runId });
    expect((await plane.wait(runId)).status).toBe('succeeded');
    expect(
      await admin.call('tool_call', { name: 'run_create', arguments: { ...launch, land: false, budgetUsd: 1 } }),
    ).toMatchObject({ budgetUsd: 1 });
  });
});

describe('a list', () => {
  async function pagesOf(client, name, args = {}, cursorName = 'cursor') {
    const pages = [await client.request(name, args)];
    while (pages.at(-1).nextCursor)
      pages.push(await client.request(name, { ...args, [cursorName]: pages.at(-1).nextCursor }));
    for (const { error, bytes } of pages) expect(bytes, error).toBeLessThan(8000);
    return pages.map(({ value }) => value);
  }

  test('of runs comes newest first, 20 at a time in under 8 KB, and a bare call gets it as ever', async () => {
    const ids = [];
    for (let index = 0; index < 41; index++)
      ids.push((await plane.create(`${index} ${'"é" '.repeat(500)}`, HELD, BOB)).id);
    await plane.untilStatus(ids.at(-1), 'suspended');
    const bob = await overHttp(plane, BOB);
    const pages = await pagesOf(bob, 'run_list');
    expect(pages.map(({ length }) => length)).toEqual([20, 20, 1]);
    expect(pages.flat().map(({ id }) => id)).toEqual(ids.toReversed());
    expect(pages[2][0]).toMatchObject({
      prompt: expect.stringMatching(/^0 "é".*truncated/),
      awaiting: { kind: 'approval' },
    });
    expect(await bob.call('tool_read', { name: 'run_list' })).toEqual(pages[0]);
    expect((await bob.call('run_list', { limit: 41, newestFirst: false })).map(({ id }) => id)).toEqual(ids);
    expect(await plane.call('run.list', {}, BOB)).toMatchObject(ids.map((id) => ({ id, owner: 'bob' })));

    expect((await pagesOf(bob, 'party_list')).flat()).toHaveLength(41);
    const attention = await bob.request('run_attention');
    expect(attention.note).toContain('raise "limit"');
    expect(attention.bytes).toBeLessThan(8000);
  });

  test('with no cursor or order of its own is given both', async () => {
    const names = ['b', 'c', 'a'];
    for (const name of names) {
      await plane.call('cron.create', { name, schedule: '0 0 1 1 *', harness: 'stub', prompt: 'x', enabled: false });
      await plane.call('subagent.spawn', { ...HELD, prompt: 'x', label: name });
    }
    const alice = await overHttp(plane, ALICE);
    expect((await pagesOf(alice, 'subagent_list', { limit: 2 })).flat().map(({ label }) => label)).toEqual([
      'a',
      'c',
      'b',
    ]);
    expect(await pagesOf(alice, 'cron_list', { limit: 2 })).toMatchObject([
      [{ name: 'a' }, { name: 'c' }],
      [{ name: 'b' }],
    ]);
    const { nextCursor: cursor } = await alice.request('cron_list', { limit: 1 });
    await plane.call('cron.delete', { name: 'a' });
    expect((await alice.request('cron_list', { cursor })).error).toMatch(/^409: cursor: is no longer in the list/);
  });

  test("of a party's log stays in order and whole", async () => {
    const { id: partyId } = await plane.call('party.create');
    const bodies = ['a', 'b', 'c', 'd', 'e'].map((letter) => letter.repeat(3000));
    for (const body of bodies) await plane.call('coord.post', { partyId, body });
    const pages = await pagesOf(await overHttp(plane, ALICE), 'coord_inbox', { partyId }, 'since');
    expect(pages.flat().map(({ body }) => body)).toEqual(bodies);
  });

  test('that needs no argument can be walked to its end, whichever it is', async () => {
    for (const user of ['x', 'y']) await plane.call('token.create', { user }, ADMIN);
    const admin = await overHttp(plane, ADMIN);
    for (const name of Object.keys(LISTS).filter((name) => !/^(coord|gh|job|task)\.|turns|reviews/.test(name))) {
      const whole = await plane.call(name, {}, ADMIN);
      expect((await pagesOf(admin, name, { limit: whole.length > 20 ? 20 : 1 })).flat(), name).toHaveLength(
        whole.length,
      );
    }
  });
});

describe.each([undefined, NEWEST])('through "metaprompt mcp", in revision %s', (revision) => {
  test("a launch starts from the parent's checkout, and its result is applied there", async () => {
    const saved = 'harness: shell\nagents: [{ prompt: cp a.txt b.txt }]\n';
    const folder = makeRepo({ 'api/a.txt': 'one\n', '.metaprompt/pipelines/copy.yaml': saved });
    git(folder, ['checkout', '-qb', 'topic']);
    const sha = commit(folder, { 'api/a.txt': 'two\n' });
    writeFileSync(join(folder, 'draft.txt'), 'not committed');
    const parent = await overStdio(plane, join(folder, 'api'), { revision });
    expect(parent.client.getInstructions()).toContain(`You are in the repository ${folder}.`);

    expect((await parent.call('pipeline_list')).pipelines.map(({ name }) => name)).toContain('copy');
    const { value, note } = await parent.request('pipeline_run', { uses: 'copy' });
    expect(note).toContain('without your uncommitted changes');
    expect(await plane.wait(value.runId)).toMatchObject({ status: 'succeeded', sha });
    const applied = await parent.request('run_apply', { runId: value.runId, branch: 'result' });
    expect(applied).toMatchObject({
      value: { branch: 'result', base: sha },
      note: 'Merge it with "git merge result".',
    });
    expect(git(folder, ['show', 'result:api/b.txt'])).toBe('two');
    expect(git(folder, ['status', '--porcelain'])).toBe('?? draft.txt');
    expect((await parent.request('tool_read', { name: 'run_apply', arguments: { runId: value.runId } })).error).toMatch(
      /^404: /,
    );
    expect((await parent.request('run_apply', { runId: 'run_none' })).error).toMatch(/^404: /);
    expect((await parent.request('run_apply', { runId: value.runId, rebse: true })).error).toContain(
      'did you mean "rebase"',
    );

    expect(await parent.call('tool_call', { name: 'run_create', arguments: HELD })).toMatchObject({ sha });
    expect(await parent.call('run_create', { ...HELD, repo: 'app' })).toMatchObject({ repo: 'app' });
    expect(await parent.call('run_create', { ...HELD, repo: '' })).not.toHaveProperty('repo');
  });
});

test("a person's own Claude Code hands out work on its checkout, and applies the result", async () => {
  const { mcp, env: keys } = CLIS['claude-code'];
  const runIdIn = ({ body }) => ({ runId: /run_[0-9a-f]{16}/.exec(JSON.stringify(body.messages))[0] });
  const model = await startScriptedModel([
    mcp('metaprompt', 'run_create', { harness: 'shell', prompt: 'cp README.md copy.md' }),
    (request) => mcp('metaprompt', 'run_wait', runIdIn(request)),
    (request) => mcp('metaprompt', 'run_apply', { ...runIdIn(request), branch: 'result' }),
    { text: 'Done.' },
  ]);
  onTestFinished(model.close);
  const cwd = makeRepo();
  const env = cleanEnv({ ...keys(model.url), IS_SANDBOX: '1', CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1' });
  await plane.cli(['connect', 'claude'], { env: { HOME: env.HOME } });
  const argv = [join(BIN, 'claude'), '--print', '--dangerously-skip-permissions', '--tools', 'Bash'];
  expect((await start(argv, { env, cwd, input: 'Go.' }).done).stdout).toBe('Done.\n');
  expect(git(cwd, ['show', 'result:copy.md'])).toBe('hello');
  expect(JSON.stringify(model.turns().at(-1).body)).toMatch(/You are in the repository.*git merge result/);
});

test('a parent that may not add its checkout is told that the workspace is empty, and one outside any has no run_apply', async () => {
  const alice = await overStdio(plane, makeRepo(), { env: { METAPROMPT_TOKEN: ALICE } });
  const { value, note } = await alice.request('run_create', HELD);
  expect(value).not.toHaveProperty('repo');
  expect(note).toMatch(/empty workspace, since only an admin/);
  expect((await (await overStdio(plane, tempFolder('plain'))).listing()).names).not.toContain('run_apply');
});

test('a client that speaks only 2026-07-28 is served over HTTP, and in a run', async () => {
  const { client, call, listing } = await overHttp(plane, ALICE, { revision: NEWEST });
  expect(client.getNegotiatedProtocolVersion()).toBe(NEWEST);
  expect(client.getInstructions()).toContain('pipeline_run');
  expect((await listing()).names).toContain('pipeline_run');
  expect(await call('tool_read', { name: 'skill_list' })).toEqual([{ name: 'review' }]);

  const _meta = { 'io.modelcontextprotocol/protocolVersion': NEWEST, 'io.modelcontextprotocol/clientCapabilities': {} };
  const lines = [
    ['subscriptions/listen', { notifications: { toolsListChanged: true } }],
    ['tools/call', { name: 'skill_list' }],
  ].map(([method, params], id) => JSON.stringify({ jsonrpc: '2.0', id, method, params: { ...params, _meta } }));
  const run = await plane.run(`metaprompt mcp <<'END'\n${lines.join('\n')}\nEND`);
  const replies = (await plane.output(run.id, 'stdout')).trim().split('\n').map(JSON.parse);
  expect(replies.map(({ id, method }) => id ?? method).sort()).toEqual([
    0,
    1,
    'notifications/subscriptions/acknowledged',
  ]);
  expect(replies.find(({ id }) => id === 1).result).toMatchObject({
    resultType: 'complete',
    content: [{ text: '[{"name":"review"}]' }],
  });
});
