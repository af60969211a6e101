// A run's own image, from a real registry.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { tempFolder } from '../support/cli';
import { applied, git, makeRepo } from '../support/git';
import { makeBare } from '../support/git-servers';
import { baseLayer, dockerConfig, LOGIN, layerOf, startImageRegistry } from '../support/image-registry';
import { onTestFinished } from '../support/own-test';
import { startPlane, usePlane } from '../support/plane';
import { givePullSecret, PULL_SECRET, UNFIT } from './unfit-images';

const registry = await startImageRegistry();
afterAll(() => registry.close());
const base = baseLayer();
const { image } = await registry.push('team:1', {
  layers: [base, layerOf({ 'opt/team/bin/build': '#!/bin/sh\necho "built by $TEAM"\n' })],
  config: {
    Env: ['PATH=/opt/team/bin:/usr/bin', 'TEAM=shop', 'GOPATH=/go', 'GEM_HOME=/usr/local/bundle'],
    Entrypoint: ['false'],
  },
});
const repo = makeRepo({
  '.metaprompt/repo.yaml': `image: ${image}\nsetup: export BUILT=$(build)\ncheck: test "$(build)" = 'built by shop'\n`,
});
const shared = {
  images: { allow: [`${registry.host}/*`] },
  repos: [
    { name: 'shop', url: repo },
    { name: 'team', url: makeBare({ 'README.md': 'hello\n' }), writers: ['user:alice'] },
  ],
};
const plane = usePlane({ config: { ...shared, kubernetes: { pullSecrets: [PULL_SECRET], startErrorSeconds: 1 } } });
beforeAll(() => givePullSecret(plane, registry.host));

async function startLocalPlane() {
  const authFile = join(tempFolder(), 'logins.json');
  writeFileSync(authFile, dockerConfig({ [registry.host]: LOGIN }));
  vi.stubEnv('MP_TEST_EXECUTOR', 'local');
  const local = await startPlane({ config: { ...shared, images: { ...shared.images, authFile } } });
  vi.unstubAllEnvs();
  onTestFinished(() => local.stop());
  return local;
}

test('one pipeline with one repo.yaml gives the same tree on both executors', async () => {
  const steps = [
    { id: 'build', prompt: 'build >built.txt; echo "$BUILT" >setup.txt; git log --format=%s >log.txt' },
    { id: 'look', prompt: 'for name in curl perl; do command -v $name || echo "no $name"; done >lacks.txt' },
    { id: 'tools', prompt: `mkdir -p "\${GOPATH:-$HOME/go}/pkg" "$GEM_HOME/gems" && echo "$GEM_PATH" >gems.txt` },
    { id: 'join', after: ['build', 'look'], prompt: `jj --version >jj.txt; bash -c 'echo {1..3}' >bash.txt` },
  ];
  const treeOn = async (each) => {
    const { root } = await each.pipeline(steps, { repo: 'shop' });
    expect(root.status, root.reason).toBe('succeeded');
    const patch = await each.patch(root.id);
    for (const line of ['+built by shop', '+no curl', '+jj 0.', '+1 2 3', '+/usr/local/bundle:\n'])
      expect(patch).toContain(line);
    return git(applied(repo, patch), ['write-tree']);
  };
  const [inPods, onMachine] = await Promise.all([treeOn(plane), startLocalPlane().then(treeOn)]);
  expect(inPods).toBe(onMachine);
});

test.concurrent.for(Object.keys(UNFIT))('the image %s is refused with its reason', async (name, { expect }) => {
  const [content, reason] = UNFIT[name];
  const run = await plane.run(':', { image: (await registry.push(`${name}:1`, content())).image });
  expect(run).toMatchObject({ status: 'failed', attempt: 1, reason: expect.stringMatching(reason) });
});

test.concurrent.for([
  ['is ready', { run: 'echo "$WORD" >/tmp/up; sleep 600', ready: 'test "$(cat /tmp/up)" = \'$(HOME)\'' }, undefined],
  ['ends', { run: 'echo no licence; exit 3', ready: 'exit 1' }, 'service my-db ended with exit code 3: no licence'],
  [
    'is never ready',
    { run: 'sleep 600', ready: 'echo not yet; exit 1', readySeconds: 6 },
    'service my-db was not ready after readySeconds (6 s): not yet',
  ],
])('a run with a service from an image that %s', async ([, service, reason], { expect }) => {
  const run = await plane.run(':', { services: { 'my-db': { image, env: { WORD: '$(HOME)' }, ...service } } });
  expect([run.status, run.reason]).toEqual([reason ? 'failed' : 'succeeded', reason]);
});

test("a swarm's turn in an image that lacks one of its packages says how to install it", async () => {
  const { id: swarmId } = await plane.call('swarm.start', {
    ...{ name: 'packages', repo: 'team', count: 1, roles: [{ role: 'tester', harness: 'shell' }], prompt: ':' },
    ...{ image, packages: ['build', 'valgrind'], checks: [], maxTurns: 1 },
  });
  const reasons = async () => (await plane.call('run.list', { repo: 'team' })).map(({ reason }) => reason);
  await expect.poll(reasons).toContainEqual(expect.stringMatching(/^its image lacks valgrind;.*install -y valgrind"/));
  await expect.poll(() => plane.call('swarm.get', { swarmId })).toMatchObject({ status: 'stopped' });
});
