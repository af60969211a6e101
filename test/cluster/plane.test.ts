import { writeFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { Api, loadKubeConfig } from '../../activities/executors/kubernetes/api';
import { createAttempt } from '../../activities/executors/kubernetes/launch';
import { Watched } from '../../activities/executors/kubernetes/watched';
import { configSchema } from '../../core/config';
import { choosePort } from '../../plane/ports';
import { cleanEnv, tempFolder } from '../support/cli';
import { gate, outsideServices, ownPlane, TestPlane } from '../support/plane';
import { CHART, Namespace, NO_PLANE, nameOf, render } from './kube';

/** One more process of the same installation. */
async function replicaOf(plane, role) {
  const replica = Object.assign(new TestPlane(), {
    config: plane.config,
    args: ['--role', role],
    port: await choosePort(),
  });
  replica.env = { ...plane.env, METAPROMPT_HOME: replica.home };
  onTestFinished(() => replica.stop());
  return replica.up();
}

test('a graph survives the SIGKILL of every gateway and worker, with one Job a step, and leaves only its finished Jobs', async () => {
  const plane = await ownPlane({ args: ['--role', 'gateway'], config: { kubernetes: { sweepSeconds: 1 } } });
  const { namespace } = plane;
  const all = [plane, ...(await Promise.all(['gateway', 'worker', 'worker'].map((role) => replicaOf(plane, role))))];
  const { runId, partyId, runIds } = await plane.call('pipeline.run', {
    harness: 'shell',
    repo: 'app',
    agents: [
      { id: 'first', prompt: 'echo first >first.txt' },
      // One ends while the plane is away, and the other spans its absence.
      {
        id: 'left',
        after: ['first'],
        prompt: 'echo left | tee -a left.txt; until [ -e /tmp/end ]; do sleep 0.1; done',
      },
      { id: 'right', after: ['first'], prompt: `echo right | tee -a right.txt; ${gate('end')}` },
      { id: 'last', after: ['left', 'right'], prompt: 'echo $(cat first.txt left.txt right.txt)' },
    ],
  });
  await Promise.all([plane.untilOutput(runIds.left, 'left'), plane.untilOutput(runIds.right, 'right')]);

  await Promise.all(all.map((process) => process.kill('SIGKILL')));
  const [{ metadata }] = await namespace.podsOf(runIds.left);
  const tmp = `${process.env.CLUSTER_FOLDER}/pods/${metadata.uid}/mount-0`;
  writeFileSync(`${tmp}/end`, '');
  await Promise.all(all.map((process) => process.up()));
  await plane.open(partyId, 'end');

  expect((await plane.wait(runId)).status).toBe('succeeded');
  const steps = await plane.getAll(runIds);
  expect(steps.last.summary).toBe('first left right');
  expect(Object.values(steps).map(({ attempt }) => attempt)).toEqual([1, 1, 1, 1]);
  await expect.poll(() => namespace.names('pods,secrets,pvc', 'metaprompt/run')).toEqual([]);
  const jobs = await namespace.get('jobs');
  expect(jobs.map((job) => job.metadata.name).sort()).toEqual(
    Object.values(runIds)
      .map((id) => nameOf(id))
      .sort(),
  );
  expect(jobs.map((job) => job.status.succeeded)).toEqual([1, 1, 1, 1]);
  expect((await namespace.get('hj')).map(({ status }) => status.phase)).toEqual(Array(4).fill('Succeeded'));
});

test("both roles start with the chart's own config, users and variables", async () => {
  const namespace = await Namespace.create();
  await namespace.install(NO_PLANE);
  const { DATABASE_URL, TEMPORAL_ADDRESS, ...temporalKey } = await outsideServices();
  const values = {
    namespace: namespace.name,
    memory: { enabled: false, url: DATABASE_URL },
    temporal: { enabled: false, address: TEMPORAL_ADDRESS },
  };
  const objects = await render(values, '-f', `${CHART}/values-k3s.yaml`);
  const dataOf = (name) => objects.find(({ data, metadata }) => data && metadata.name === name)?.data;
  const folder = tempFolder('etc');
  writeFileSync(`${folder}/config.json`, dataOf('metaprompt-config')['config.json']);
  writeFileSync(`${folder}/static-users.json`, atob(dataOf('metaprompt-tokens')['static-users.json']));
  const fromSecret = ({ name, key, optional }) => (optional && !dataOf(name)?.[key] ? '' : atob(dataOf(name)[key]));
  // Outside a pod, a kubeconfig takes the place of the mounted token.
  const outside = { KUBECONFIG: await namespace.writeKubeconfig(), METAPROMPT_KUBE_CONTEXT: 'plane', HOME: folder };

  const [gateway] = await Promise.all(
    objects
      .filter(({ kind, metadata }) => kind === 'Deployment' && metadata.name !== 'metaprompt-egress')
      .map(({ spec }) => {
        const [{ name: role, env }] = spec.template.spec.containers;
        const given = env.map(({ name, value, valueFrom }) => [
          name,
          value?.replace('/etc/metaprompt', folder) ?? fromSecret(valueFrom.secretKeyRef),
        ]);
        return replicaOf(
          { config: {}, env: cleanEnv({ ...Object.fromEntries(given), ...outside, ...temporalKey }) },
          role,
        );
      }),
  );
  const run = await gateway.create(':', { repo: 'app' }, atob(dataOf('metaprompt-tokens')['admin-token']));
  await expect.poll(() => namespace.names('jobs')).toEqual([nameOf(run.id)]);
  expect((await gateway.call('run.kill', { runId: run.id }, 'local-dev-token')).status).toBe('cancelled');
});

/** Launches a run that no database knows, with the rights of the chart's ServiceAccount. */
async function launchStray(namespace, id, planeId = 'gone') {
  const kubeConfig = loadKubeConfig(undefined, false);
  kubeConfig.loadFromFile(await namespace.writeKubeconfig());
  const api = new Api(kubeConfig, namespace.name, 10_000, planeId);
  const config = configSchema.parse({ planeUrl: 'http://127.0.0.1:1', kubernetes: { nodeSelector: { pool: 'none' } } });
  const definition = { storage: 'pvc', assets: [], skills: [], mcpServers: [] };
  const run = {
    id,
    kind: 'job',
    owner: 'alice',
    harness: 'shell',
    rootRunId: id,
    partyId: 'party',
    ancestors: [],
    definition,
  };
  await createAttempt(api, config, { run, harness: { name: 'shell' }, attempt: 1, launchToken: 'token' }, {});
  return api;
}

test("the sweep removes what no run owns, and leaves another plane's alone", async () => {
  const plane = await ownPlane({ config: { kubernetes: { sweepSeconds: 1 } } });
  const { namespace } = plane;
  const own = await plane.run(':', { storage: 'tmpfs' });
  const planeId = (await namespace.harnessJobOf(own.id)).metadata.labels['metaprompt/plane'];
  await plane.kill();
  await launchStray(namespace, 'run_foreign');
  await launchStray(namespace, 'run_unknown', planeId);
  await launchStray(namespace, 'run_orphaned', planeId);
  await namespace.kubectl('delete', 'hj', nameOf('run_orphaned'), '--cascade=orphan');
  const left = (selector) => namespace.names('hj,jobs,pods,secrets,pvc', selector);
  await expect.poll(() => left('metaprompt/run in (run_unknown,run_orphaned)')).toHaveLength(9);

  await plane.up();
  await expect.poll(() => left('metaprompt/run in (run_unknown,run_orphaned)')).toEqual([]);
  expect(await left('metaprompt/run=run_foreign')).toHaveLength(5);
});

test("the plane's Role holds exactly the verbs that the code uses", async () => {
  const namespace = await Namespace.create();
  await namespace.install(NO_PLANE);
  const api = await launchStray(namespace, 'run_any');
  const helpers = ['constructor', 'ours', 'signed', 'isForeign', 'allOf', 'toCreate', 'harnessJobAt'];
  for (const name of Object.getOwnPropertyNames(Api.prototype).filter((other) => !helpers.includes(other))) {
    // The API server logs a call whatever it thinks of the arguments.
    if (typeof api[name] === 'function')
      await api[name](/^create|deletePod/.test(name) ? { metadata: { name: 'x' } } : 'x', 0).catch(() => {});
    else {
      const watched = new Watched(api, api[name], console, () => {});
      await watched.start();
      onTestFinished(() => watched.stop());
    }
  }
  const [role] = await namespace.get('roles');
  const granted = role.rules.flatMap(({ resources, verbs }) =>
    resources.flatMap((resource) => verbs.map((verb) => `${verb} ${resource}`)),
  );
  await expect.poll(() => [...new Set(namespace.calls())].sort()).toEqual(granted.sort());
});

test('idle runs cost no API calls, and share three watches', async () => {
  const plane = await ownPlane({ config: { kubernetes: { apiSeconds: 2, sweepSeconds: 1 } } });
  const { namespace } = plane;
  await Promise.all([1, 2, 3].map(() => plane.create('sleep:600', { harness: 'stub', storage: 'tmpfs' })));
  await expect
    .poll(async () => (await namespace.get('hj')).map(({ status }) => status?.phase))
    .toEqual(Array(3).fill('Running'));
  const settled = namespace.calls().length;
  const since = (isWatch) =>
    namespace
      .calls()
      .slice(settled)
      .filter((call) => call.startsWith('watch') === isWatch);
  await expect.poll(() => since(true).length).toBeGreaterThanOrEqual(6);
  expect(new Set(since(true))).toEqual(new Set(['watch harnessjobs', 'watch jobs', 'watch pods']));
  // Each thirtieth sweep looks for stray Secrets and volumes.
  expect(since(false).filter((call) => !/^list (secrets|persistentvolumeclaims)/.test(call))).toEqual([]);
});

test.for([
  [
    'a namespace without the chart',
    { METAPROMPT_NAMESPACE: 'default' },
    /cannot use namespace .*default.*is forbidden.*install the Helm chart/,
  ],
  [
    'an unknown context',
    { METAPROMPT_KUBE_CONTEXT: 'plain' },
    /unknown kubeconfig context .*plain.*did you mean .*plane/,
  ],
  ['no kubeconfig', { KUBECONFIG: '' }, /found no kubeconfig; set KUBECONFIG/],
])('a plane with %s does not start, and says what to do', async ([, env, message]) => {
  const plane = await ownPlane({ start: false });
  Object.assign(plane.env, { HOME: plane.home, ...env });
  await expect(plane.up()).rejects.toThrow(message);
});
