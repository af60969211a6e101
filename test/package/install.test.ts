// The package as a user gets it, outside the checkout.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { removeFolder } from '../../core/host/files';
import { cleanEnv, cli, start, TOP, tempFolder } from '../support/cli';
import { git } from '../support/git';
import { blocksOf } from '../support/manual';

// Run by npm or make, this process has settings that would point the install back at the checkout.
const userEnv = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(npm_(package|lifecycle|config_local)|NODE_ENV$)/.test(name)),
);
const npm = (cwd, ...args) =>
  execFileSync('npm', [...args, '--no-audit', '--no-fund'], { cwd, env: userEnv, encoding: 'utf8', stdio: 'pipe' });

test.each([
  [
    'npm pack',
    (folder) =>
      join(folder, npm(TOP, 'pack', '--ignore-scripts', '--pack-destination', folder).trim().split('\n').at(-1)),
  ],
  ['a git URL', () => `git+file://${TOP}`],
])('installed from %s, it runs a pipeline', async (_, source) => {
  const folder = tempFolder('metaprompt-package');
  writeFileSync(join(folder, 'package.json'), '{}');
  const env = cleanEnv({ HOME: folder, METAPROMPT_HOME: join(folder, 'home') });
  const mp = (...args) => start([join(folder, 'node_modules/.bin/mp'), ...args], { env }).done;
  onTestFinished(async () => {
    await mp('down').catch(() => {});
    await removeFolder(folder);
  });
  npm(folder, 'install', source(folder));

  expect(await mp('up', '--detach', '--dev-tokens', '--port', '0')).toMatchObject({ code: 0 });
  const { code, stdout } = await mp(
    'pipeline',
    join(folder, 'node_modules/metaprompt/examples/demo.yaml'),
    '--repo',
    'app',
  );
  expect({ code, stdout }).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('the tests pass with both fixes'),
  });
  expect((await mp('run', '--harness', 'shell', 'metaprompt call skill.list')).stdout).toContain('[{"name":"review"}]');
});

test("in a new clone, the README's first commands run the demo and install the command", async () => {
  const folder = tempFolder('metaprompt-readme');
  const [clone, demo] = ['clone', 'demo'].map((name) => join(folder, name));
  git(folder, ['clone', '-q', TOP, clone]);
  // "npm ci" would take a minute, and this checkout came by its packages through the same rule of the Makefile.
  mkdirSync(join(clone, 'node_modules'));
  for (const name of readdirSync(join(TOP, 'node_modules')).filter((entry) => !entry.startsWith('.')))
    symlinkSync(join(TOP, 'node_modules', name), join(clone, 'node_modules', name));
  writeFileSync(join(clone, 'node_modules/.installed'), '');
  const env = cleanEnv({ HOME: folder, DEMO_FOLDER: demo, PATH: process.env.PATH, npm_config_offline: 'true' });
  async function shell(script) {
    const { code, stdout, stderr } = await start(['bash', '--norc', '-euc', script], { env, cwd: clone }).done;
    expect(code, stderr).toBe(0);
    return stdout;
  }
  onTestFinished(async () => {
    await cli(['down', '--home', join(demo, 'home')], { env });
    await removeFolder(folder);
  });

  const said = await shell(blocksOf('README.md', 'sh')[0].text.replace(/^make test.*/m, ''));
  expect(said).toMatch(
    /the tests pass with both fixes.*\+\+\+ b\/src\/plural.js.*\+\+\+ b\/src\/slug.js.*Temporal UI: http/s,
  );
  const list = '~/.local/bin/metaprompt ls --home "$DEMO_FOLDER/home"';
  expect(await shell(list)).toMatch(/^run_\w+ +succeeded +pipeline/m);
  await shell(`make demo-down; ! ${list}`);
});
