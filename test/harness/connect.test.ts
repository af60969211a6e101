import { existsSync, lstatSync, mkdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { parse as parseJsonc } from 'jsonc-parser';
import { parse as parseToml } from 'smol-toml';
import { expect, onTestFinished, test } from 'vitest';
import { tempFolder } from '../support/cli';
import { ALICE, usePlane } from '../support/plane';

const plane = usePlane();

const AGENTS = {
  claude: [
    '.claude.json',
    '{\n  "theme": "dark",\n  "mcpServers": {\n    "mine": {\n      "command": "x"\n    }\n  }\n}\n',
  ],
  codex: ['.codex/config.toml', '# My model.\nmodel = "m"\n\n[mcp_servers.mine]\ncommand = "x" # mine\n'],
  opencode: [
    '.config/opencode/opencode.jsonc',
    '{\n  // Mine.\n  "mcp": {\n    "mine": {\n      "type": "local"\n    }\n  }\n}\n',
  ],
  cursor: ['.cursor/mcp.json', '{\n  "mcpServers": {\n    "mine": {\n      "url": "http://x"\n    }\n  }\n}\n'],
};

function person(agent, text = AGENTS[agent][1]) {
  const HOME = tempFolder('person');
  const file = join(HOME, AGENTS[agent][0]);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(join(HOME, 'dotfile'), text);
  symlinkSync(join(HOME, 'dotfile'), file);
  const read = () => readFileSync(file, 'utf8');
  const connect = (args = [], env = {}) => plane.cli(['connect', agent, ...args], { env: { HOME, ...env } });
  return { file, read, connect };
}

function commandIn(agent, text) {
  const config = agent === 'codex' ? parseToml(text) : parseJsonc(text);
  const { command, args = [] } = (config.mcpServers ?? config.mcp_servers ?? config.mcp).metaprompt;
  return [command, args].flat();
}

async function clientOf([command, ...args]) {
  const client = new Client({ name: 'test', version: '1' });
  await client.connect(new StdioClientTransport({ command, args, env: { HOME: tempFolder('empty') } }));
  onTestFinished(() => client.close());
  const call = async (name, values) => JSON.parse((await client.callTool({ name, arguments: values })).content[0].text);
  return { client, call };
}

test.each(Object.keys(AGENTS))(
  'connect %s adds a working server, once, and --remove leaves the file as it was',
  async (agent) => {
    const { file, read, connect } = person(agent);
    expect((await connect()).code).toBe(0);
    const connected = read();
    await connect();
    expect(read()).toBe(connected);
    expect(lstatSync(file).isSymbolicLink()).toBe(true);
    expect(connected).not.toContain(readFileSync(join(plane.home, 'token'), 'utf8').trim());

    const { client } = await clientOf(commandIn(agent, connected));
    expect((await client.listTools()).tools.map(({ name }) => name)).toContain('pipeline_run');
    await connect(['--remove']);
    expect(read()).toBe(AGENTS[agent][1]);
  },
);

test('a config keeps its BOM, and one that is not UTF-8 is left alone', async () => {
  const { file, read, connect } = person('cursor', '\ufeff{}');
  await connect();
  expect(read()).toMatch(/^\ufeff\{[\s\S]*"metaprompt"/);
  const latin1 = Buffer.from('{"user": "Zoë"}', 'latin1');
  writeFileSync(file, latin1);
  expect(await connect()).toMatchObject({ code: 1, stderr: expect.stringContaining('save it as UTF-8') });
  expect(readFileSync(file)).toEqual(latin1);
});

test("a person's token is kept in a private file, runs a pipeline, and lasts through a restart", async () => {
  const { read, connect } = person('claude', '');
  const METAPROMPT_HOME = tempFolder('laptop');
  await connect([], { METAPROMPT_HOME, METAPROMPT_URL: plane.url, METAPROMPT_TOKEN: ALICE });
  expect(read()).not.toContain(ALICE);
  expect(statSync(join(METAPROMPT_HOME, 'connections/claude.token')).mode & 0o777).toBe(0o600);

  const { call } = await clientOf(commandIn('claude', read()));
  const { runId } = await call('pipeline_run', { harness: 'stub', agents: [{ prompt: 'exit:hi' }] });
  // This client has launched nothing yet when the plane goes.
  const idle = await clientOf(commandIn('claude', read()));
  await plane.wait(runId);
  await plane.kill();
  const [run, next] = await Promise.all([
    call('run_get', { runId }),
    idle.call('run_create', { harness: 'stub' }),
    plane.up(),
  ]);
  expect(run).toMatchObject({ owner: 'alice', status: 'succeeded' });
  expect(next).toMatchObject({ owner: 'alice' });
});

test.each([
  ['claude', '{\n"a": }', {}, 'line 2'],
  ['codex', 'mcp_servers = { mine = { command = "x" } }\n', {}, '[mcp_servers.NAME] tables'],
  ['cursor', '{}', { METAPROMPT_TOKEN: 'wrong' }, '401'],
])('connect %s changes nothing when it cannot go through', async (agent, text, env, message) => {
  const { read, connect } = person(agent, text);
  expect(await connect([], env)).toMatchObject({ code: 1, stderr: expect.stringContaining(message) });
  expect(read()).toBe(text);
  expect(existsSync(join(plane.home, 'connections'))).toBe(false);
});
