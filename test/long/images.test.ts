// Images on the local executor, from a real registry with a login.
import { existsSync, mkdirSync, readdirSync, utimesSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { namesIn } from '../../core/host/files';
import { startAptRepository } from '../support/apt';
import { cleanEnv, tempFolder } from '../support/cli';
import { git, makeRepo } from '../support/git';
import { baseLayer, dockerConfig, LOGIN, layerOf, programFiles, startImageRegistry } from '../support/image-registry';
import { ADMIN, ALICE, callLine, ownPlane, usePlane } from '../support/plane';
import { startServer } from '../support/servers';
import { Project, SWARM_HARNESSES } from '../support/swarm';
import { onTerminal } from '../support/terminal';

const registry = await startImageRegistry();
const apt = await startAptRepository();
/** The same registry, behind a line that drops in the middle of each layer. */
let isCutting = true;
const unsteady = await startServer(({ method, url, headers }, response) => {
  request(`http://${registry.host}${url}`, { method, headers }, (answer) => {
    response.writeHead(answer.statusCode, answer.headers);
    if (isCutting && Number(answer.headers['content-length']) > 100_000)
      answer.once('data', (chunk) => response.write(chunk.subarray(0, 1000), () => response.destroy()));
    else answer.pipe(response);
  })
    .on('error', () => response.destroy())
    .end();
});
afterAll(() => Promise.all([registry.close(), apt.close(), unsteady.close()]));

const wrongLogin = `localhost:${registry.port}`;
const authFile = join(tempFolder('logins'), 'auth.json');
const logins = { [registry.host]: LOGIN, [unsteady.host]: LOGIN, [wrongLogin]: { ...LOGIN, password: 'wrong-5521' } };
writeFileSync(authFile, dockerConfig(logins));

const base = baseLayer();
const withTool = (says) => ({
  layers: [base, layerOf({ 'opt/team/bin/tool': `#!/bin/sh\necho ${says}\n`, 'usr/bin/node': '#!/bin/sh\nexit 77\n' })],
  config: { Env: ['PATH=/opt/team/bin:/usr/bin', 'TEAM=blue', 'HOME=/root', 'ANTHROPIC_BASE_URL=http://elsewhere'] },
});
const { image } = await registry.push('team/ci:1', withTool('one'));
const { image: second } = await registry.push('team/ci:2', withTool('two'));

const nodeCli = join(tempFolder('cli'), 'node-cli');
writeFileSync(nodeCli, "#!/usr/bin/env node\nconsole.log(require('fs').readdirSync('/opt/team/bin')[0])", {
  mode: 0o755,
});

const plane = usePlane({
  config: {
    images: {
      allow: [`${registry.host}/team/*`, `${unsteady.host}/*`, `${wrongLogin}/*`],
      authFile,
      refreshSeconds: 0,
    },
    sandbox: { allowHosts: [apt.host] },
    harnesses: [...SWARM_HARNESSES, { name: 'node-cli', command: [nodeCli] }],
  },
});
const cached = (part) => namesIn(join(plane.home, 'cache/images', part));

async function addRepo(name, settings) {
  const url = makeRepo({ '.metaprompt/repo.yaml': JSON.stringify(settings), '.gitignore': 'made\n' });
  git(url, ['switch', '-q', '--detach']);
  await plane.call('repo.add', { name, url, readers: ['*'], writers: ['*'] }, ADMIN);
  return url;
}

async function succeeds(prompt, args) {
  const run = await plane.run(prompt, args);
  expect(run.status, `${run.reason}\n${await plane.output(run.id)}`).toBe('succeeded');
  return run;
}

test("an image is the read-only root, with its variables, and with the run's own programs beside it", async () => {
  const script = `set -e
    test "$(tool) $TEAM $HOME \${ANTHROPIC_BASE_URL:-none}" = 'one blue /run/metaprompt/home none'
    for path in /new /usr/bin/new /opt/team/bin/tool /etc/passwd; do if (echo >>$path) 2>/dev/null; then exit 11; fi; done
    for path in /usr/bin/apt-get /etc/debian_version ${authFile} ${plane.home}; do test ! -e $path; done
    bash -c 'whoami && jj --version' && echo work >file && git add file && git commit -qm Work
    ${callLine('job.spawn', { harness: 'shell', agents: [{ prompt: 'tool >of-child' }] })}
    echo 7 >$METAPROMPT_OUTPUT`;
  const run = await succeeds(script, { image, repo: 'app', outputSchema: { type: 'number' } });
  expect(await plane.patch(run.id)).toMatch(/\+work[\s\S]*of-child[\s\S]*\+one/);
  expect((await succeeds('go', { image, harness: 'node-cli' })).summary).toBe('tool');
});

test('a setup that fails for want of root says where system packages belong', async () => {
  const [asRoot, other] = await Promise.all(
    ['sudo apt-get install -y jq', 'false'].map((setup) => plane.run('true', { image, setup })),
  );
  expect(asRoot.reason).toMatch(/^setup failed with exit code 127.*build system packages into the image$/);
  expect(other.reason).toMatch(/^setup failed with exit code 1(?!.*image)/);
});

test('a moved tag is pulled again, and setup is reused only within one digest', async () => {
  const { image: moving } = await registry.push('team/moving', withTool('one'));
  const args = { image: moving, repo: 'app', setup: 'tool >$HOME/made; echo $RANDOM$RANDOM >>$HOME/made' };
  const made = async () => (await succeeds('echo $(cat $HOME/made)', args)).summary;
  const first = await made();
  expect([first, await made()]).toEqual([expect.stringMatching(/^one \d+$/), first]);
  await registry.push('team/moving', withTool('two'));
  expect(await made()).toMatch(/^two \d+$/);
});

test("a landing runs the repo's check in the repo's image, and the step's in the step's", async () => {
  const url = await addRepo('landed', { image, check: 'test "$(tool)" = one && test ! -e bad' });
  const land = async (prompt) => {
    const { id } = await succeeds(prompt, {
      repo: 'landed',
      ref: 'main',
      image: second,
      check: 'test "$(tool)" = two',
      land: true,
    });
    const [landing] = await plane.call('repo.queue', { runId: id });
    return plane.call('repo.landing', { id: landing.id });
  };
  const { state, checkRunId } = await land('tool >good');
  expect([state, git(url, ['show', 'main:good'])]).toEqual(['landed', 'two']);
  expect((await plane.output(checkRunId)).match(/(?<=the image is )\S+/g)).toEqual([image, second]);
  expect(await land('tool >bad')).toMatchObject({
    state: 'failed',
    reason: expect.stringContaining('the check failed'),
  });
});

test('a takeover has the image of its run', async () => {
  const failed = await plane.run('exit 1', { image });
  const terminal = onTerminal(['takeover', failed.id], plane.env);
  await terminal.until('done: quit');
  terminal.type('echo "$(tool)-$TEAM"\r');
  await terminal.until('one-blue');
  terminal.type('exit\r');
  expect(await terminal.exited).toBe(0);
});

test("a service from an image shares the run's loopback, and starts afresh for the check", async () => {
  const entrypoint = `#!/bin/sh
    echo "$WORD $1 $(ls /workspace /data 2>/dev/null)" >/etc/answer; echo >/data/used; sleep 0.3; echo >/run/up
    exec perl -e 'socket S,2,1,0; bind S,pack("SnC4x8",2,4100,127,0,0,1); listen S,5; while (accept C,S) { print C \`cat /etc/answer\`; close C }'`;
  const { image: server } = await registry.push('team/server', {
    layers: [base, layerOf({ ...programFiles('perl'), start: entrypoint })],
    config: { Entrypoint: ['/start'], Cmd: ['argument'], Volumes: { '/data': {} } },
  });
  const ask = `bash -c 'test "$(cat </dev/tcp/127.0.0.1/4100)" = "mine argument /data:"' && test ! -e /etc/answer`;
  const db = { image: server, env: { WORD: 'mine' }, ready: 'test -e /run/up', port: 4100 };
  await succeeds(ask, { services: { db }, check: ask });
  const setup = 'mkdir $HOME/many; for n in $(seq 3000); do echo >$HOME/many/$n; done';
  for (const _ of ['recorded', 'mounted']) await succeeds(ask, { services: { db }, image, setup, repo: 'app' });

  const reasonWith = async (change) => (await plane.run('true', { services: { db: { ...db, ...change } } })).reason;
  expect(await reasonWith({ run: 'echo no data; exit 3' })).toMatch(/service db ended with exit code 3.*: no data$/);
  expect(await reasonWith({ ready: 'echo not yet; false', readySeconds: 2 })).toMatch(/db was not ready.*: not yet$/);
});

test('an image that cannot be had or used fails with its reason, and leaves nothing half made', async () => {
  const outside = tempFolder('outside');
  const pushed = async (name, options) => (await registry.push(`team/${name}`, options)).image;
  const climbing = layerOf({ file: 'x' }, [
    '--absolute-names',
    `--transform=s,^./file,../../../../../../../..${outside}/file,`,
  ]);
  const { digest } = await registry.push('team/cut', withTool('cut'));
  const cut = `${unsteady.host}/team/cut@${digest}`;
  const before = cached('roots');
  for (const [name, reason] of [
    [`${registry.host}/team/absent`, /has no such image; check its name/],
    [`${wrongLogin}/team/ci:1`, /refused the login.*skopeo login/],
    [cut, /cut short/],
    [await pushed('climbing', { layers: [base, climbing] }), /has a path that leaves its root/],
    [await pushed('other', { layers: [base], architecture: 's390x' }), /built for linux\/s390x/],
  ]) {
    const run = await plane.run('true', { image: name });
    expect(run).toMatchObject({ status: 'failed', reason: expect.stringMatching(reason) });
    expect(run.reason).toContain(`image ${name}: `);
  }
  expect([cached('roots'), cached('drafts')]).toEqual([before, []]);
  isCutting = false;
  expect((await succeeds('tool', { image: cut })).summary).toBe('cut');

  // As "umoci insert" writes a layer: it stops at the last file's last byte.
  const unpadded = layerOf({ note: 'whole' }).subarray(0, 2 * 512 + 'whole'.length);
  expect((await succeeds('cat /note', { image: await pushed('unpadded', { layers: [base, unpadded] }) })).summary).toBe(
    'whole',
  );

  const musl = `lib/ld-musl-${process.arch === 'x64' ? 'x86_64' : 'aarch64'}.so.1`;
  for (const [name, layers, reason] of [
    ['musl', [layerOf({ [musl]: 'x', 'bin/sh': 'x' })], /based on musl/],
    ['shell-less', [base, layerOf({ 'usr/bin/.wh.sh': '' })], /has no shell/],
  ])
    expect((await plane.run('true', { image: await pushed(name, { layers }) })).reason).toMatch(reason);

  // Links that lead out of the image are followed inside it, by the layers above them and by the plane.
  const links = layerOf(Object.fromEntries(['out', 'etc', 'var', 'run'].map((name) => [name, { link: outside }])));
  const through = layerOf({ file: 'inside' }, ['--transform=s,^./file,out/file,']);
  const linked = await pushed('linked', { layers: [base, links, through] });
  await succeeds('true', {
    image: linked,
    services: { idle: { image: linked, run: 'sleep 600', ready: 'test $(cat /out/file) = inside' } },
  });
  expect(readdirSync(outside)).toEqual([]);
  for (const { password } of Object.values(logins)) expect(plane.log).not.toContain(password);
});

test('logins that the plane cannot read are named', async () => {
  const folder = tempFolder('unreadable');
  const locked = join(folder, 'auth.json');
  writeFileSync(locked, '{}', { mode: 0 });
  // Root can read any file, so skopeo runs as another user.
  writeFileSync(join(folder, 'skopeo'), '#!/bin/sh\nexec unshare --map-user=1 /usr/bin/skopeo "$@"', { mode: 0o755 });
  const own = await ownPlane({
    env: { PATH: `${folder}:${cleanEnv().PATH}` },
    config: { images: { allow: [image], authFile: locked } },
  });
  expect((await own.run('true', { image })).reason).toContain(`cannot read the logins in ${locked}`);
});

test("the admin's list holds for a launch, a step, a service, a swarm and a repo's file", async () => {
  const other = `${registry.host}/other/ci`;
  await addRepo('strangers', { services: { db: { image: other } } });
  const launch = { harness: 'shell', prompt: 'true' };
  const swarm = { name: 's', repo: 'landed', count: 1, roles: [{ role: 'tester', harness: 'shell' }], prompt: 'true' };
  for (const [tool, args, field] of [
    ['run.create', { ...launch, image: other }, 'image'],
    ['run.create', { ...launch, services: { db: { image: other } } }, 'services.db.image'],
    ['pipeline.run', { agents: [{ ...launch, image: other }] }, 'agents[0].image'],
    ['swarm.start', { ...swarm, image: other }, 'image'],
    ['run.create', { ...launch, repo: 'strangers', ref: 'main' }, '.metaprompt/repo.yaml: services.db.image'],
  ])
    expect(await plane.request(tool, args, ALICE)).toMatchObject({
      status: 403,
      message: `${field}: ${other} is not an allowed image; an admin can add "${other}" to images.allow in the plane's config, and restart the plane`,
    });
});

test("MetaMorph's extra_packages are added to its image once, or must be there already", async () => {
  const { image: debian } = await registry.push('team/debian', { layers: [base, apt.layer] });
  const script = 'greet >greeting-$turn && save Greet && publish';
  const start = (docker, testing = {}) => new Project(plane, script, { docker, testing, agents: { harness: 'shell' } });
  const project = start({ image: debian, extra_packages: ['greeter'] }, { command: 'greet' });
  await project.start('--max-turns', '2');
  await project.until({ status: 'stopped' });
  const log = await plane.output(await project.runOf(1, 1));
  expect(project.files(), log).toEqual(expect.arrayContaining(['greeting-1', 'greeting-2']));
  expect(apt.requests.filter(({ url }) => url.endsWith('.deb'))).toHaveLength(1);

  const misspelt = await start({ image: debian, extra_packages: ['greeter', 'greter'] }).start('--max-turns', '1');
  await misspelt.until({ status: 'stopped' });
  expect((await plane.get(await misspelt.runOf(1, 1))).reason).toMatch(/finds no package greter; check docker/);

  const noApt = await start({ image, extra_packages: ['greeter'] }).start('--max-turns', '1');
  await noApt.until({ status: 'stopped' });
  expect((await plane.get(await noApt.runOf(1, 1))).reason).toMatch(/has no apt-get.*apt-get install -y greeter"/);

  const { code, stderr } = await start({ extra_packages: ['dpkg', 'greeter'] }).cli('start');
  expect([code, stderr]).toEqual([1, expect.stringContaining('run "sudo apt-get install -y greeter"')]);
  const onMachine = await start({ extra_packages: ['dpkg', 'libc6'] }).start('--max-turns', '1');
  await onMachine.until({ status: 'stopped' });
});

test("packages that the machine lacks are added to MetaMorph's stock image", async () => {
  await registry.push('hub/library/ubuntu:24.04', { layers: [base, apt.layer] });
  // Sends skopeo to the test's registry for Docker's images.
  const home = tempFolder('user');
  mkdirSync(join(home, '.config/containers'), { recursive: true });
  const mirrors = join(home, '.config/containers/registries.conf');
  writeFileSync(mirrors, `[[registry]]\nprefix = "docker.io"\nlocation = "${registry.host}/hub"\ninsecure = true\n`);
  const own = await ownPlane({
    env: { HOME: home },
    config: { images: { authFile }, sandbox: { allowHosts: [apt.host] }, harnesses: SWARM_HARNESSES },
  });
  const project = new Project(own, 'greet >greeting && save Greet && publish', {
    docker: { image: 'metamorph-agent:latest', extra_packages: ['greeter'] },
    testing: { command: 'greet' },
    agents: { harness: 'shell' },
  });
  await project.start('--max-turns', '1');
  await project.until({ status: 'stopped', image: 'ubuntu:24.04' });
  const log = await own.output(await project.runOf(1, 1));
  expect(project.files(), log).toContain('greeting');
  expect(log).toContain('adding build-essential');
});

test('a swarm whose image cannot run here does not start', async () => {
  const own = await ownPlane({ config: { sandbox: { enabled: false }, harnesses: SWARM_HARNESSES } });
  const { code, stderr } = await new Project(own, 'true', { docker: { image: 'node:22' } }).cli('start');
  expect([code, stderr]).toEqual([1, expect.stringContaining('images need the sandbox')]);
  expect(await own.call('swarm.list', {}, ADMIN)).toEqual([]);
});

test('a cached image outlasts its registry, is counted by doctor, and goes once it is idle and no run has it', async () => {
  await registry.close();
  const { id } = await plane.create('tool; sleep 600', { image });
  await plane.untilOutput(id, 'one\n');
  expect(await plane.output(id)).toContain('is taken to be unchanged');
  expect((await plane.cli(['doctor'])).stdout).toContain(`; ${cached('roots').length} cached`);

  const roots = join(plane.home, 'cache/images/roots');
  for (const name of cached('roots')) utimesSync(join(roots, name, 'image.json'), 0, 0);
  expect((await plane.cli(['gc'])).code).toBe(0);
  await expect.poll(() => cached('roots').map((name) => existsSync(join(roots, name, 'users', id)))).toEqual([true]);
  await plane.call('run.kill', { runId: id });
});
