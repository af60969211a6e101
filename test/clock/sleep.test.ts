// A laptop's sleep, played by stopping the plane and a runner while the clock goes on.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { ownPlane } from '../support/plane';
import { fileGate, openFileGate, runnerOf } from '../support/processes';

const DEADLINE_SECONDS = 20;

test('sleep is not time at work, for the runner, for its workflow or for a later attempt', async () => {
  const plane = await ownPlane();
  const prompt = `echo attempt $METAPROMPT_ATTEMPT; ${fileGate}; [ $METAPROMPT_ATTEMPT = 2 ]`;
  const { id } = await plane.create(prompt, { activeDeadlineSeconds: DEADLINE_SECONDS, retries: 1 });
  await plane.untilOutput(id, 'attempt 1');
  const handle = (await plane.temporal()).workflow.getHandle(id);
  const afterTimer = async () => {
    const { events } = await handle.fetchHistory();
    const firedAt = events.findIndex((event) => event.timerFiredEventAttributes);
    return firedAt < 0 ? [] : events.slice(firedAt);
  };
  await expect.poll(async () => JSON.stringify(await handle.fetchHistory())).toContain('timerStarted');

  const pids = [plane.pid, runnerOf(plane, id).pid];
  for (const pid of pids) process.kill(pid, 'SIGSTOP');
  try {
    // The sleep seems an hour longer to Postgres.
    await plane.sql(
      `update attempts set claimed_at = claimed_at - interval '1 hour', seen_at = seen_at - interval '1 hour'`,
    );
    await sleep((DEADLINE_SECONDS + 1) * 1000);
    await expect.poll(afterTimer).not.toEqual([]);
  } finally {
    for (const pid of pids) process.kill(pid, 'SIGCONT');
  }
  await expect.poll(async () => (await afterTimer()).some((event) => event.markerRecordedEventAttributes)).toBe(true);
  openFileGate(plane, id);
  expect(await plane.wait(id)).toMatchObject({ status: 'succeeded', attempt: 2 });
});
