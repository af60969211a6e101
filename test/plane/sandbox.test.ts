import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { dirname, join } from 'node:path';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { CLI, cleanEnv, start, tempFolder } from '../support/cli';
import { makeRepo } from '../support/git';
import { BOB, ownPlane, startPlane, usePlane } from '../support/plane';
import { processesOf, runnerOf } from '../support/processes';

const userHome = tempFolder('user');
function place(path, content, mode) {
  mkdirSync(dirname(join(userHome, path)), { recursive: true });
  writeFileSync(join(userHome, path), content, { mode });
}
for (const path of [
  '.ssh/id_ed25519',
  '.aws/credentials',
  '.npmrc',
  '.cargo/credentials.toml',
  '.local/share/opencode/auth.json',
  'project/.env',
])
  place(path, 'private');
place('.nvm/versions/node/v99/bin/nvm-tool', '#!/bin/sh\ncat "$(dirname "$0")/../lib/greeting"', 0o755);
place('.nvm/versions/node/v99/lib/greeting', 'from-nvm\n');
place('.cargo/bin/rust-tool', '#!/bin/sh\ncat "$RUSTUP_HOME/toolchains/stable"', 0o755);
place('.rustup/toolchains/stable', 'from-rustup\n');
place('.local/bin/local-tool', '#!/bin/sh\necho from-local', 0o755);
place('data/eval.txt', 'the eval set\n');

async function serve(answer, host = '127.0.0.1') {
  const server = createServer((request, response) => response.end(answer(request)));
  await once(server.listen(0, host), 'listening');
  afterAll(() => server.close().closeAllConnections());
  return Object.assign(server, { port: server.address().port });
}
const allowed = await serve(() => 'allowed');
const neighbour = await serve(() => 'neighbour');
// scripts/offline.sh routes this address to loopback.
const PUBLIC = process.env.MP_TEST_PUBLIC_ADDRESS;
const internet = await serve(() => 'public', PUBLIC ?? '127.0.0.1');
// The user's own proxy. It answers every name itself, as this network has nothing but loopback.
const ownProxy = await serve(({ url, headers }) => `proxied ${url} ${headers['proxy-authorization']}`);
ownProxy.on('connect', (_request, client) => {
  const onward = connect(allowed.port, '127.0.0.1').on('error', () => {});
  client.on('error', () => {}).write('HTTP/1.1 200 OK\r\n\r\n');
  client.pipe(onward).pipe(client);
});

const repo = makeRepo();
const plane = usePlane({
  env: {
    HOME: userHome,
    PATH: [
      userHome,
      ...['.nvm/versions/node/v99/bin', '.cargo/bin', '.local/bin'].map((folder) => join(userHome, folder)),
      cleanEnv().PATH,
    ].join(':'),
    AWS_SECRET_ACCESS_KEY: 'private',
    ANTHROPIC_API_KEY: 'private',
    http_proxy: `http://me:private@127.0.0.1:${ownProxy.port}`,
    https_proxy: `http://127.0.0.1:${ownProxy.port}`,
    no_proxy: `127.0.0.1,${PUBLIC}`,
  },
  config: {
    repos: [{ name: 'mine', url: repo }],
    sandbox: { allowHosts: [`127.0.0.1:${allowed.port}`] },
    assets: [{ name: 'eval', volume: `hostPath:${userHome}/data`, mountPath: '/assets/eval', readers: ['user:alice'] }],
  },
});
const outputOf = async (script, args) => plane.output((await plane.run(script, args)).id, 'stdout');

test('a run writes only its own folders', async () => {
  const places = [
    '.',
    '$HOME',
    '/tmp',
    '/run/metaprompt/cache',
    '/',
    '/etc',
    '/usr/bin',
    repo,
    plane.home,
    `${userHome}/.nvm`,
    '"$(dirname "$GIT_CONFIG_SYSTEM")"',
  ];
  const output = await outputOf(
    `for place in ${places.join(' ')}; do touch "$place/escaped" 2>/dev/null && echo yes || echo no; done`,
    { repo: 'mine' },
  );
  expect(output.split('\n', places.length)).toEqual([...Array(3).fill('yes'), ...Array(places.length - 3).fill('no')]);
});

test("it cannot read the plane's home, other runs, or the user's credentials and environment", async () => {
  const other = await plane.create('echo private > mine; echo begun; sleep 600');
  await plane.untilOutput(other.id, 'begun');
  const files = [
    `${plane.home}/token`,
    `${plane.home}/runs/${other.id}/workspace/mine`,
    `/proc/${plane.pid}/environ`,
    `${repo}/README.md`,
  ];
  expect(files.filter((file) => !readFileSync(file))).toEqual([]);
  const output = await outputOf(
    `cat ${files.join(' ')} /etc/shadow 2>/dev/null; grep -rl private ${userHome}; env | grep -e private -e DATABASE_URL; grep -la 'sleep.60[0]' /proc/*/cmdline; echo done`,
  );
  expect(output).toBe('done\n');
  await plane.call('run.kill', { runId: other.id });
});

test("the user's toolchains work", async () => {
  expect(await outputOf('nvm-tool; rust-tool; local-tool; node -p 6*7')).toBe(
    'from-nvm\nfrom-rustup\nfrom-local\n42\n',
  );
});

test('it reaches what is allowed, and not Temporal, Postgres or any other local server', async () => {
  const ports = [
    plane.env.TEMPORAL_ADDRESS.split(':')[1],
    new URL(plane.env.DATABASE_URL).port,
    neighbour.port,
    plane.port,
  ];
  const probes = ports.map(
    (port) =>
      `curl -s 127.0.0.1:${port}; echo "$? $(curl -s --noproxy '' -p -o /dev/null -w '%{http_connect}' localhost:${port})"`,
  );
  const run = await plane.run(`${probes.join('\n')}\ncurl -s 127.0.0.1:${allowed.port}`);
  expect(await plane.output(run.id, 'stdout')).toBe(`${'7 403\n'.repeat(4)}allowed`);
  expect(await plane.output(run.id, 'system')).toContain(
    `localhost:${neighbour.port}: it is a private or local address; to allow it, add it to sandbox.allowHosts`,
  );
});

test('it reaches a public address, through the proxy alone', async () => {
  expect(PUBLIC, 'run this with "make test"').toBeDefined();
  const url = `http://${PUBLIC}:${internet.port}`;
  expect(await outputOf(`curl -s ${url}; curl -s -p ${url}; curl -s --noproxy '*' ${url}; echo " $?"`)).toBe(
    'publicpublic 7\n',
  );
});

test("outside names go through the user's own proxy, whose password the run never sees", async () => {
  const output = await outputOf('curl -s http://registry.invalid/package; echo; curl -s -p http://tunnel.invalid:443/');
  expect(output).toBe(`proxied http://registry.invalid/package Basic ${btoa('me:private')}\nallowed`);
});

test('the child MCP needs the token, which cannot report for the runner', async () => {
  const status = (path, header) =>
    `curl -s -o /dev/null -w '%{http_code}\\n' ${header} -d '{"method":"tools/list"}' 127.0.0.1:3334${path}`;
  const token = '-H "Authorization: Bearer $METAPROMPT_RUN_TOKEN"';
  const output = await outputOf(
    [
      'curl -s 127.0.0.1:3334/healthz; echo',
      status('/mcp', ''),
      status('/mcp', token),
      status('/runner/complete', token),
    ].join('\n'),
  );
  expect(output).toBe('{"ok":true,"child":true}\n401\n200\n404\n');
});

test('the child server offers the jj tools alone at /jj', async () => {
  const call = (name) =>
    `curl -s -o /dev/null -w '%{http_code} ' -H "Authorization: Bearer $METAPROMPT_RUN_TOKEN" -d '{"method":"tools/call","params":{"name":"${name}"}}' 127.0.0.1:3334/jj`;
  expect(await outputOf(`${call('jj.status')}; ${call('run.list')}`)).toBe('200 404 ');
});

test('git settings that a step plants run only inside the sandbox', async () => {
  const escaped = join(tempFolder(), 'escaped');
  const run = await plane.run(
    `git config filter.trap.clean 'touch ${escaped}; echo filtered'; echo 'work filter=trap' > .gitattributes; echo work > work`,
  );
  expect(await plane.patch(run.id)).toContain('+filtered');
  expect(existsSync(escaped)).toBe(false);
});

test('files that a run has made unreadable are named in an error, and the rest is kept', async () => {
  const scripts = ['echo x > closed; chmod 0 closed', 'mkdir closed; echo x > closed/file; chmod 0 closed'];
  for (const run of await Promise.all(scripts.map((script) => plane.run(`echo kept > open; ${script}`)))) {
    expect(run).toMatchObject({
      status: 'failed',
      reason: expect.stringMatching(/left out of the result.*closed/),
      pvcDeleted: false,
    });
    expect(await plane.patch(run.id)).toContain('+kept');
  }
});

test('an asset is mounted read-only, for its readers', async () => {
  expect(
    await outputOf('cat /assets/eval/eval.txt; touch /assets/eval/new || echo refused', { assets: ['eval'] }),
  ).toBe('the eval set\nrefused\n');
  expect((await plane.request('run.create', { harness: 'stub', assets: ['eval'] }, BOB)).status).toBe(403);
  expect(await plane.call('asset.list', {}, BOB)).toEqual([]);
});

test('where no sandbox can start, the plane refuses and explains', async () => {
  const own = await startPlane({ start: false });
  // A user namespace of the test's own, in which no further one can be made.
  const bwrap = join((await own.cli(['install-tools'])).stdout.trim(), 'bin/bwrap');
  const confined = [
    bwrap,
    '--dev-bind',
    '/',
    '/',
    '--unshare-user',
    '--disable-userns',
    process.execPath,
    CLI,
    'up',
    '--port',
    '0',
  ];
  expect(await start(confined, { env: own.env }).done).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/The sandbox cannot start[\s\S]*sandbox: \{enabled: false\}/),
  });
});

test('with the sandbox off, a run sees the machine, and still leaves no process behind', async () => {
  const open = await ownPlane({ config: { sandbox: { enabled: false } } });
  const script = `cat ${userHome}/.npmrc; echo; setsid sleep 600 & (sleep 600 &); git fetch && echo begun $METAPROMPT_ATTEMPT; sleep 600`;
  const { id } = await open.create(script, { repo: 'app' });
  await open.untilOutput(id, 'private\nbegun 1');
  const before = processesOf(id);
  process.kill(runnerOf(open, id).pid, 'SIGKILL');
  await open.untilOutput(id, 'begun 2');
  expect(processesOf(id).filter((pid) => before.includes(pid))).toEqual([]);
  await open.call('run.kill', { runId: id });
  await expect.poll(() => processesOf(id)).toEqual([]);
});

test('a readable folder under /var/tmp is there, and nothing beside it', async () => {
  const [shown, other] = ['shown', 'other'].map((name) => mkdtempSync(`/var/tmp/metaprompt-${name}-`));
  onTestFinished(() => [shown, other].forEach((folder) => void rmSync(folder, { recursive: true })));
  writeFileSync(join(shown, 'note'), 'seen');
  const own = await ownPlane({ config: { sandbox: { readable: [shown] } } });
  expect(await own.run(`test ! -e ${other} && cat ${shown}/note`)).toMatchObject({
    status: 'succeeded',
    summary: 'seen',
  });
});
