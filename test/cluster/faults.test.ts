import { describe, expect, test } from 'vitest';
import { gate, usePlane } from '../support/plane';
import { nameOf } from './kube';
import { runTwinOf, startWaiting, untilOutput } from './scripts';
import { core } from './stand-in/client.mjs';
import { KILL_AS } from './stand-in/pod.mjs';

const plane = usePlane({
  config: {
    kubernetes: { startErrorSeconds: 2, scheduleSeconds: 10, resources: { limits: { memory: '256Mi' } } },
    harnesses: [
      { name: 'shell' },
      { name: 'stub', nodeSelector: { pool: 'none' } },
      { name: 'claude-code', image: 'registry.example/missing:1' },
    ],
    assets: [{ name: 'missing', volume: 'secret:missing', mountPath: '/assets/missing' }],
  },
});

describe.concurrent('a pod that cannot start', () => {
  test.for([
    ['no node', { harness: 'stub' }, /Unschedulable: .*didn't match Pod's node affinity\/selector/],
    ['an image that cannot be pulled', { harness: 'claude-code' }, /ErrImagePull: .*registry.example\/missing:1/],
    ['a missing Secret', { assets: ['missing'] }, /FailedMount: .*secret "missing" not found/],
  ])("for %s fails its run with Kubernetes' reason, and is removed", async ([, args, reason], { expect }) => {
    const { id } = await plane.create('hello', args);
    expect(await plane.wait(id)).toMatchObject({ status: 'failed', attempt: 1, reason: expect.stringMatching(reason) });
    // Once while it waited, and once at the end.
    expect((await plane.lines(id)).filter(({ chunk }) => reason.test(chunk)).length).toBeGreaterThanOrEqual(2);
    await expect.poll(() => plane.namespace.names('jobs,pods,secrets,pvc', `metaprompt/run=${id}`)).toEqual([]);
  });
});

describe.concurrent('a running pod', () => {
  const evict = (name) =>
    core.createNamespacedPodEviction({ namespace: plane.namespace.name, name, body: { metadata: { name } } });
  const kubectl = (...args) => plane.namespace.kubectl(...args);

  // A runner can report its SIGTERM before a worker has seen what Kubernetes did.
  test.for([
    ['deleted', ({ pod }) => kubectl('delete', 'pod', pod), /pod \S+ was deleted|SIGTERM/],
    ['deleted by force', ({ pod }) => kubectl('delete', 'pod', pod, '--force'), /pod \S+ was deleted|SIGTERM/],
    ['deleted with its Job', ({ id }) => kubectl('delete', 'job', nameOf(id)), /pod \S+ was deleted|SIGTERM/],
    ['evicted', ({ pod }) => evict(pod), /EvictionByEvictionAPI|SIGTERM/],
    ['killed', ({ pod }) => kubectl('annotate', 'pod', pod, `${KILL_AS}=Error`), /ended with code 137/],
  ])('that is %s is tried again on the same volume', async ([, disrupt, reason]) => {
    const started = await startWaiting(plane);
    await disrupt(started);
    expect(await plane.wait(started.id)).toMatchObject({
      status: 'succeeded',
      attempt: 2,
      summary: 'work: work, home: note',
    });
    expect(await plane.output(started.id, 'system')).toMatch(reason);
  });

  test('on tmpfs that is evicted saves its work first', async () => {
    const { id, pod } = await startWaiting(plane, { storage: 'tmpfs' });
    await evict(pod);
    expect(await plane.wait(id)).toMatchObject({ status: 'succeeded', attempt: 2, summary: 'work: work, home: none' });
  });

  test('that is OOMKilled fails its run, which keeps its work', async () => {
    const { id, pod } = await startWaiting(plane);
    await kubectl('annotate', 'pod', pod, `${KILL_AS}=OOMKilled`);
    expect(await plane.wait(id)).toMatchObject({
      status: 'failed',
      attempt: 1,
      reason: expect.stringMatching(/^OOMKilled: .* at 256Mi; raise/),
    });
    expect(await plane.patch(id)).toContain('+work');
  });

  test('that is OOMKilled on tmpfs says that its work is lost', async () => {
    const { id, pod } = await startWaiting(plane, { storage: 'tmpfs' });
    await kubectl('annotate', 'pod', pod, `${KILL_AS}=OOMKilled`);
    expect(await plane.wait(id)).toMatchObject({ status: 'failed', reason: expect.stringMatching(/^OOMKilled/) });
    expect(await plane.output(id, 'system')).toContain('no volume holds it');
  });

  test('is not disturbed by a second pod for its attempt, which does no work', async ({ expect }) => {
    const run = await plane.create(`echo once | tee -a count.txt; ${gate('end')}; wc -l <count.txt`);
    await untilOutput(plane, run.id, 'once');
    await runTwinOf(plane, run.id);
    await plane.open(run.partyId, 'end');
    expect(await plane.wait(run.id)).toMatchObject({ status: 'succeeded', attempt: 1, summary: '1' });
  });
});
