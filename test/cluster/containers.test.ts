// No Docker engine runs in the tests. These go as far as the tools do without one.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { configSchema } from '../../core/config';
import { imageOf } from '../../core/config/kubernetes';
import { BUILT_IN_HARNESSES } from '../../core/harnesses/harnesses';
import { TOP } from '../support/cli';
import { program } from './kube';

const read = (path) => readFileSync(join(TOP, path), 'utf8');
const compose = (env) =>
  program(
    'docker-compose',
    ['-f', join(TOP, 'docker-compose.yml'), '--env-file', '/dev/null', 'config', '--format', 'json'],
    '',
    env,
  );

/** Each stage of the Dockerfile, with the user that it ends as. */
function stages() {
  const users = new Map();
  for (const text of read('Dockerfile')
    .split(/^FROM /m)
    .slice(1)) {
    const [, parent, name] = /^(\S+) AS (\S+)/.exec(text);
    for (const [, source] of text.matchAll(/--from=(\S+)/g)) expect([...users.keys()]).toContain(source);
    users.set(name, [...text.matchAll(/^USER (\S+)/gm)].at(-1)?.[1] ?? users.get(parent));
  }
  return users;
}

test('the plane and every harness have a target in the Dockerfile that does not run as root', () => {
  const { kubernetes } = configSchema.parse({});
  const targets = BUILT_IN_HARNESSES.map((harness) => /^metaprompt-(.*):/.exec(imageOf(kubernetes, harness))[1]);
  for (const target of ['plane', 'agents', ...targets]) expect(stages().get(target), target).toBe('1000:1000');
});

test('compose has no password of its own, and says how to make one', async () => {
  await expect(compose({ POSTGRES_PASSWORD: '' })).rejects.toThrow(/POSTGRES_PASSWORD.*openssl rand/);
});

test('compose publishes on loopback alone, checks what lasts, and names files and images that exist elsewhere', async () => {
  const { services } = JSON.parse(await compose({ POSTGRES_PASSWORD: 'chosen' }));
  const all = Object.values(services);
  expect(all.flatMap(({ ports = [] }) => ports.map(({ host_ip }) => host_ip))).toEqual(['127.0.0.1', '127.0.0.1']);
  expect(Object.keys(services).filter((name) => !services[name].healthcheck)).toEqual([
    'temporal-namespace',
    'temporal-schema',
  ]);
  expect(Object.keys(services.agents.depends_on)).not.toContain('plane');
  for (const { type, source } of all.flatMap(({ volumes = [] }) => volumes))
    if (type === 'bind') expect(existsSync(source), source).toBe(true);
  for (const { image, build } of all)
    expect(image ? read('helm/values.yaml') : [...stages().keys()]).toContain(image ?? build.target);
  expect(configSchema.parse(parse(read('docker/config.yaml'))).repos).toHaveLength(1);
});

test('the release workflow passes actionlint, and publishes every image', async () => {
  const file = '.github/workflows/release.yaml';
  expect(await program('actionlint', [join(TOP, file)])).toBe('');
  const targets = [...stages()].flatMap(([name, user]) => (user ? name : []));
  expect(parse(read(file)).jobs.images.strategy.matrix.target.toSorted()).toEqual(targets.toSorted());
});

test('shellcheck finds nothing in the scripts', async () => {
  const scripts = [
    'scripts/k3s-up.sh',
    'scripts/cluster-smoke.sh',
    'helm/files/*.sh',
    'docker/toolbox/*.sh',
    'test/images/rig/stand-ins/*.sh',
    'test/*/rig/*.sh',
    'test/node/rig/guest/init',
  ];
  expect(await program('sh', ['-c', `cd "$0" && shellcheck -x ${scripts.join(' ')}`, TOP])).toBe('');
});
