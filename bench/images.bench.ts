// A step in an image that is cached, against the same step with the machine's tools.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { tempFolder } from '../test/support/cli';
import { baseLayer, dockerConfig, LOGIN, layerOf, startImageRegistry } from '../test/support/image-registry';
import { usePlane } from '../test/support/plane';
import { inTurns, report, timed } from './report';

const [STEPS, ROUNDS] = [5, 7];

const registry = await startImageRegistry();
afterAll(registry.close);
const authFile = join(tempFolder('logins'), 'auth.json');
writeFileSync(authFile, dockerConfig({ [registry.host]: LOGIN }));
const plane = usePlane({ config: { images: { allow: [`${registry.host}/*`], authFile } } });

test('a step in a cached image', async () => {
  // Each folder at the top of an image is a mount, so this one has as many as Debian's.
  const folders = Object.fromEntries(['boot', 'home', 'media', 'mnt', 'opt', 'srv'].map((name) => [name, {}]));
  const { image } = await registry.push('team/ci', { layers: [baseLayer(), layerOf(folders)] });
  const agents = Array.from({ length: STEPS }, (_, index) => ({
    id: `s${index}`,
    after: index ? [`s${index - 1}`] : [],
    prompt: `echo ${index} >file${index}`,
  }));
  const chain = (args) => () =>
    timed(async () => expect((await plane.pipeline(agents, { repo: 'app', ...args })).root.status).toBe('succeeded'));
  const tasks = [chain({ image }), chain({})];
  await inTurns(1, tasks);
  const [value, baseline] = (await inTurns(ROUNDS, tasks)).map((ms) => ms / STEPS);
  report('A step in a cached image', { value, baseline, unit: 'ms', atMost: 1.3 });
});
