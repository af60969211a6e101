// A run's own image, from a real registry.

import { afterAll, beforeAll, test } from 'vitest';
import { baseLayer, layerOf, startImageRegistry } from '../support/image-registry';
import { usePlane } from '../support/plane';
import { givePullSecret, PULL_SECRET, UNFIT } from './unfit-images';

const registry = await startImageRegistry();
afterAll(() => registry.close());
const base = baseLayer();
const { image } = await registry.push('team:1', {
  layers: [base, layerOf({ 'opt/team/bin/build': '#!/bin/sh\necho "built by $TEAM"\n' })],
  config: { Env: ['PATH=/opt/team/bin:/usr/bin', 'TEAM=shop'], Entrypoint: ['false'] },
});
const plane = usePlane({
  config: {
    images: { allow: [`${registry.host}/*`] },
    kubernetes: { pullSecrets: [PULL_SECRET], startErrorSeconds: 1 },
  },
});
beforeAll(() => givePullSecret(plane, registry.host));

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
