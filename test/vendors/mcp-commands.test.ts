// Stdio MCP servers, of the repo's and of the launch's, which each real CLI starts in the sandbox.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, onTestFailed, test } from 'vitest';
import { makeRepo } from '../support/git';
import { startInternet } from '../support/internet';
import { callLine, usePlane } from '../support/plane';
import { startScriptedModel } from '../support/scripted-model';
import { onTerminal } from '../support/terminal';
import { CLIS, KEY } from './clis';

const SERVER = '/workspace/server.cjs';
const OWN = { command: 'node', args: [SERVER, 'own'], env: { WORD: 'word' } };
const RUN_SECRET = 'a-$ecret-of-the-run';
/** Each CLI would expand one of these. */
const TEXT = `$HOME_\${HOME}_{env:HOME}_it's`;

const repo = makeRepo({
  'server.cjs': readFileSync(join(import.meta.dirname, 'fixtures/mcp-server.cjs')),
  'sub/file': '',
  '.mcp.json': JSON.stringify({ mcpServers: { own: OWN, broken: { command: 'false' }, plane: OWN } }),
  '.codex/config.toml': `[mcp_servers.own]\ncommand = "node"\nargs = ["${SERVER}", "own"]\nenv = { WORD = "word" }\nenv_vars = ["TZ"]
[mcp_servers.broken]\ncommand = "false"\n`,
  'sub/.gemini/settings.json': JSON.stringify({ mcpServers: { own: OWN } }),
  'opencode.json': JSON.stringify({
    $schema: 'https://opencode.ai/config.json',
    mcp: { own: { type: 'local', command: [OWN.command, ...OWN.args], environment: OWN.env } },
  }),
});

const [model, internet] = await Promise.all([startScriptedModel([]), startInternet()]);
afterAll(() => Promise.all([model.close(), internet.close()]));
const plane = usePlane({
  env: { ...Object.assign({}, ...Object.values(CLIS).map(({ env }) => env(model.url))), ...internet.env, RUN_SECRET },
  config: {
    repos: [{ name: 'served', url: repo }],
    secrets: [{ name: 'RUN_SECRET' }],
    mcpServers: [
      { name: 'listed', command: 'node', args: [SERVER, 'listed'] },
      { name: 'remote', url: 'http://remote.test/mcp' },
    ],
  },
});

test.each(Object.keys(CLIS))("%s has them, with the run's variables and network and no key", async (harness) => {
  const cli = CLIS[harness];
  const calls = ['own', 'given', 'listed'].map((server) => cli.mcp(server, 'report'));
  model.play([...calls, cli.mcp('plane', 'tool_read', { name: 'skill_list' }), { text: 'Done.' }]);
  const run = await plane.run('Ask them.', {
    harness,
    model: cli.model,
    repo: 'served',
    cwd: 'sub',
    network: ['listed.test'],
    secrets: ['RUN_SECRET'],
    env: { KEY_END: [...KEY.slice(-12)].reverse().join('') },
    mcpServers: [{ name: 'given', command: 'node', args: [SERVER, TEXT], env: { WORD: TEXT } }, { name: 'listed' }],
  });
  const output = await plane.output(run.id);
  onTestFailed(() => console.log(output));
  expect(run).toMatchObject({ status: 'succeeded', summary: 'Done.' });
  for (const words of ['own word', `${TEXT} ${TEXT}`, 'listed '])
    expect(output).toContain(
      `${words} in /workspace/sub: secret ${RUN_SECRET.length}, key false, listed 200, other 403`,
    );
  expect(output).toContain('"name":"review"');
  expect(output.includes('the MCP server broken did not start')).toBe(['claude-code', 'codex'].includes(harness));
  expect(await plane.patch(run.id)).toBe('');
});

test.each([
  [{ command: 'a', url: 'http://a.test' }, 'command: cannot stand beside a url'],
  [{ command: 'a', secretRef: 'RUN_SECRET' }, 'secretRef: needs a url'],
  [{ args: ['a'] }, 'args: needs a command'],
])('%j is refused', async (server, message) => {
  expect(
    await plane.request('run.create', { harness: 'shell', prompt: 'true', mcpServers: [{ name: 'a', ...server }] }),
  ).toMatchObject({
    status: 400,
    message: expect.stringContaining(message),
  });
});

test("a closed run can give a child a command, and its own command does not open the catalogue's server of that name", async () => {
  const child = (server) => callLine('job.run', { harness: 'shell', prompt: 'true', mcpServers: [server] });
  const command = { name: 'remote', command: 'true' };
  const script = `${child(command)} && ${child({ name: 'listed' })} && ! ${child({ name: 'remote' })}`;
  const run = await plane.run(script, { network: 'setup', mcpServers: [command] });
  expect(run.status).toBe('succeeded');
  expect(await plane.output(run.id)).toContain(`"remote" is outside this run's network`);
});

test.each(['claude-code', 'codex'])(
  "a session of %s opens with no question about the repo's servers",
  async (harness) => {
    const { model, session, ready } = CLIS[harness];
    const { runId } = await plane.call('session.create', { harness, model: session?.model ?? model, repo: 'served' });
    await onTerminal(['attach', runId], plane.env).until(ready);
    await plane.call('session.delete', { runId });
  },
);

test.each([
  ['gemini-cli-mcp-client', { result: [{ name: 'review' }] }],
  ['claude-code', undefined],
])('"metaprompt mcp" gives %s a list in the form that it takes', async (name, structuredContent) => {
  const messages = [
    {
      method: 'initialize',
      params: { protocolVersion: '2025-06-18', capabilities: {}, clientInfo: { name, version: '1' } },
    },
    { method: 'tools/call', params: { name: 'skill_list' } },
  ];
  const input = messages.map((message, id) => `${JSON.stringify({ jsonrpc: '2.0', id, ...message })}\n`).join('');
  const replies = (await plane.cli(['mcp'], { input })).stdout.trim().split('\n').map(JSON.parse);
  const content = [{ type: 'text', text: '[{"name":"review"}]' }];
  expect(replies.find(({ id }) => id === 1).result).toEqual({ content, structuredContent });
});
