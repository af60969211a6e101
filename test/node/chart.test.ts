// The whole chart on a real node: the Dockerfile's images, and stand-ins for those of PostgreSQL and Temporal.
import { join } from 'node:path';
import { beforeAll, expect, onTestFailed, test } from 'vitest';
import { CHART, Namespace, nameOf, program } from '../cluster/kube';
import { TOP } from '../support/cli';
import { TestPlane } from '../support/plane';

const plane = new TestPlane();
let namespace;
let install;

const planePods = () => namespace.get('pods', 'app.kubernetes.io/component in (gateway, worker)');

beforeAll(async () => {
  const [postgres, temporal] = ['postgres', 'temporal'].map((name) => `localhost/metaprompt-${name}:test`);
  const values = {
    image: { registry: 'localhost', tag: 'test' },
    // As much of the emulated processor as leaves room for their successors in an upgrade.
    mcp: { resources: { requests: { cpu: '250m' } } },
    worker: { resources: { requests: { cpu: '250m', memory: '256Mi' } } },
    limits: { runnerAloneSeconds: 1800 },
    memory: { postgres: { image: postgres } },
    temporal: { image: temporal, toolsImage: temporal, namespace: 'shop', ui: { enabled: false } },
  };
  namespace = await Namespace.create('restricted');
  install = (more) =>
    namespace.install({ ...values, ...more }, '-f', `${CHART}/values-k3s.yaml`, '--wait', '--timeout', '20m');
  await install();
  const [service] = await namespace.get('services', 'app.kubernetes.io/component=gateway');
  Object.assign(plane, { host: service.spec.clusterIP, port: 3333 });
  return () => program('helm', ['uninstall', 'metaprompt', '-n', namespace.name]);
});

test('the smoke test passes', async () => {
  const output = await program(join(TOP, 'scripts/cluster-smoke.sh'), [], '', {
    METAPROMPT_NAMESPACE: namespace.name,
    METAPROMPT_SMOKE_SECONDS: '600',
    METAPROMPT_SESSION_HARNESS: '',
  });
  expect(output).toContain('The cluster works.');
});

test("the notes' first run works, with the generated token", async () => {
  const token = atob(
    await namespace.kubectl('get', 'secret', 'metaprompt-tokens', '-o', 'jsonpath={.data.admin-token}'),
  );
  const env = { METAPROMPT_URL: plane.url, METAPROMPT_TOKEN: token };
  const { code, stdout, stderr } = await plane.cli(
    ['run', 'echo hello from $(hostname)', '--harness', 'shell', '--no-repo'],
    {
      env,
    },
  );
  expect(code, stderr).toBe(0);
  expect(stdout).toContain('hello from mp-run-');
});

test('a graph survives the SIGKILL of the gateway and the worker, and then an upgrade', {
  timeout: 3600_000,
}, async () => {
  onTestFailed(async () => {
    for (const { metadata } of await planePods())
      console.log(await namespace.kubectl('logs', metadata.name, '--previous', '--tail', '20').catch(String));
  });
  const { runId, runIds } = await plane.call('pipeline.run', {
    harness: 'shell',
    repo: 'app',
    agents: [
      { id: 'first', prompt: 'echo first | tee -a first.txt; until [ -e /tmp/end ]; do sleep 2; done' },
      { id: 'last', after: ['first'], prompt: 'echo $(cat first.txt)' },
    ],
  });
  await plane.untilOutput(runIds.first, 'first');

  // In turn, since two starts at once can starve each other of the emulated processor until both time out.
  for (const { metadata } of await planePods()) {
    const state = async () =>
      (await planePods()).find((pod) => pod.metadata.name === metadata.name).status.containerStatuses[0];
    const before = await state();
    const kill = 'kill -KILL $(grep -la dist/cli.mj[s] /proc/[0-9]*/cmdline | cut -d/ -f3)';
    // The exec session dies with the container, so its own exit code says nothing.
    await namespace.kubectl('exec', metadata.name, '--', 'sh', '-c', kill).catch(() => {});
    await expect.poll(state).toMatchObject({ ready: true, restartCount: before.restartCount + 1 });
  }

  const old = (await planePods()).map(({ metadata }) => metadata.name);
  await install({ limits: { runnerAloneSeconds: 1801 } });
  await expect
    .poll(async () => (await planePods()).map(({ metadata }) => old.includes(metadata.name)))
    .toEqual([false, false]);
  await namespace.kubectl('exec', `job/${nameOf(runIds.first)}`, '--', 'touch', '/tmp/end');
  await plane.untilStatus(runId, 'succeeded');
  expect((await plane.get(runIds.last)).summary).toBe('first');
  expect(await namespace.names('jobs', `metaprompt/root=${runId}`)).toEqual(
    Object.values(runIds)
      .map((id) => nameOf(id))
      .sort(),
  );
  await expect.poll(() => namespace.names('secrets,pvc', 'metaprompt/run')).toEqual([]);
});
