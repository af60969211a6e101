// Real processes are killed, on a plane with embedded services of its own.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { isAlive } from '../../core/host/processes';
import { gate, nextPort, ownPlane, SHOW_TOKEN, spawnLine, usePlane, WAIT_FOR_IDS } from '../support/plane';
import { fileGate, openFileGate, processesOf, runnerOf } from '../support/processes';
import { servicesOf } from '../support/services';

const plane = usePlane({ embedded: true, config: { limits: { maxAttempts: 2, stopGraceSeconds: 8 } } });
const numbers = (from, to) => Array.from({ length: to - from + 1 }, (_, index) => `${from + index}\n`).join('');

test('after SIGKILL of the plane the graph finishes, with no step run twice and no line lost or doubled', async () => {
  const agents = [
    { id: 'ends', prompt: `echo once >> ends; seq 1 500; ${fileGate}; seq 501 1000` },
    {
      id: 'chatty',
      prompt: `i=0; while [ ! -e /tmp/open ]; do i=$((i+1)); echo $i; sleep 0.01; done; echo once >> chatty`,
    },
    {
      id: 'parent',
      prompt: `echo begun; ${fileGate}; ${spawnLine([{ prompt: 'echo once >> child' }])}; ${WAIT_FOR_IDS}`,
    },
    { id: 'last', after: ['ends', 'chatty', 'parent'], prompt: 'echo $(cat ends chatty child)' },
  ];
  const { runId, runIds } = await plane.call('pipeline.run', { harness: 'shell', repo: 'app', agents });
  await Promise.all([
    plane.untilOutput(runIds.ends, '500\n'),
    plane.untilOutput(runIds.chatty, '9\n'),
    plane.untilOutput(runIds.parent, 'begun'),
  ]);
  const follower = plane.startCli(['logs', '-f', runIds.ends]);
  await expect.poll(() => follower.output.stdout).toContain('500\n');

  await plane.kill();
  openFileGate(plane, runIds.ends);
  openFileGate(plane, runIds.parent);
  await expect.poll(() => existsSync(join(plane.home, 'runs', runIds.ends, 'outcome.json'))).toBe(true);
  plane.port = nextPort();
  await plane.up();
  openFileGate(plane, runIds.chatty);

  expect((await plane.wait(runId)).status).toBe('succeeded');
  const steps = await plane.getAll(runIds);
  expect(Object.values(steps).map(({ attempt }) => attempt)).toEqual([1, 1, 1, 1]);
  expect(steps.last.summary).toBe('once once once');
  expect(steps.parent.children).toHaveLength(1);
  expect(await plane.output(runIds.ends)).toBe(numbers(1, 1000));
  expect(await plane.output(runIds.chatty)).toBe(numbers(1, Number(steps.chatty.summary)));
  expect(await follower.done).toMatchObject({ code: 0, stdout: numbers(1, 1000) });
});

test('a killed runner is retried on its files, and the old attempt can change nothing', async () => {
  const { id, partyId } = await plane.create(
    `echo $METAPROMPT_ATTEMPT >> seen; setsid sleep 600 & ${SHOW_TOKEN}; echo attempt $METAPROMPT_ATTEMPT; ${gate('go')}; echo $(cat seen)`,
  );
  const oldToken = await plane.tokenOf(id);
  const oldProcesses = processesOf(id);
  process.kill(runnerOf(plane, id).pid, 'SIGKILL');
  await plane.untilOutput(id, 'attempt 2\n');
  expect(processesOf(id).filter((pid) => oldProcesses.includes(pid))).toEqual([]);
  expect((await plane.request('self.exit', { status: 'failed' }, oldToken)).status).toBe(401);
  await plane.open(partyId, 'go');
  expect(await plane.wait(id)).toMatchObject({ status: 'succeeded', attempt: 2, summary: '1 2' });
  expect(await plane.output(id, 'system')).toBe('attempt 1 ended: the runner died (SIGKILL)\n');
});

test('word of an earlier attempt, when it comes late, does not end the one at work', async () => {
  const script = `[ $METAPROMPT_ATTEMPT = 2 ] || exit 1; echo begun; ${fileGate}`;
  const { id } = await plane.create(script, { retries: 1 });
  const workflow = (await plane.temporal()).workflow.getHandle(id);
  const waitingFor = async () => (await workflow.query('status')).waitingFor;
  await plane.untilOutput(id, 'begun');
  await expect.poll(waitingFor).toBe('attempt 2 to end');

  // A frozen worker is handed the first signal, and then the other two in one workflow task.
  process.kill(plane.pid, 'SIGSTOP');
  try {
    await workflow.signal('wake');
    await expect.poll(async () => (await workflow.describe()).raw.pendingWorkflowTask?.startedTime).toBeTruthy();
    for (const attempt of [2, 1]) await workflow.signal('attemptStarted', { attempt, status: 'running' });
  } finally {
    process.kill(plane.pid, 'SIGCONT');
  }
  await expect.poll(async () => (await workflow.describe()).raw.pendingWorkflowTask).toBeFalsy();
  expect(await waitingFor()).toBe('attempt 2 to end');
  openFileGate(plane, id);
  expect(await plane.wait(id)).toMatchObject({ status: 'succeeded', attempt: 2 });
});

test('the locks that git held when its runner was killed do not stop the next attempt', async () => {
  const { id } = await plane.create(
    `git commit -q --allow-empty -m try || exit; [ $METAPROMPT_ATTEMPT = 1 ] || exit 0
     touch .git/index.lock .git/$(git symbolic-ref HEAD).lock; echo locked; sleep 600`,
  );
  await plane.untilOutput(id, 'locked');
  process.kill(runnerOf(plane, id).pid, 'SIGKILL');
  expect(await plane.wait(id)).toMatchObject({ status: 'succeeded', attempt: 2 });
});

test('a runner that keeps dying fails its run at maxAttempts, and its files are still saved', async () => {
  const { id } = await plane.create('echo $METAPROMPT_ATTEMPT >> seen; echo begun $METAPROMPT_ATTEMPT; sleep 600');
  for (const attempt of [1, 2]) {
    await plane.untilOutput(id, `begun ${attempt}`);
    process.kill(runnerOf(plane, id).pid, 'SIGKILL');
  }
  expect(await plane.wait(id)).toMatchObject({
    status: 'failed',
    reason: 'max attempts',
    attempt: 2,
    pvcDeleted: true,
  });
  expect(await plane.patch(id)).toContain('+1\n+2\n');
});

test.each([
  { deaths: 2, isSaved: true },
  { deaths: 5, isSaved: false },
])('when $deaths runners die while they save the work, it is saved: $isSaved', async ({ deaths, isSaved }) => {
  // Uploads are told to try again, so that no runner is done before it is killed.
  await plane.sql(`create function away() returns trigger language plpgsql as $$ begin raise sqlstate '57P03'; end $$;
    create trigger away before insert on snapshots execute function away()`);
  const { id } = await plane.create('echo $METAPROMPT_ATTEMPT >> seen; echo begun $METAPROMPT_ATTEMPT; sleep 600');
  const attempts = () => plane.sql('select claimed_at from attempts where run_id = $1 order by attempt', [id]);
  try {
    for (let attempt = 1; attempt <= 2 + deaths; attempt++) {
      if (attempt <= 2) await plane.untilOutput(id, `begun ${attempt}`);
      else await expect.poll(async () => (await attempts())[attempt - 1]?.claimed_at).toBeTruthy();
      process.kill(runnerOf(plane, id).pid, 'SIGKILL');
    }
    if (!isSaved) await plane.wait(id);
  } finally {
    await plane.sql('drop function away cascade');
  }
  const { status, reason, pvcDeleted } = await plane.wait(id);
  expect([status, reason, !!pvcDeleted]).toEqual(['failed', 'max attempts', isSaved]);
  expect(await attempts()).toHaveLength(2 + deaths + (isSaved ? 1 : 0));
  expect((await plane.patch(id)).includes('+1\n+2\n')).toBe(isSaved);
});

test('killing a run whose runner hangs ends it by force, and its files are still saved', async () => {
  const { id } = await plane.create('echo half > work; echo begun; sleep 600');
  await plane.untilOutput(id, 'begun');
  const runner = runnerOf(plane, id);
  process.kill(runner.pid, 'SIGSTOP');
  await plane.call('run.kill', { runId: id });
  expect((await plane.wait(id)).status).toBe('cancelled');
  expect(await plane.patch(id)).toContain('+half');
  expect(isAlive(runner)).toBe(false);
});

test('down stops everything; after up a step starts again on its files, and one that had ended does not', async () => {
  const again = await plane.create(
    'echo $METAPROMPT_ATTEMPT >> seen; echo begun $METAPROMPT_ATTEMPT; [ $METAPROMPT_ATTEMPT = 3 ] || sleep 600; echo $(cat seen)',
  );
  const ended = await plane.create(`echo once >> ran; echo begun; ${fileGate}; echo $(cat ran)`);
  await Promise.all([plane.untilOutput(again.id, 'begun 1'), plane.untilOutput(ended.id, 'begun')]);
  await plane.kill('SIGTERM');
  openFileGate(plane, ended.id);
  await expect.poll(() => existsSync(join(plane.home, 'runs', ended.id, 'outcome.json'))).toBe(true);

  const { postgres, temporal } = servicesOf(plane.home);
  const stopped = [postgres, temporal, runnerOf(plane, again.id), runnerOf(plane, ended.id)];
  await plane.down();
  expect(stopped.filter(isAlive)).toEqual([]);
  expect(processesOf(again.id)).toEqual([]);
  await plane.up();
  expect(await plane.wait(ended.id)).toMatchObject({ status: 'succeeded', summary: 'once' });
  expect(await plane.output(ended.id, 'stdout')).toBe('begun\nonce\n');

  // A third attempt under a limit of two: those that `down` ended do not count.
  await plane.untilOutput(again.id, 'begun 2');
  await plane.down();
  await plane.up();
  expect(await plane.wait(again.id)).toMatchObject({ status: 'succeeded', summary: '1 2 3' });
});

test('the plane brings back an embedded service that is killed, and runs go on', async () => {
  const agents = [
    { id: 'first', prompt: `seq 1 100; ${fileGate}; seq 101 200` },
    { id: 'second', after: ['first'], prompt: 'true' },
  ];
  const { runId, runIds } = await plane.call('pipeline.run', { harness: 'shell', agents });
  await plane.untilOutput(runIds.first, '100\n');
  const { postgres, temporal } = servicesOf(plane.home);
  for (const { pid } of [postgres, temporal]) process.kill(pid, 'SIGKILL');
  openFileGate(plane, runIds.first);
  expect(JSON.parse((await plane.cli(['call', 'run.wait', JSON.stringify({ runId })])).stdout).status).toBe(
    'succeeded',
  );
  expect(await plane.output(runIds.first)).toBe(numbers(1, 200));
});

test('a runner left alone stops its harness, and a silent one is replaced', async () => {
  const own = await ownPlane({ config: { limits: { runnerAloneSeconds: 2, runnerSilenceSeconds: 6 } } });
  const { id } = await own.create(
    'echo $METAPROMPT_ATTEMPT >> seen; echo begun $METAPROMPT_ATTEMPT; [ $METAPROMPT_ATTEMPT = 3 ] || sleep 600; echo $(cat seen)',
  );
  await own.untilOutput(id, 'begun 1');
  await own.kill();
  await expect.poll(() => isAlive(runnerOf(own, id))).toBe(false);
  expect(processesOf(id)).toEqual([]);

  own.config.limits.runnerAloneSeconds = 600;
  await own.up();
  await own.untilOutput(id, 'begun 2');
  // Longer than the silence that is allowed: a runner with nothing to say is not silent.
  await sleep(8000);
  expect((await own.get(id)).attempt).toBe(2);
  process.kill(runnerOf(own, id).pid, 'SIGSTOP');
  expect(await own.wait(id)).toMatchObject({ status: 'succeeded', summary: '1 2 3' });
  expect(await own.output(id, 'system')).toMatch(/the plane was away for 2 s\n.*silent for 6 s\n/);
});
