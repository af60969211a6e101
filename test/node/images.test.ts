// The Dockerfile's images beside a team's own, under a real kubelet. The plane is a process outside the guest.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { givePullSecret, PULL_SECRET, UNFIT } from '../cluster/unfit-images';
import { startImageRegistry } from '../support/image-registry';
import { usePlane } from '../support/plane';
import { startScriptedModel } from '../support/scripted-model';
import { expose } from './expose';

const built = (target) => `localhost/metaprompt-${target}:test`;
const registry = await startImageRegistry();
afterAll(() => registry.close());
// The guest's containerd knows this port as one without TLS.
const host = await expose(registry.port, 5000);
const model = await startScriptedModel([{ tool: 'Bash', input: { command: 'build >built.txt' } }, { text: 'Built.' }], {
  host: process.env.HOST_IP,
});
afterAll(() => model.close());

const plane = usePlane({
  config: { images: { allow: ['*'] }, kubernetes: { pullSecrets: [PULL_SECRET], startErrorSeconds: 5 } },
});
beforeAll(() => givePullSecret(plane, host));

/** On the emulated processor, a pod can take longer to copy its tools than one `run.wait` lasts. */
async function runToEnd(prompt, args) {
  const { id } = await plane.create(prompt, args);
  await expect.poll(async () => (await plane.get(id)).endedAt, { timeout: 1_500_000, interval: 2000 }).toBeDefined();
  return plane.get(id);
}

test('an image with no git, bash or Node.js runs a step and its check, beside PostgreSQL from an image', async () => {
  const database = {
    image: built('postgres'),
    env: { POSTGRES_PASSWORD: 'unused' },
    ready: 'pg_isready --host 127.0.0.1',
    port: 5432,
    readySeconds: 600,
  };
  const run = await runToEnd(
    'build >built.txt && jj status && metaprompt --version && echo $(whoami) $(git diff --stat | wc -l)',
    {
      repo: 'app',
      image: built('team'),
      services: { database },
      check: ': </dev/tcp/127.0.0.1/5432',
    },
  );
  expect(run, run.reason).toMatchObject({
    status: 'succeeded',
    attempt: 1,
    summary: expect.stringMatching(/^metaprompt \d/),
  });
  expect(await plane.patch(run.id)).toContain('+built by shop');
});

test.for(Object.keys(UNFIT))('the image %s is pulled with a login, and refused with its reason', async (name) => {
  const [content, reason] = UNFIT[name];
  await registry.push(`${name}:1`, content());
  const run = await runToEnd(':', { image: `${host}/${name}:1`, storage: 'tmpfs' });
  expect(run).toMatchObject({ status: 'failed', attempt: 1, reason: expect.stringMatching(reason) });
});

test('an image that is built on ours keeps its additions', async () => {
  const run = await runToEnd('claude=$(command -v claude); echo $(hello) $claude', { image: built('derived') });
  expect(run, run.reason).toMatchObject({ status: 'succeeded', summary: 'Hello, world! /opt/cli/bin/claude' });
});

test("Claude Code is brought into a team's image, and uses its tools", async () => {
  const stringData = { ANTHROPIC_API_KEY: 'dummy-key-0123456789', ANTHROPIC_BASE_URL: model.url };
  await plane.namespace.create({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'metaprompt-anthropic' },
    stringData,
  });
  const run = await runToEnd('Build it.', { harness: 'claude-code', repo: 'app', image: built('team') });
  expect(run, run.reason).toMatchObject({ status: 'succeeded', summary: 'Built.' });
  expect(await plane.patch(run.id)).toContain('+built by shop');
});
