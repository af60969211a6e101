// The built CLI, as a person uses it.

import { once } from 'node:events';
import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { CLI, cleanEnv, cli, start, TOP, tempFolder } from '../support/cli';
import { commit, git, makeRepo } from '../support/git';
import { ALICE, ownPlane, startPlane, usePlane } from '../support/plane';

const plane = usePlane();

function file(name, content) {
  const path = join(tempFolder(), name);
  writeFileSync(path, content);
  return path;
}

test('in their own repository: run, diff, apply, and the checkout is never touched', async () => {
  const cwd = makeRepo({ 'a.txt': 'committed\n' });
  writeFileSync(join(cwd, 'a.txt'), 'uncommitted\n');
  const run = await plane.cli(
    [
      'run',
      'cp a.txt b.txt; echo "$WORD $(cat made)"',
      '--harness',
      'shell',
      '--env',
      'WORD=a=b',
      '--setup',
      'echo setup > made',
    ],
    { cwd },
  );
  expect(run).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^run_\w+ succeeded\na=b setup\n$/),
    stderr: expect.stringContaining('starts from HEAD'),
  });
  const [id] = run.stdout.split(' ');

  expect((await plane.cli(['diff', id])).stdout).toBe(await plane.patch(id));
  for (const _ of [1, 2])
    expect(await plane.cli(['apply', id], { cwd })).toMatchObject({ code: 0, stdout: `metaprompt/${id}\n` });
  expect(git(cwd, ['show', `metaprompt/${id}:b.txt`])).toBe('committed');
  expect(git(cwd, ['status', '--short', '--branch'])).toBe('## main\n M a.txt');
  expect(await plane.cli(['apply', id, '--branch', 'main'], { cwd })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('exists at another commit'),
  });
  expect((await plane.cli(['ls'])).stdout).toMatch(new RegExp(`${id} +succeeded +shell`));
});

test('a shallow clone at a detached HEAD, with the same folder name as another repo, works too', async () => {
  const upstream = makeRepo({ file: '1' });
  commit(upstream, { file: '2' });
  const cwd = join(tempFolder(), 'app');
  git('/', ['clone', '-q', '--depth', '1', `file://${upstream}`, cwd]);
  git(cwd, ['checkout', '-q', '--detach']);
  commit(cwd, { file: '3' });
  const plan =
    'harness: shell\nagents:\n- {id: a, prompt: echo a > a}\n- {id: b, prompt: echo b > b}\n- {after: [a, b], prompt: jj log >&2 && git log >&2 && cat file}';
  const { id, summary } = JSON.parse((await plane.cli(['pipeline', '-', '--json'], { cwd, input: plan })).stdout);
  expect(summary).toContain('agent_2: 3');
  expect((await plane.cli(['apply', id, '-b', 'work'], { cwd })).code).toBe(0);
  expect(git(cwd, ['diff', '--name-only', 'HEAD', 'work'])).toBe('a\nb');
});

test('the example pipeline shows its progress, and show and logs tell the rest', async () => {
  const { code, stdout, stderr } = await plane.cli(['pipeline', join(TOP, 'examples/demo.yaml'), '--repo', 'app']);
  expect(code).toBe(0);
  expect(stderr).toMatch(/fix-slug succeeded in [\d.]+s: slug no longer/);
  const [id] = stdout.split(' ');
  expect((await plane.cli(['show', id])).stdout).toMatch(
    /├─ ✓ write-tests +run_\w+ +shell +succeeded[\s\S]*└─ ✓ verify/,
  );
  expect(JSON.parse((await plane.cli(['show', id, '--json'])).stdout).tree).toHaveLength(5);
  expect((await plane.cli(['logs', id])).stdout).toContain('verify | the tests pass with both fixes\n');
  const lines = (await plane.cli(['logs', id, '--json', '--tail', '1'])).stdout.trim().split('\n');
  expect(lines.map((line) => JSON.parse(line).stream)).toEqual(Array(4).fill('stdout'));
});

test('a pipeline file as people type it means what they meant', async () => {
  const plan =
    '\ufeffx-common: &common {harness: shell}\r\nagents:\r\n  - <<: *common\r\n    id: 1\r\n    prompt: true\r\n    after:\r\n  - harness: shell\r\n    after: 1\r\n    env: {VERSION: 1.10, ON: true}\r\n    prompt: |\r\n      cd .\r\n      echo $VERSION $ON\r\n';
  expect((await plane.cli(['pipeline', file('plan.yaml', plan)])).stdout).toContain('agent_1: 1.10 true\n');
});

test.each([
  ['harness: shell\nagents:\n  - prompt: a\n  - promt: b\n', /plan\.yaml:4: .*did you mean "prompt"/],
  [
    'agents:\n  - prompt: a\n    harness: shell\n  - prompt: b\n    harness: shel\n',
    /plan\.yaml:5: .*unknown harness "shel"/,
  ],
  [
    'harness: shell\nagents:\n  - {id: a, prompt: a}\n  - id: b\n    prompt: b\n    after:\n      - a\n      - c\n',
    /plan\.yaml:8: .*unknown id "c"/,
  ],
  ['harness: shell\nagents:\n  - prompt: Fix this: the date\n', /plan\.yaml:3: .*put the text in quotes/],
  ['agents:\n\t- prompt: a\n', /plan\.yaml:2: Tabs/],
  ['', /plan\.yaml:1: agents: is required/],
])('an error in a pipeline file gives its line: %j', async (plan, message) => {
  expect(await plane.cli(['pipeline', file('plan.yaml', plan)])).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringMatching(message),
  });
});

test.each([
  ['latin1', ['run', '-', '--harness', 'shell']],
  ['utf16le', ['memory', 'put', '-']],
])('input in %s is refused, and not changed', async (encoding, args) => {
  expect(await plane.cli(args, { input: Buffer.from('echo café au lait', encoding) })).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining('stdin: is not UTF-8'),
  });
});

test('exit codes: 1 for a failure, 2 for usage, 130 when interrupted', async () => {
  expect(await plane.cli(['run', 'exit 4', '--harness', 'shell'])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('failed: exit code 4'),
  });
  expect(await plane.cli(['call', 'run.get', '{"runId":"run_none"}'])).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining('404'),
  });
  for (const args of [
    ['nonsense'],
    ['run'],
    ['call', 'run.get', '{'],
    ['ls', '--limit', 'many'],
    ['budget', 'run_none', 'Infinity'],
  ])
    expect((await plane.cli(args)).code).toBe(2);

  const running = plane.startCli(['run', 'echo begun; sleep 600', '--harness', 'shell']);
  await expect.poll(() => running.output.stderr).toContain('begun');
  running.child.kill('SIGINT');
  const { code, stderr } = await running.done;
  expect(code).toBe(130);
  const [, id] = /metaprompt kill (\w+)/.exec(stderr);
  expect(await plane.cli(['kill', id])).toMatchObject({ code: 0, stdout: `${id} cancelled\n` });
});

test("a token's line end is dropped, and an address that does not speak HTTP is not waited for", async () => {
  expect((await plane.cli(['ls'], { env: { METAPROMPT_TOKEN: `${ALICE}\r\n` } })).code).toBe(0);
  const other = createServer((socket) =>
    socket
      .on('error', () => {})
      .resume()
      .write('SSH-2.0-other\r\n'),
  ).listen(0, '127.0.0.1');
  onTestFinished(() => void other.close());
  await once(other, 'listening');
  expect(await plane.cli(['ls', '--url', `http://127.0.0.1:${other.address().port}`, '--token', ALICE])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('check the URL'),
  });
});

test('the help groups the commands, and each has its own', async () => {
  expect((await plane.cli(['--help'])).stdout).toMatch(/^Start work:\n {2}init [\s\S]*^Operate a plane:\n {2}up /m);
  expect((await plane.cli(['run', '--help'])).stdout).toMatch(/--json[\s\S]*Example:/);
});

test("an agent's text cannot drive the terminal", async () => {
  const run = await plane.cli([
    'run',
    String.raw`printf 'a\033[2J\033]0;title\007b\rc\302\233d\n'`,
    '--harness',
    'shell',
  ]);
  const [id] = run.stdout.split(' ');
  const shown = await Promise.all(
    [
      ['logs', id],
      ['show', id],
      ['call', 'run.get', `{"runId":"${id}"}`],
    ].map((args) => plane.cli(args)),
  );
  for (const { stdout, stderr } of [run, ...shown]) expect(stdout + stderr).not.toMatch(/[^\P{Cc}\n]/u);
});

test('up says that a user with no account needs one, and makes no database', async () => {
  const env = cleanEnv({ METAPROMPT_HOME: tempFolder('home') });
  onTestFinished(() => cli(['down'], { env }));
  const asStranger = ['unshare', '--map-user=54321', '--map-group=54321', process.execPath, CLI];
  expect(await start([...asStranger, 'up', '--port', '0'], { env }).done).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Postgres needs an account for user id 54321'),
  });
  expect(existsSync(join(env.METAPROMPT_HOME, 'postgres'))).toBe(false);
});

test('up explains a second plane on one home, a port in use, a bad config and a public dev token', async () => {
  const elsewhere = ['--home', tempFolder('home')];
  const refusal = async (...args) => {
    const { code, stderr } = await plane.cli(['up', '--detach', ...args]);
    expect(code).toBe(1);
    return stderr;
  };
  expect(await refusal('--port', '0')).toMatch(/already running on the home .*metaprompt down/);
  expect(await refusal(...elsewhere, '--port', String(plane.port))).toMatch(/already in use.*--port/);
  expect(
    await refusal(...elsewhere, '--config', file('config.yaml', 'limits:\n  maxDepth: 2\n  maxAtempts: 3\n')),
  ).toMatch(/config\.yaml:3: .*did you mean "maxAttempts"/);
  expect(await refusal(...elsewhere, '--dev-tokens', '--host', '0.0.0.0')).toContain('only on loopback');
  expect((await cli(['ls'], { env: cleanEnv() })).stderr).toContain('metaprompt up --detach');
});

test('no token is built in, and a missing CLI is named with how to get it', async () => {
  const own = await ownPlane({
    config: { staticUsers: [], harnesses: [{ name: 'claude-code', command: ['no-such-cli'] }] },
  });
  expect((await own.request('run.list', {}, 'local-dev-token')).status).toBe(401);
  expect(statSync(join(own.home, 'token')).mode & 0o777).toBe(0o600);
  expect(await own.cli(['run', 'hello'])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/"no-such-cli".*npm install -g @anthropic-ai\/claude-code/),
  });
  expect(await own.call('run.list', {}, readFileSync(join(own.home, 'token'), 'utf8').trim())).toEqual([]);
});

test('in the foreground with dev tokens, Ctrl-C ends the plane and spares its runs', async () => {
  const own = await startPlane({ start: false });
  const up = own.startCli(['up', '--dev-tokens', '--port', String(own.port)]);
  await expect.poll(() => up.output.stdout).toContain(own.url);
  const { id } = await own.create('echo begun; sleep 600', { repo: 'app' });
  await own.untilOutput(id, 'begun');
  up.child.kill('SIGINT');
  expect((await up.done).code).toBe(130);
  expect(existsSync(join(own.home, 'runs', id))).toBe(true);
  expect(JSON.parse((await own.cli(['down', '--json'])).stdout)).toEqual({ plane: false, runners: 1, services: false });
});
