// Each target's program, in the image that the Dockerfile has built.
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { TOP } from '../support/cli';

const read = (path) => readFileSync(join(TOP, path), 'utf8');
const imageOf = (target) => `localhost/metaprompt-${target}:test`;
const buildah = async (...args) =>
  (await promisify(execFile)(join(TOP, 'test/images/rig/buildah.sh'), args)).stdout.trim();

/** Resolves to a function that runs a script as the image's user, with an empty environment and a new home. */
async function open(target) {
  const container = await buildah('from', '--pull-never', imageOf(target));
  onTestFinished(() => buildah('rm', container));
  const clean = 'exec env -i PATH="$PATH" HOME="$(mktemp -d)" METAPROMPT_CACHE="$METAPROMPT_CACHE" sh -ec "$0"';
  return (script) => buildah('run', '--network', 'host', container, '--', 'sh', '-c', clean, script);
}

const pinned = (name) => new RegExp(`^ARG ${name}_VERSION=(.*)`, 'm').exec(read('Dockerfile'))[1];
const CLIS = {
  'claude-code': ['claude', pinned('CLAUDE_CODE')],
  codex: ['codex', pinned('CODEX')],
  opencode: ['opencode', pinned('OPENCODE')],
  gemini: ['gemini', pinned('GEMINI')],
  cursor: ['cursor-agent', pinned('CURSOR')],
};

test("the plane's image loads the plane, and is under 500 MB beyond its base", async () => {
  const run = await open('plane');
  expect(await run('id -u; metaprompt --version')).toBe(`1000\n${JSON.parse(read('package.json')).version}`);
  await run(
    `cd /opt/metaprompt; node -e 'import("./dist/plane.mjs"); require("@temporalio/worker").Runtime.instance()'`,
  );
  const bytesOf = async (target) => {
    const { Manifest } = JSON.parse(await buildah('inspect', '--type', 'image', imageOf(target)));
    return JSON.parse(Manifest).layers.reduce((sum, { size }) => sum + size, 0);
  };
  const megabytes = ((await bytesOf('plane')) - (await bytesOf('node'))) / 1e6;
  console.log(`the plane's image is ${Math.round(megabytes)} MB beyond its base`);
  expect(megabytes).toBeGreaterThan(50);
  expect(megabytes).toBeLessThan(500);
});

test.for(['runner', 'agentcore'])(
  '%s starts the runner, and has the git and jj of the local executor',
  async (target) => {
    const run = await open(target);
    await expect(run('node /opt/metaprompt/dist/runner.cjs')).rejects.toThrow('this program is started by the plane');
    const versions = await run('jj --version; /opt/toolbox/first/git --version');
    for (const name of ['jujutsu', 'git'])
      expect(versions).toContain(new RegExp(`'${name}=(.*?)'`).exec(read('plane/tools.ts'))[1]);
  },
);

test.for([...Object.keys(CLIS), 'session'])('%s runs its CLIs, also from the copy that a pod makes', async (target) => {
  const run = await open(target);
  for (const [program, version] of target === 'session' ? Object.values(CLIS) : [CLIS[target]])
    expect(await run(`/opt/cli/bin/${program} --version`)).toContain(version);
  if (target === 'session') return;
  const [program, version] = CLIS[target];
  // A wrapper names the copy's place in a pod.
  const fromCopy = `sh /opt/toolbox/copy.sh "$HOME"; cli=$HOME/first/${program}
    [ -h "$cli" ] || sed -i "s|/opt/toolbox|$HOME|g" "$cli"; "$cli" --version`;
  expect(await run(fromCopy)).toContain(version);
});

test('agents has the programs for a sandbox and an image without a download', async () => {
  const run = await open('agents');
  expect(await run('"$(metaprompt install-tools)/bin/bwrap" --version')).toMatch(/^bubblewrap /);
  expect(await run('id -u; skopeo --version; umoci --version')).toMatch(/^1000\nskopeo .*\numoci /);
});
