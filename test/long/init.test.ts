// What `init` says and leaves when things are amiss. test/repos has it on real toolchains.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { TOP, tempFolder } from '../support/cli';
import { git, makeRepo } from '../support/git';
import { usePlane } from '../support/plane';
import { startServer } from '../support/servers';

const FILE = '.metaprompt/repo.yaml';
const plane = usePlane();
const read = (folder, name = FILE) => readFileSync(join(folder, name), 'utf8');
const withoutPlane = () => ({ METAPROMPT_HOME: tempFolder('no-plane') });

test('it tries the working copy, says what to change, and touches neither that file nor git', async () => {
  const server = await startServer((_, response) => response.end());
  const cwd = makeRepo({ '.gitignore': '.env\n', [FILE]: 'check: "true"\n' });
  writeFileSync(join(cwd, '.env'), 'A=1\n');
  const text = `setup: export WORD=yes\ncheck: |\n  curl -s --noproxy '' ${server.url}\n  no-such-tool\n`;
  writeFileSync(join(cwd, FILE), text);
  const before = git(cwd, ['for-each-ref']);

  const { code, stderr } = await plane.cli(['init'], { cwd }).finally(server.close);
  expect(code, stderr).toBe(1);
  for (const words of [
    'Passed in a run: setup.',
    'no-such-tool is not installed',
    `allowHosts: ["${server.host}"]`,
    'copy: [".env"]',
  ])
    expect(stderr).toContain(words);
  expect(read(cwd)).toBe(text);
  expect([git(cwd, ['for-each-ref']), git(cwd, ['diff', '--cached'])]).toEqual([before, '']);
  expect(read(cwd, 'pipeline.yaml')).not.toMatch(/^(setup|check):/m);

  writeFileSync(join(cwd, FILE), 'setup: export WORD=yes\ncheck: test $WORD = yes\n');
  const again = await plane.cli(['init', '--json'], { cwd });
  expect(again.code, again.stderr).toBe(0);
  expect(JSON.parse(again.stdout).trial).toMatchObject({ status: 'succeeded', passed: ['setup', 'check'] });
});

test('with no plane it writes both files, and the schema that repo.yaml names is served', async () => {
  const cwd = makeRepo({ Makefile: 'test:\n', '.gitignore': '.env\n' });
  writeFileSync(join(cwd, '.env'), 'A=1\n');
  const env = withoutPlane();
  expect(await plane.cli(['init'], { cwd, env })).toMatchObject({
    code: 0,
    stdout: 'pipeline.yaml\n',
    stderr: expect.stringMatching(/was not tried: .*metaprompt up/),
  });
  expect(read(cwd)).toMatch(/^check: make test$[\s\S]*^# copy:/m);
  const [, url] = /^# yaml-language-server: \$schema=(\S+)/.exec(read(cwd));
  expect(await (await fetch(plane.url + new URL(url).pathname)).text()).toBe(read(TOP, 'schemas/repo.json'));
  expect(await plane.cli(['init'], { cwd, env })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('exists already'),
  });
});

test('a named file gets only the pipeline, and a faulty repo.yaml stops it before it writes', async () => {
  const cwd = makeRepo();
  expect((await plane.cli(['init', 'plan.yaml'], { cwd })).stdout).toBe('plan.yaml\n');
  expect(existsSync(join(cwd, FILE))).toBe(false);
  mkdirSync(join(cwd, '.metaprompt'));
  writeFileSync(join(cwd, FILE), 'setup: a\nchek: b\n');
  expect(await plane.cli(['init'], { cwd })).toMatchObject({ code: 1, stderr: expect.stringContaining(`${FILE}:2`) });
  expect(existsSync(join(cwd, 'pipeline.yaml'))).toBe(false);
});

test('doctor and init offer the lines for a private registry, without its token, until its host is allowed', async () => {
  const env = { ...withoutPlane(), HOME: tempFolder('user') };
  writeFileSync(join(env.HOME, '.npmrc'), 'registry=https://npm.test/\n//npm.test/:_authToken=the-own-token\n');
  const cwd = makeRepo({ 'package.json': '{}' });
  const doctor = (more) =>
    plane.cli(['doctor'], {
      cwd,
      env: { ...env, METAPROMPT_CONFIG: JSON.stringify({ harnesses: [{ name: 'shell' }], ...more }) },
    });
  for (const { stdout, stderr } of [await plane.cli(['init'], { cwd, env }), await doctor()]) {
    expect(stdout + stderr).toMatch(
      /allowHosts:\s+- npm\.test\s+secrets:\s+- name: NPM_TOKEN.*_authToken=\$\{NPM_TOKEN\}/s,
    );
    expect(stdout + stderr).not.toContain('the-own-token');
  }
  expect((await doctor({ sandbox: { allowHosts: ['npm.test'] } })).stdout).toMatch(/^ok +registries/m);
});

test('it takes the image, the variables and the set-up commands of a dev container, and says what it left', async () => {
  const text = `\ufeff// The team's container.\r
{
  "name": "app", "image": "example.com/team/ci:3", /* pinned */
  "features": { "ghcr.io/devcontainers/features/go:1": {} },
  "containerEnv": { "MODE": "a 'b' $c", "PORT": 80, "GONE": "x", "NODE_OPTIONS": "-r x", "TOKEN": "\${localEnv:TOKEN}" },
  "remoteEnv": { "GONE": null, "PATH": "\${containerEnv:PATH}:\${containerWorkspaceFolder}/$(bin)" },
  "onCreateCommand": ["echo", "one; two"],
  "postCreateCommand": { "system": "sudo apt-get install jq", "web": "cd / && echo three", "last": "echo $PWD" },
  "forwardPorts": [80], "customizations": {},
}`;
  const cwd = makeRepo({ '.devcontainer/devcontainer.json': text });
  const { code, stderr } = await plane.cli(['init'], { cwd, env: withoutPlane() });
  expect(code, stderr).toBe(0);
  const { setup, ...rest } = parse(read(cwd));
  expect(rest).toEqual({ image: 'example.com/team/ci:3', env: { MODE: "a 'b' $c", PORT: '80' } });
  const env = { PATH: '/bin', METAPROMPT_WORKSPACE: '/w' };
  expect(execFileSync('/bin/sh', ['-c', `${setup}\necho "$PATH"`], { cwd, env, encoding: 'utf8' })).toBe(
    `one; two\nthree\n${cwd}\n/bin:/w/$(bin)\n`,
  );
  expect(stderr.match(/(?<=^- )[^:]+/gm)).toEqual([
    ...['containerEnv.NODE_OPTIONS', 'containerEnv.TOKEN', 'postCreateCommand.system'],
    ...['features', 'forwardPorts, customizations'],
  ]);

  const mixed = makeRepo({
    'package.json': '{"scripts": {"test": "node --test"}}',
    'package-lock.json': '{}',
    '.devcontainer.json': JSON.stringify({
      workspaceFolder: '/app',
      containerEnv: { MODE: `\${localEnv:MODE:dev}`, LIB: '/app/lib:/apps:/opt/app' },
      postCreateCommand: 'pip install -r /workspaces/shop/needs.txt',
    }),
  });
  await plane.cli(['init'], { cwd: mixed, env: withoutPlane() });
  expect(parse(read(mixed))).toMatchObject({
    env: { MODE: 'dev' },
    setup: `export LIB="\${METAPROMPT_WORKSPACE}"'/lib:/apps:/opt/app'\nexport PATH="$HOME/.local/bin:$PATH"\npip install -r \${METAPROMPT_WORKSPACE}/needs.txt\nnpm ci`,
  });

  const broken = makeRepo({ '.devcontainer.json': '{\n"image": }', Makefile: 'test:\n' });
  expect((await plane.cli(['init'], { cwd: broken, env: withoutPlane() })).stderr).toContain('all of it: line 2');
  expect(parse(read(broken))).toEqual({ check: 'make test' });
});

const NPM = { 'package.json': '{}', 'package-lock.json': '{}' };
const PNPM = { 'package.json': '{}', 'pnpm-lock.yaml': '' };
const PIP = { 'requirements.txt': 'flask' };
const IN_HOME = 'export PATH="$HOME/.local/bin:$PATH"';
const ACTIVATE = '. .venv/bin/activate';

test.for([
  ['npm install && npm run build', NPM, [], []],
  ['yarn', NPM, [], []],
  ['corepack pnpm install --frozen-lockfile', PNPM, [], []],
  ['yarn --version', NPM, ['npm ci'], []],
  ['uv sync', { 'uv.lock': '' }, ['uv sync --frozen', ACTIVATE], []],
  [
    'npm install -g yarn',
    PNPM,
    ['export npm_config_prefix="$HOME/.local"', IN_HOME],
    ['corepack pnpm install --frozen-lockfile'],
  ],
  ['pip3 install --user -r requirements.txt', PIP, [IN_HOME], []],
  ['pip install pre-commit', PIP, [IN_HOME], ['python3 -m venv .venv', ACTIVATE, 'pip install -r requirements.txt']],
  ['pip install uv && uv sync', { 'uv.lock': '' }, [IN_HOME], ['uv sync --frozen', ACTIVATE]],
])(
  "with a dev container that runs %j, the project's packages end up installed",
  async ([command, files, before, after]) => {
    const container = JSON.stringify({ image: 'example.com/ci', postCreateCommand: command });
    const cwd = makeRepo({ ...files, '.devcontainer.json': container });
    await plane.cli(['init'], { cwd, env: withoutPlane() });
    expect(parse(read(cwd)).setup.trim().split('\n')).toEqual([...before, command, ...after]);
  },
);
