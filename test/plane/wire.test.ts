// The transport, the access rules of runs, and bad input.
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { describe, expect, test } from 'vitest';
import { start } from '../support/cli';
import { commit, git, makeRepo } from '../support/git';
import { onTestFinished } from '../support/own-test';
import { ADMIN, ALICE, BOB, gate, SHOW_TOKEN, usePlane } from '../support/plane';

const secretRepo = makeRepo();
const plane = usePlane({
  config: {
    repos: [
      { name: 'secret', url: secretRepo, readers: ['user:alice'] },
      { name: 'missing', url: '/no/such/repo' },
    ],
  },
});

async function post(body, headers = { authorization: `Bearer ${ALICE}` }) {
  const response = await fetch(`${plane.url}/mcp`, {
    method: 'POST',
    headers,
    body: typeof body === 'string' ? body : JSON.stringify(body),
  });
  return { status: response.status, ...(response.status === 204 ? {} : await response.json()) };
}

async function sdkClient(token = ALICE) {
  const client = new Client({ name: 'test', version: '1' });
  await client.connect(
    new StreamableHTTPClientTransport(new URL(`${plane.url}/mcp`), {
      requestInit: { headers: { authorization: `Bearer ${token}` } },
    }),
  );
  onTestFinished(() => client.close());
  return client;
}

test.concurrent('an MCP client is told to call again before it would give up', async () => {
  const { id } = await plane.create('sleep:600', { harness: 'stub' });
  const client = new Client({ name: 'test', version: '1' });
  await client.connect(
    new StreamableHTTPClientTransport(new URL(`${plane.url}/mcp`), {
      requestInit: { headers: { authorization: `Bearer ${ALICE}` } },
    }),
  );
  const { content } = await client.callTool({ name: 'run_wait', arguments: { runId: id, timeoutSeconds: 600 } });
  expect(JSON.parse(content[0].text)).toMatchObject({
    status: 'running',
    message: expect.stringContaining('Call run.wait again'),
  });
  await client.close();
  await plane.call('run.kill', { runId: id });
});

test("the contract's bare curl works", async () => {
  const body = '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"repo.list","arguments":{}}}';
  const { stdout } = await start([
    'curl',
    '-sS',
    `${plane.url}/mcp`,
    '-H',
    `Authorization: Bearer ${BOB}`,
    '-H',
    'Content-Type: application/json',
    '-d',
    body,
  ]).done;
  expect(JSON.parse(JSON.parse(stdout).result.content[0].text)).toEqual([
    { name: 'app', ref: 'main', currentSha: expect.stringMatching(/^[0-9a-f]{40}$/) },
    { name: 'missing', ref: 'HEAD' },
  ]);
  expect(await (await fetch(`${plane.url}/healthz`)).text()).toBe('{"ok":true}');
});

test('a bare client gets the handshake and the statuses of the contract', async () => {
  expect((await post({ id: 1, method: 'initialize' })).result).toMatchObject({
    protocolVersion: '2024-11-05',
    serverInfo: { name: 'metaprompt' },
  });
  expect((await post({ method: 'notifications/initialized' })).status).toBe(204);
  expect((await post({ id: 1, method: 'tools/list' })).result.tools.map(({ name }) => name)).toContain('job.spawn');
  expect(await post({ id: 7, method: 'prompts/list' })).toMatchObject({ status: 200, id: 7, error: { code: -32601 } });
  expect(await post({ method: 'tools/list' }, {})).toMatchObject({ status: 401, error: { code: 401 } });
  expect((await post({ method: 'tools/list' }, { authorization: 'Bearer wrong' })).status).toBe(401);
  for (const body of ['{', '[]', '', '{"method":"tools/call"}', `{"method":"${'x'.repeat(9 << 20)}"}`])
    expect((await post(body)).status).toBe(400);
  expect(await plane.request('run.craete')).toMatchObject({
    status: 404,
    message: 'unknown tool "run.craete"; did you mean "run.create"?',
  });
  expect((await plane.request('run.get', { runId: 'run_none' })).status).toBe(404);
  expect(await plane.request('job_spawn', { agents: [] })).toMatchObject({
    status: 400,
    message: expect.stringContaining('run token'),
  });
});

test('a stock SDK client lists and calls tools, and gets failures as results', async () => {
  const client = await sdkClient(ADMIN);
  const { tools } = await client.listTools();
  expect(tools.filter(({ name }) => !/^[a-z_]{1,40}$/.test(name))).toEqual([]);
  const { content } = await client.callTool({ name: 'harness.get', arguments: { name: 'stub' } });
  expect(JSON.parse(content[0].text)).toMatchObject({
    name: 'stub',
    defaultModel: 'none',
    disallowedTools: ['Task', 'Agent', 'subagent'],
  });
  expect(await client.callTool({ name: 'run_get', arguments: { runId: 'run_none' } })).toMatchObject({
    isError: true,
    content: [{ text: expect.stringContaining('404') }],
  });
  await expect(client.callTool({ name: 'nothing' })).rejects.toMatchObject({ code: -32602 });
});

describe('a fault anywhere in a graph is one error that names it, and nothing is started', () => {
  const good = { id: 'good', prompt: 'true' };
  test.each([
    [{ id: 'a', after: ['good', 'a'] }, 400, 'agents[1].after: cycle in after: a -> a'],
    [{ id: 'good' }, 400, 'agents[1].id: duplicate id "good"'],
    [{ after: ['godo'] }, 400, 'agents[1].after[0]: unknown id "godo"; did you mean "good"?'],
    [{ harness: 'shel' }, 400, 'agents[1].harness: unknown harness "shel"; did you mean "shell"?'],
    [{ repo: 'ap' }, 400, 'agents[1].repo: unknown repo "ap"; did you mean "app"?'],
    [{ aftr: ['good'] }, 400, 'agents[1]: unknown argument "aftr"; did you mean "after"?'],
    [{ prompt: ' ' }, 400, 'agents[1].prompt: is required'],
    [{ prompt: 'x'.repeat((1 << 20) + 1) }, 400, 'agents[1].prompt: is over the limit of 1048576 bytes'],
    [{ prompt: 'a\0b' }, 400, 'agents[1].prompt: holds a NUL'],
    [{ env: { 'A B': 'x' } }, 400, 'is not the name of an environment variable'],
    [{ secrets: ['HOME'] }, 400, 'unknown secret "HOME"'],
    [{ repo: 'secret' }, 403, 'cannot read'],
    [{ repo: 'missing' }, 409, 'cannot fetch /no/such/repo'],
  ])('case %#', async (fault, status, message) => {
    const agents = [good, { prompt: 'true', ...fault }];
    expect(await plane.request('pipeline.run', { harness: 'shell', agents }, BOB)).toMatchObject({
      status,
      message: expect.stringContaining(message),
    });
    expect(await plane.call('run.list', {}, BOB)).toEqual([]);
  });
});

test("a run's token reaches its subtree and the steps before it, and none of its owner's other runs", async () => {
  const unrelated = await plane.run('true');
  const agents = [
    { id: 'first', prompt: 'true' },
    { id: 'second', after: ['first'], prompt: 'true' },
    { id: 'sibling', prompt: gate('go') },
    { id: 'me', after: ['second'], prompt: `${SHOW_TOKEN}; ${gate('go')}` },
  ];
  const { runId, runIds, partyId } = await plane.call('pipeline.run', { harness: 'shell', agents });
  const token = await plane.tokenOf(runIds.me);
  const child = await plane.call('job.run', { harness: 'stub', prompt: 'sleep:600' }, token);

  const readable = [runIds.first, runIds.second, runIds.me, child.runId];
  expect((await plane.call('run.list', {}, token)).map(({ id }) => id)).toEqual(readable);
  for (const tool of ['run.get', 'run.logs', 'run.result', 'run.patch']) {
    for (const id of readable) expect((await plane.request(tool, { runId: id }, token)).status).toBe(200);
    for (const id of [runIds.sibling, runId, unrelated.id])
      expect((await plane.request(tool, { runId: id }, token)).status).toBe(403);
    expect(await plane.request(tool, { runId }, BOB)).toMatchObject({
      status: 403,
      message: expect.stringContaining('cannot read'),
    });
  }
  expect((await plane.request('run.kill', { runId: runIds.sibling }, token)).status).toBe(403);
  expect(
    (await plane.request('coord.artifact.put', { partyId: unrelated.partyId, name: 'x', bytes: '' }, token)).status,
  ).toBe(403);
  expect(
    (await plane.request('coord.artifact.put', { partyId: child.partyId, name: 'x', bytes: '' }, token)).status,
  ).toBe(200);
  expect(
    (
      await fetch(`${plane.url}/runner/complete`, {
        method: 'POST',
        headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
        body: '{"kind":"succeeded","unsaved":false}',
      })
    ).status,
  ).toBe(401);
  expect(
    (
      await fetch(`${plane.url}/git/runs/${runId}/info/refs?service=git-upload-pack`, {
        headers: { authorization: `Bearer ${BOB}` },
      })
    ).status,
  ).toBe(403);
  expect((await plane.call('job.kill', { runId: child.runId }, token)).status).toBe('cancelled');
  await plane.open(partyId, 'go');
  expect((await plane.wait(runId)).status).toBe('succeeded');
});

test('run.list pages with a cursor', async () => {
  const all = (await plane.call('run.list')).map(({ id }) => id);
  const first = await plane.call('run.list', { limit: 2 });
  expect([...first, ...(await plane.call('run.list', { cursor: first[1].id }))].map(({ id }) => id)).toEqual(all);
});

test('repo.add is for admins, and a run starts from the newest commit unless it names one', async () => {
  const url = makeRepo({ version: '1' });
  const old = git(url, ['rev-parse', 'HEAD']);
  expect((await plane.request('repo.add', { name: 'added', url })).status).toBe(403);
  expect(await plane.call('repo.add', { name: 'added', url }, ADMIN)).toEqual({
    name: 'added',
    ref: 'main',
    currentSha: old,
  });
  expect((await plane.request('run.create', { harness: 'stub', repo: 'added' })).status).toBe(403);
  await plane.call('repo.add', { name: 'added', url, readers: ['group:eng'] }, ADMIN);
  expect((await plane.request('repo.add', { name: 'added', url: secretRepo }, ADMIN)).status).toBe(409);
  for (const bad of ['--upload-pack=touch x', 'ext::sh -c x', 'relative'])
    expect((await plane.request('repo.add', { name: 'bad', url: bad }, ADMIN)).status).toBe(400);

  commit(url, { version: '2' });
  expect(await plane.run('cat version', { repo: 'added' })).toMatchObject({ summary: '2', generation: 'gen-2' });
  expect(await plane.run('cat version', { repo: 'added', sha: old.slice(0, 10) })).toMatchObject({
    summary: '1',
    sha: old,
  });
  expect(await plane.request('run.create', { harness: 'stub', repo: 'added', sha: 'abcdef123' })).toMatchObject({
    status: 409,
    message: expect.stringContaining('no commit abcdef123'),
  });
});

test('reads that arrive together each get their own run, or their own refusal', async () => {
  const [first, second] = await Promise.all(['echo first', 'echo second'].map((prompt) => plane.run(prompt)));
  const asked = [
    [first.id, ALICE, [200, 'first']],
    ['run_0000000000000000', ALICE, [404, undefined]],
    [second.id, ALICE, [200, 'second']],
    [second.id, BOB, [403, undefined]],
  ];
  const many = Array(20).fill(asked).flat();
  const answers = await Promise.all(many.map(([runId, token]) => plane.request('run.get', { runId }, token)));
  expect(answers.map(({ status, value }) => [status, value?.summary])).toEqual(many.map(([, , answer]) => answer));
});
