import { randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { afterAll, beforeAll, expect, inject } from 'vitest';
import { identify, terminate } from '../../core/host/processes';
import { choosePort } from '../../plane/ports';
import { cleanEnv, cli, startCli, tempFolder } from './cli';
import { onTestFailed, onTestFinished } from './own-test';
import { connectionOf, servicesOf } from './services';

export const ADMIN = 'local-dev-token';
export const ALICE = 'alice-token';
export const BOB = 'bob-token';

const USERS = [
  { user: 'local-dev', token: ADMIN, groups: ['eng'], admin: true },
  { user: 'alice', token: ALICE, groups: ['eng'] },
  { user: 'bob', token: BOB, groups: ['eng'] },
];

let portsTaken = 0;

/** A plane's port is unbound between its starts, so each test process has a range that no other picks from. */
export const nextPort = () => 10_000 + 200 * Number(process.env.VITEST_POOL_ID ?? 0) + (portsTaken++ % 200);

export async function sql(databaseUrl, text, values = []) {
  const client = new pg.Client(databaseUrl);
  await client.connect();
  return (await client.query(text, values).finally(() => client.end())).rows;
}

/** The environment for a new, empty database on the shared services. */
export async function outsideServices() {
  const { databaseUrl, temporalEnv } = inject('services');
  const name = `test_${randomBytes(6).toString('hex')}`;
  await sql(databaseUrl, `create database ${name}`);
  return { DATABASE_URL: databaseUrl.replace(/postgres$/, name), ...temporalEnv };
}

/** The built CLI, running `up` as a process. */
export class TestPlane {
  home = tempFolder('home');
  host = '127.0.0.1';
  args = [];

  get url() {
    return `http://${this.host}:${this.port}`;
  }

  get log() {
    return readFileSync(join(this.home, 'logs/plane.log'), 'utf8');
  }

  async up() {
    writeFileSync(join(this.home, 'config.yaml'), JSON.stringify(this.config));
    const { code, stdout, stderr } = await this.cli([
      'up',
      '--detach',
      '--json',
      '--host',
      this.host,
      '--port',
      String(this.port),
      ...this.args,
    ]);
    expect(code, stderr).toBe(0);
    this.pid = JSON.parse(stdout).pid;
    return this;
  }

  /** Ends the plane's process alone. */
  async kill(signal = 'SIGKILL') {
    await terminate(identify(this.pid), 30_000, signal);
  }

  async down() {
    const { code, stderr } = await this.cli(['down']);
    expect(code, stderr).toBe(0);
  }

  async stop() {
    await this.temporalClient?.connection.close();
    await this.down();
    await this.afterStop?.();
    writeFileSync(join(this.home, 'stopped'), '');
  }

  cli(args, options = {}) {
    return cli(args, { ...options, env: { ...this.env, ...options.env } });
  }

  startCli(args, options = {}) {
    return startCli(args, { ...options, env: { ...this.env, ...options.env } });
  }

  /** A bare call, as the contract's curl makes it. */
  async request(name, args = {}, token = ALICE) {
    const response = await fetch(`${this.url}/mcp`, {
      method: 'POST',
      headers: { 'content-type': 'application/json', ...(token && { authorization: `Bearer ${token}` }) },
      body: JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name, arguments: args } }),
    });
    const { result, error } = await response.json();
    return {
      status: response.status,
      error,
      message: error?.message,
      value: result && JSON.parse(result.content[0].text),
    };
  }

  async call(name, args, token) {
    const { status, message, value } = await this.request(name, args, token);
    if (status !== 200) throw new Error(`${name}: ${status} ${message}`);
    return value;
  }

  get(runId) {
    return this.call('run.get', { runId }, ADMIN);
  }

  wait(runId) {
    return this.call('run.wait', { runId }, ADMIN);
  }

  /** Starts a `shell` run, unless `args` names another harness. */
  create(prompt, args = {}, token = ALICE) {
    return this.call('run.create', { harness: 'shell', prompt, ...args }, token);
  }

  /** The same, to its end. */
  async run(prompt, args, token) {
    return this.wait((await this.create(prompt, args, token)).id);
  }

  /** Runs a pipeline of `shell` steps to its end. `steps` holds each by its id. */
  async pipeline(agents, args = {}) {
    const { runId, runIds } = await this.call('pipeline.run', { harness: 'shell', agents, ...args });
    return { root: await this.wait(runId), steps: await this.getAll(runIds) };
  }

  async getAll(runIds) {
    return Object.fromEntries(
      await Promise.all(Object.entries(runIds).map(async ([key, id]) => [key, await this.get(id)])),
    );
  }

  async lines(runId) {
    const all = [];
    for (;;) {
      const page = (await this.call('run.logs', { runId, since: all.at(-1)?.seq ?? 0 }, ADMIN))[runId];
      if (page.length === 0) return all;
      all.push(...page);
    }
  }

  /** All of a run's log as text, or one stream of it. */
  async output(runId, stream) {
    return (await this.lines(runId)).flatMap((line) => (!stream || line.stream === stream ? line.chunk : [])).join('');
  }

  async untilOutput(runId, text) {
    await expect.poll(() => this.output(runId)).toContain(text);
  }

  async untilStatus(runId, status) {
    await expect.poll(async () => (await this.get(runId)).status).toBe(status);
  }

  async patch(runId) {
    return (await this.call('run.patch', { runId }, ADMIN)).patch;
  }

  /** Lets a step that runs `gate(name)` go on. */
  open(partyId, name) {
    return this.call('coord.artifact.put', { partyId, name, bytes: 'open' }, ADMIN);
  }

  /** The token of a run whose script has run `SHOW_TOKEN`. */
  async tokenOf(runId) {
    await expect.poll(() => this.output(runId)).toMatch(/^token \w+$/m);
    return Buffer.from([...(await this.output(runId)).matchAll(/^token (\w+)$/gm)].at(-1)[1], 'hex').toString();
  }

  sql(text, values) {
    return sql(this.env.DATABASE_URL ?? servicesOf(this.home).databaseUrl, text, values);
  }

  async temporal() {
    const env = this.env.TEMPORAL_ADDRESS ? this.env : servicesOf(this.home).temporalEnv;
    // Slow to load, and most test files never need it.
    const { Client, Connection } = await import('@temporalio/client');
    this.temporalClient ??= new Client({ connection: await Connection.connect(connectionOf(env)) });
    return this.temporalClient;
  }
}

/** Shell that waits until the test calls `plane.open` with this name and the run's party. Each look starts a Node process. */
export const gate = (name) =>
  `until metaprompt call coord.artifact.get '{"name":"${name}"}' >/dev/null 2>&1; do sleep 1; done`;

/** Shell that logs the run's token, in hex so that it is not masked. */
export const SHOW_TOKEN = `echo "token $(printf %s "$METAPROMPT_RUN_TOKEN" | od -An -v -tx1 | tr -d ' \\n')"`;

/** Shell that calls a tool. */
export const callLine = (tool, args) => `metaprompt call ${tool} '${JSON.stringify(args).replaceAll("'", "'\\''")}'`;

/** Shell that spawns these steps and leaves their run ids in $ids, as a JSON array. */
export const spawnLine = (agents, args = {}) =>
  `ids=$(${callLine('job.spawn', { harness: 'shell', agents, ...args })} | sed 's/.*"runIds":{/[/; s/"[^"]*"://g; s/}}/]/')`;

export const WAIT_FOR_IDS = 'metaprompt call job.wait "{\\"runIds\\":$ids}"';

/**
 * `config` and `env` are the plane's. With `embedded` it has services of its own. With
 * MP_TEST_EXECUTOR=kubernetes, `adapt(plane)` of test/cluster/executor-hook.ts may change its
 * `config`, `env` and `host`, and set `afterStop`.
 */
export async function startPlane(
  { config = {}, env = {}, args = [], embedded = false, start = true } = {},
  plane = new TestPlane(),
) {
  plane.port = await choosePort(nextPort());
  plane.args = args;
  plane.config = {
    staticUsers: USERS,
    ...config,
    repos: [{ name: 'app', url: 'builtin:app' }, ...(config.repos ?? [])],
  };
  plane.env = cleanEnv({ METAPROMPT_HOME: plane.home, ...(!embedded && (await outsideServices())), ...env });
  if (process.env.MP_TEST_EXECUTOR === 'kubernetes')
    await (await import(/* @vite-ignore */ `../cluster/${'executor-hook'}.ts`)).adapt(plane);
  return start ? plane.up() : plane;
}

/** One plane for a whole file. `options` may be a function, which runs when the file starts. */
export function usePlane(options = {}) {
  const plane = new TestPlane();
  beforeAll(async () => {
    await startPlane(typeof options === 'function' ? await options() : options, plane);
  });
  afterAll(async () => {
    await plane.stop();
    expect(plane.log).not.toContain('a request failed');
  });
  return plane;
}

/** A plane for one test. */
export async function ownPlane(options) {
  const plane = await startPlane(options);
  onTestFinished(() => plane.stop());
  onTestFailed(() => console.log(plane.log.slice(-4000)));
  return plane;
}
