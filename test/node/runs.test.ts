// The real runner in real pods, under a real kubelet. The plane is a process outside the guest.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { afterAll, expect, test } from 'vitest';
import { giveSearcherItsKey, REAL_KEY, SEARCHER, searchersReport, startWaiting } from '../cluster/scripts';
import { core } from '../cluster/stand-in/client.mjs';
import { ownPlane, usePlane } from '../support/plane';
import { startScriptedModel } from '../support/scripted-model';

const emptyRegistry = createServer((_, response) => response.writeHead(404).end());
await once(emptyRegistry.listen(0, process.env.HOST_IP), 'listening');
afterAll(() => emptyRegistry.close());
const MISSING = `${process.env.HOST_IP}:${emptyRegistry.address().port}/missing:1`;

const model = await startScriptedModel([], { host: process.env.HOST_IP });
afterAll(() => model.close());
const IMAGE = 'localhost/metaprompt-runner:test';
const NOTHING_FOUND = {
  status: 200,
  key: [],
  ledgerToken: [],
  plain: expect.arrayContaining(['variables', 'memory']),
  seesLedger: false,
};

const plane = usePlane({
  config: {
    kubernetes: { startErrorSeconds: 5, resources: { limits: { memory: '300Mi' } } },
    harnesses: [{ name: 'shell' }, { name: 'stub', image: MISSING }, { ...SEARCHER, image: IMAGE }],
    assets: [{ name: 'missing', volume: 'secret:missing', mountPath: '/assets/missing' }],
  },
});

test('a diamond carries its work along the edges, in restricted pods', async () => {
  const confined = 'test "$(id -u)" = 1000 && ! touch /usr/x 2>/dev/null && test ! -e /var/run/secrets/kubernetes.io';
  const { root, steps } = await plane.pipeline(
    [
      { id: 'top', prompt: `${confined} && echo top >top.txt` },
      { id: 'left', after: ['top'], prompt: 'cp top.txt left.txt' },
      {
        id: 'right',
        after: ['top'],
        storage: 'tmpfs',
        prompt: 'grep -q " /workspace tmpfs " /proc/mounts && cp top.txt right.txt',
      },
      {
        id: 'bottom',
        after: ['left', 'right'],
        prompt: 'git status --short && jj status && echo $(cat left.txt right.txt)',
      },
    ],
    { repo: 'app' },
  );
  expect(Object.values(steps).map(({ status, attempt, reason }) => [status, attempt, reason])).toEqual(
    Array(4).fill(['succeeded', 1, undefined]),
  );
  expect(steps.bottom.summary).toBe('top top');
  expect((await plane.patch(root.id)).match(/^\+\+\+ .*/gm)).toEqual([
    '+++ b/left.txt',
    '+++ b/right.txt',
    '+++ b/top.txt',
  ]);
});

test("a missing image and a missing Secret fail their runs with the kubelet's reasons", async () => {
  const [image, secret] = await Promise.all([
    plane.run('exit:no', { harness: 'stub', storage: 'tmpfs' }),
    plane.run(':', { assets: ['missing'], storage: 'tmpfs' }),
  ]);
  expect(image).toMatchObject({
    status: 'failed',
    reason: expect.stringMatching(/(ErrImagePull|ImagePullBackOff): .*missing:1/),
  });
  expect(secret).toMatchObject({
    status: 'failed',
    reason: expect.stringMatching(/FailedMount: .*secret "missing" not found/),
  });
});

test('a step that takes too much memory is OOMKilled, and its work is kept', async () => {
  const run = await plane.run(
    `echo kept >kept.txt; node -e 'for (const all = []; ;) all.push(Buffer.alloc(1 << 24, 1))'`,
  );
  expect(run).toMatchObject({ status: 'failed', reason: expect.stringMatching(/^OOMKilled: .* at 300Mi/) });
  expect(await plane.patch(run.id)).toContain('+kept');
});

test('an evicted step goes on from its volume', async () => {
  const { id, pod: name } = await startWaiting(plane);
  await core.createNamespacedPodEviction({ namespace: plane.namespace.name, name, body: { metadata: { name } } });
  expect(await plane.wait(id)).toMatchObject({ status: 'succeeded', attempt: 2, summary: 'work: work, home: note' });
  expect(await plane.output(id, 'system')).toContain('EvictionByEvictionAPI');
  await expect.poll(() => plane.namespace.names('secrets,pvc', 'metaprompt/run')).toEqual([]);
});

test("an agent sees its proxy's process but cannot read the key, which its model gets", async () => {
  await giveSearcherItsKey(plane, model.url);
  const run = await plane.run('Search.', { harness: 'searcher' });
  expect(await searchersReport(plane, run.id)).toEqual({ ...NOTHING_FOUND, proxy: '1001:1001' });
  expect(model.requests.at(-1).headers['x-api-key']).toBe(REAL_KEY);
  expect(run).toMatchObject({ status: 'succeeded', attempt: 1, usage: { inputTokens: 100, outputTokens: 20 } });
});

test("a login on the node that only the agent's user may read is read by the proxy alone", async () => {
  const login = {
    name: 'claude',
    hostPath: '/volumes/64',
    mountPath: '/home/login/.claude',
    harnesses: ['claude-code'],
  };
  const harnesses = [{ name: 'claude-code', command: SEARCHER.command, secrets: SEARCHER.secrets, image: IMAGE }];
  const own = await ownPlane({ config: { harnesses, localAuth: { mounts: [login] } } });
  const text = JSON.stringify({ claudeAiOauth: { accessToken: `${REAL_KEY}-login` } });
  const script = `umask 077; echo '${text}' >/login/.credentials.json; chown -R 1000:1000 /login; chmod 700 /login`;
  const writer = {
    name: 'writer',
    image: IMAGE,
    command: ['sh', '-ec', script],
    securityContext: { runAsUser: 0 },
    volumeMounts: [{ name: 'login', mountPath: '/login' }],
  };
  const spec = {
    restartPolicy: 'Never',
    containers: [writer],
    volumes: [{ name: 'login', hostPath: { path: login.hostPath } }],
  };
  await own.namespace.create({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'writer' }, spec });
  await expect.poll(async () => (await own.namespace.get('pods'))[0].status.phase).toBe('Succeeded');
  await giveSearcherItsKey(own, model.url);

  const run = await own.run('Search.', { harness: 'claude-code', storage: 'tmpfs' });
  expect(await searchersReport(own, run.id)).toEqual({ ...NOTHING_FOUND, proxy: '1000:1001' });
  expect(model.requests.at(-1).headers.authorization).toBe(`Bearer ${REAL_KEY}-login`);
});
