import { expect, test } from 'vitest';
import { whyNoImages } from '../../activities/executors/local/images';
import { configSchema } from '../../core/config';
import { whyNotAllowed } from '../../core/images/allowed';
import { image } from '../../core/runs/launch';
import { refuseUnlessImagesAllowed } from '../../services/runs/launch/images';

const DIGEST = `sha256:${'a'.repeat(64)}`;

test.each([
  [
    undefined,
    ['node:22', `index.docker.io/library/go@${DIGEST}`, 'mcr.microsoft.com/devcontainers/go:1'],
    ['someone/node', 'example.com/library/node', 'localhost/node'],
  ],
  [['*'], ['example.com:5000/a/b:c'], []],
  [[], [], ['node']],
  [['node'], ['node:22', 'docker.io/library/node'], ['nodejs', 'node/other']],
  [['node:22*'], ['node:22-slim'], ['node', 'node:20', `node:22@${DIGEST}`]],
  [[`node:22@${DIGEST}`], [`node@${DIGEST}`], ['node:22']],
  [
    ['example.com/team/*'],
    ['EXAMPLE.com/team/a/b:1'],
    ['example.com/teams/a', 'exampleXcom/team/a', 'example.com:81/team/a'],
  ],
  [['*.example.com/*'], ['eu.example.com/a'], ['other.org/a.example.com/b', 'eu.example.com.org/a']],
])('the list %j', (allow, allowed, refused) => {
  expect([...allowed, ...refused].filter((name) => !whyNotAllowed(name, allow))).toEqual(allowed);
});

test("a name cannot climb out of a pattern's folder, or be an option", () => {
  const names = ['example.com/team/../other', 'example.com//a', '-x', 'oci:/etc', 'a@sha256:12', 'Upper'];
  expect(names.filter((name) => image.safeParse(name).success)).toEqual([]);
});

test('with no list, only an admin in person names any image, and a run passes on its own', () => {
  const asked = { image: 'example.com/ci' };
  const launch =
    (caller, images = {}) =>
    () =>
      refuseUnlessImagesAllowed({ caller, config: configSchema.parse({ images }) }, asked, [], (path) => path);
  expect(launch({ admin: true })).not.toThrow();
  expect(launch({ run: { definition: asked } })).not.toThrow();
  for (const refused of [
    launch({}),
    launch({ admin: true, run: { definition: {} } }),
    launch({ admin: true }, { allow: [] }),
  ])
    expect(refused).toThrow('is not an allowed image');
});

test('a machine that cannot run images says why', () => {
  const config = configSchema.parse({});
  expect(whyNoImages(config, '', 'darwin')).toMatch(/macOS cannot run one; take the image out/);
  expect(whyNoImages(configSchema.parse({ sandbox: { enabled: false } }), '', 'linux')).toMatch(/need the sandbox/);
  expect(whyNoImages(config, '', 'linux')).toMatch(/need skopeo and umoci.*apt-get install/);
});
