import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { labelValue } from '../../activities/executors/kubernetes/names';
import { podTemplateFor } from '../../activities/executors/kubernetes/pod-template';
import { judgeEnd, judgeJob, judgeStart, liveliest } from '../../activities/executors/kubernetes/verdict';
import { configSchema } from '../../core/config';
import { harnessesOf } from '../../core/harnesses/harnesses';
import { podBoot } from '../../runner/pod-boot';

const settings = configSchema.parse({}).kubernetes;
const NOW = Date.parse('2030-01-01T00:00:00Z');

function pod({
  age = 10,
  attempt = 1,
  claimName = 'mp-pvc-run-1',
  metadata = {},
  state = {},
  proxy,
  conditions = {},
  ...status
} = {}) {
  return {
    metadata: {
      name: 'p',
      creationTimestamp: new Date(NOW - age * 1000).toISOString(),
      labels: { 'metaprompt/run': 'run_1', 'metaprompt/attempt': String(attempt) },
      ...metadata,
    },
    spec: { nodeName: 'n', containers: [{}], volumes: [{ name: 'work', persistentVolumeClaim: { claimName } }] },
    status: {
      containerStatuses: [{ name: 'harness', state }, ...(proxy ? [{ name: 'model-proxy', state: proxy }] : [])],
      conditions: Object.entries(conditions).map(([type, rest]) => ({ type, ...rest })),
      ...status,
    },
  };
}
const running = { running: {} };
const deleted = { deletionTimestamp: 'now', deletionGracePeriodSeconds: 30 };

test.each([
  ['pull QPS exceeded', settings.startSeconds],
  ['toomanyrequests: You have reached your pull rate limit', settings.startSeconds],
  ['manifest unknown', settings.startErrorSeconds],
])('a pull that fails with "%s" gets %d s', (message, afterSeconds) => {
  const pulling = pod({ state: { waiting: { reason: 'ErrImagePull', message } } });
  expect(judgeStart(pulling, undefined, settings, NOW)).toMatchObject({ afterSeconds });
});

test('any text makes a valid label value, and two texts make two', () => {
  const text = fc.oneof(fc.string({ unit: 'binary' }), fc.string({ minLength: 60, maxLength: 70 }));
  fc.assert(
    fc.property(text, text, (one, two) => {
      expect(labelValue(one)).toMatch(/^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/);
      expect(labelValue(one) === labelValue(two)).toBe(one === two);
    }),
  );
  expect(labelValue('run_0a1b')).toBe('run_0a1b');
});

describe('a pod that ends', () => {
  test.each([
    [
      'evicted by its kubelet',
      { phase: 'Failed', reason: 'Evicted', message: 'The node was low on resource: memory.' },
      'lost',
      /Evicted: The node was low/,
    ],
    ['refused by its kubelet', { phase: 'Failed', reason: 'OutOfcpu' }, 'lost', /OutOfcpu/],
    [
      'with no node program in its image',
      { state: { terminated: { exitCode: 128, reason: 'StartError', message: 'exec: "node": not found' } } },
      'fatal',
      /StartError: exec/,
    ],
    [
      'beside a sidecar that goes on',
      { phase: 'Running', state: { terminated: { exitCode: 1, reason: 'Error' } } },
      'lost',
      /code 1/,
    ],
  ])('%s', (_, status, kind, reason) => {
    expect(judgeEnd(pod(status), true, false)).toEqual({ outcome: { kind, reason: expect.stringMatching(reason) } });
  });

  test('whose node was deleted loses its volume', () => {
    const collected = pod({
      phase: 'Failed',
      conditions: { DisruptionTarget: { status: 'True', reason: 'DeletionByPodGC' } },
    });
    expect(judgeEnd(collected, true, false)).toMatchObject({ outcome: { kind: 'lost' }, lostVolume: 'mp-pvc-run-1' });
  });

  test('by preemption keeps its volume, and its runner gets to report', () => {
    const conditions = {
      DisruptionTarget: { status: 'True', reason: 'PreemptionByScheduler' },
      Ready: { status: 'False' },
      ContainersReady: { status: 'False' },
    };
    expect(judgeEnd(pod({ metadata: deleted, state: running, conditions }), true, false)).toEqual({
      notice: 'pod p was ended: PreemptionByScheduler',
    });
  });

  test('is not the one that counts while its twin runs', () => {
    const pods = [
      pod({ phase: 'Succeeded' }),
      pod({ metadata: deleted, state: running }),
      pod({ state: running }),
      pod(),
    ];
    expect(liveliest(pods)).toBe(pods[2]);
  });
});

describe('a pod that does not start', () => {
  const unschedulable = (message) => ({ PodScheduled: { status: 'False', reason: 'Unschedulable', message } });
  const judge = (status, warning) => judgeStart(pod(status), warning, settings, NOW);

  test('fails at once with an image name that can never work', () => {
    expect(judge({ state: { waiting: { reason: 'InvalidImageName' } } })).toEqual({
      outcome: { kind: 'fatal', reason: 'pod p cannot start: InvalidImageName' },
    });
  });

  test('is given time for a slow pull, but not for ever', () => {
    const state = { waiting: { reason: 'ContainerCreating' } };
    expect(judge({ state, age: settings.startSeconds - 1 }).outcome).toBeUndefined();
    expect(judge({ state, age: settings.startSeconds }).outcome.kind).toBe('fatal');
  });

  test('is tried again if it runs but never reaches the gateway', () => {
    expect(judge({ state: running, age: settings.startSeconds }).outcome).toMatchObject({
      kind: 'lost',
      reason: expect.stringContaining('planeUrl'),
    });
  });

  test('gives up an old volume that no node can reach, but not a new one', () => {
    const stuck = {
      age: settings.scheduleSeconds,
      conditions: unschedulable("1 node(s) didn't match PersistentVolume's node affinity"),
    };
    expect(judge({ ...stuck, attempt: 2 })).toMatchObject({ outcome: { kind: 'lost' }, lostVolume: 'mp-pvc-run-1' });
    expect(judge({ ...stuck, attempt: 2, claimName: 'mp-pvc-run-1-a2' })).toEqual({
      outcome: { kind: 'fatal', reason: expect.any(String) },
    });
  });

  test('waits without limit for quota, and for no other refusal', () => {
    const job = { metadata: { name: 'j', creationTimestamp: new Date(0) } };
    const refused = (message) => judgeJob(job, { reason: 'FailedCreate', message }, settings, NOW);
    expect(refused('pods "j-x" is forbidden: exceeded quota: q')).toEqual({
      queued: true,
      notice: expect.stringContaining('exceeded quota'),
    });
    expect(refused('admission webhook denied the request').outcome.kind).toBe('fatal');
  });
});

describe("a pod's model proxy", () => {
  const ended = (exitCode, reason, message) => ({ terminated: { exitCode, reason, message } });

  test.each([
    [ended(1, 'Error', "Error: Cannot find module 'model-proxy.cjs'"), 'fatal', /Cannot find module.*image again/],
    [ended(128, 'StartError', 'exec: "node": not found'), 'fatal', /model proxy of pod p .*StartError/],
    [ended(137, 'OOMKilled'), 'fatal', /OOMKilled; raise kubernetes.proxyResources/],
    [ended(137, 'Error'), 'lost', /code 137/],
  ])(
    'that ends as %j ends an attempt that has not begun, and leaves any other to its runner',
    (proxy, kind, reason) => {
      const words = expect.stringMatching(reason);
      expect(judgeEnd(pod({ state: running, proxy }), false, false)).toEqual({ outcome: { kind, reason: words } });
      expect(judgeEnd(pod({ state: running, proxy }), true, false)).toEqual({ notice: words });
    },
  );

  test("is not blamed for its runner's end, and gets time for its last report", () => {
    const state = ended(137, 'OOMKilled');
    const outcome = { kind: 'failed', reason: expect.stringMatching(/^OOMKilled: pod p/) };
    expect(judgeEnd(pod({ state: running, proxy: ended(0, 'Completed') }), true, false)).toBeUndefined();
    expect(judgeEnd(pod({ state, proxy: running }), true, false)).toEqual({ outcome, afterSeconds: 10 });
    expect(judgeEnd(pod({ state, proxy: running }), true, true)).toEqual({ outcome });
    expect(judgeEnd(pod({ state, proxy: ended(0, 'Completed') }), true, false)).toEqual({ outcome });
  });
});

describe("a pod's containers", () => {
  const config = configSchema.parse({
    harnesses: [
      { name: 'codex' },
      { name: 'claude-code' },
      { name: 'shell' },
      { name: 'mine', command: ['x'], image: 'ours' },
      { name: 'keyed', command: ['x'], credentials: ['KEY'], endpoints: ['URL'] },
      { name: 'opencode', cloudIdentity: true },
    ],
    localAuth: {
      mounts: ['.codex', '.npm'].map((folder) => ({
        name: folder.slice(1),
        hostPath: `/home/me/${folder}`,
        mountPath: `/root/${folder}`,
        harnesses: ['codex'],
      })),
    },
  });
  function template(name, definition = {}) {
    const run = { id: 'run_1', harness: name, ancestors: [], definition: { assets: [], ...definition } };
    const harness = harnessesOf(config).find((facts) => facts.name === name);
    return podTemplateFor(config, { run, harness, attempt: 1, ledgerToken: harness.agent ? 'ledger' : undefined });
  }
  const mountsOf = ({ volumeMounts }) => volumeMounts.map(({ mountPath }) => mountPath);

  test("keep keys, logins and the ledger from the agent's", () => {
    const [runner, proxy] = template('codex').spec.containers;
    expect(runner.envFrom).toBeUndefined();
    expect(runner.env.flatMap(({ valueFrom }) => valueFrom?.secretKeyRef.key ?? [])).toEqual(['run-token']);
    expect(proxy.envFrom.map(({ secretRef }) => secretRef.name)).toEqual(['metaprompt-openai']);
    expect(mountsOf(runner)).toEqual(['/workspace', '/var/lib/metaprompt', '/tmp', '/root/.npm', '/run/model-proxy']);
    expect(mountsOf(proxy)).toEqual(['/var/lib/metaprompt/ledgers', '/run/model-proxy', '/root/.codex']);
  });

  test("have two users, or two groups where the proxy must read a login of the agent's user", () => {
    const proxyOf = (name) => template(name).spec.containers[1].securityContext;
    expect(template('codex').spec.securityContext).toMatchObject({ runAsUser: 1000, runAsGroup: 1000 });
    expect(proxyOf('claude-code')).toMatchObject({ runAsUser: 1001, runAsGroup: 1001 });
    expect(proxyOf('codex')).toMatchObject({ runAsUser: 1000, runAsGroup: 1001 });
  });

  test("never run the proxy from a run's own image", () => {
    const images = (...given) => template(...given).spec.containers.map(({ image }) => image);
    expect(images('codex')).toEqual(['metaprompt-codex:dev', 'metaprompt-codex:dev']);
    expect(images('codex', { image: 'theirs' })).toEqual(['theirs', 'metaprompt-codex:dev']);
    expect(images('keyed', { image: 'theirs' })).toEqual(['theirs', 'metaprompt-runner:dev']);
    expect(images('mine', { image: 'theirs' })).toEqual(['theirs', 'ours']);
    expect(images('shell', { image: 'theirs' })).toEqual(['theirs']);
  });

  test("give the agent's a cloud role only if its harness asks, or may have no other way to sign in", () => {
    const skipped = (name) => template(name).metadata.annotations['eks.amazonaws.com/skip-containers'];
    for (const name of ['claude-code', 'shell', 'keyed']) expect(skipped(name)).toBe('harness');
    for (const name of ['opencode', 'mine']) expect(skipped(name)).toBeUndefined();
    const { metadata } = template('opencode', { image: 'theirs', services: { db: { image: 'postgres' } } });
    expect(metadata.annotations['eks.amazonaws.com/skip-containers']).toBe('toolbox,image-check,service-db');
  });

  test("pull a run's own image anew if its tag is latest, and no other", () => {
    const pulled = (image, service) => {
      const { spec } = template('codex', { image, services: { db: { image: service } } });
      const all = [...spec.initContainers, ...spec.containers];
      return all.filter(({ imagePullPolicy }) => imagePullPolicy === 'Always').map(({ name }) => name);
    };
    expect(pulled('theirs', 'postgres:17')).toEqual(['image-check', 'harness']);
    expect(pulled(`theirs:latest@sha256:${'0'.repeat(64)}`, 'postgres:latest')).toEqual(['service-db']);
  });

  test('all ask for disk', () => {
    const { spec } = template('codex', { image: 'theirs', services: { db: { image: 'postgres' }, own: { run: 'x' } } });
    const asked = [...spec.initContainers, ...spec.containers].map(({ resources }) => resources.requests);
    expect(asked.map((requests) => requests['ephemeral-storage'])).toEqual(['4Gi', '4Gi', '1Gi', '4Gi', '64Mi']);
  });
});

test("in a pod, a harness's keys go to it alone, and the launch token to nobody", () => {
  const own = {
    RUN_ID: 'run_1',
    ATTEMPT: '2',
    PLANE_URL: 'http://plane',
    RUN_FOLDER: '/f',
    WORKSPACE: '/w',
    LOWERDIR: '/repos/app/current',
  };
  const env = Object.fromEntries(Object.entries(own).map(([name, value]) => [`METAPROMPT_${name}`, value]));
  const boot = podBoot({
    ...env,
    METAPROMPT_LAUNCH_TOKEN: 'launch',
    METAPROMPT_HARNESS_ENV: JSON.stringify({ KEY: "the plane's", URL: 'u' }),
    METAPROMPT_FOR_HARNESS_KEY: "the Secret's",
  });
  expect(boot).toMatchObject({ launchToken: 'launch', attempt: 2, objectCache: '/repos/app/.git/objects' });
  expect(boot.env).toEqual(env);
  expect(boot.harnessEnv).toEqual({ KEY: "the Secret's", URL: 'u' });
});
