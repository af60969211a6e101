import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { TOP } from '../support/cli';
import { usePlane } from '../support/plane';
import { nameOf, program } from './kube';
import { untilOutput } from './scripts';

const plane = usePlane({
  config: {
    kubernetes: { sweepSeconds: 1 },
    repos: [{ name: 'writable', url: 'builtin:app', writers: ['user:alice'] }],
  },
});

describe.concurrent('on a cluster', () => {
  test('the smoke test passes', async () => {
    const env = {
      METAPROMPT_NAMESPACE: plane.namespace.name,
      METAPROMPT_SMOKE_URL: plane.url,
      METAPROMPT_REPO: 'writable',
    };
    const output = await program(join(TOP, 'scripts/cluster-smoke.sh'), [], '', env);
    expect(output).toContain('The cluster works.');
    expect(output).not.toContain('skipped');
  });

  test('a takeover opens its terminal in a new Job, on the same files', async ({ expect }) => {
    const { id: runId } = await plane.create(
      'if [ -e kept ]; then cat kept; else echo mine >kept; echo go; sleep 600; fi',
    );
    await untilOutput(plane, runId, 'go\n');
    await plane.call('run.takeover', { runId });
    await untilOutput(plane, runId, 'the terminal of attempt 2 is open');
    const job = (await plane.call('session.attach', { runId })).argv.find((word) => word.startsWith('job/'));
    expect(await plane.namespace.kubectl('get', job, '-o', 'jsonpath={.status.active}')).toBe('1');

    await plane.call('run.takeover', { runId, release: true });
    expect(await plane.wait(runId)).toMatchObject({ status: 'succeeded', attempt: 3, summary: 'mine' });
  });

  test('a session whose Pod is deleted comes back on its volume', async ({ expect }) => {
    const { namespace } = plane;
    const { runId, podName } = await plane.call('session.create', { repo: 'app' });
    await untilOutput(plane, runId, 'the session is open');
    await plane.call('run.instruct', { runId, prompt: 'echo typed >typed.txt' });
    await expect.poll(async () => (await plane.call('jj.status', { runId })).stdout).toContain('typed.txt');

    await namespace.kubectl('delete', 'pod', podName, '--force');
    await expect.poll(async () => (await plane.output(runId)).match(/the session is open/g)).toHaveLength(2);
    const attach = await plane.call('session.attach', { runId });
    expect(await namespace.names('jobs,pods,pvc', `metaprompt/run=${runId}`)).toEqual([
      nameOf(runId, 'mp-pvc'),
      attach.podName,
    ]);
    expect((await namespace.harnessJobOf(runId)).spec).toMatchObject({ mode: 'session', attempt: 2 });

    await plane.call('session.delete', { runId });
    expect(await plane.patch(runId)).toContain('+typed');
    await expect.poll(() => namespace.names('pods,pvc,secrets', `metaprompt/run=${runId}`)).toEqual([]);
  });
});
