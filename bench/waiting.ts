import { expect } from 'vitest';
import { ADMIN } from '../test/support/plane';

export async function untilSucceeded(plane, runId) {
  let run;
  do run = await plane.call('run.wait', { runId, timeoutSeconds: 120 }, ADMIN);
  while (!run.endedAt);
  expect(run.status, run.reason).toBe('succeeded');
}
