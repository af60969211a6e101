import fc from 'fast-check';
import { expect, test } from 'vitest';
import { backOff } from '../../core/runs/back-off';
import { ATTEMPT_ENDS, nextStep } from '../../core/runs/run-state';
import { RETRY } from '../../workflows/support';

const SEEDED = { seed: 20_260_101, numRuns: 500 };
const policies = fc.record({ maxAttempts: fc.integer({ min: 1, max: 6 }), retries: fc.nat(6) });
const FREE = ['paused', 'stopped', 'throttled', 'waiting', 'switched', 'handed-back'];

/** Feeds attempts to a run until it finishes. */
function live(policy, kinds) {
  const ends = [];
  for (const kind of kinds) {
    if (nextStep(policy, ends).action === 'finish') break;
    ends.push({ attempt: ends.length + 1, kind, unsaved: false });
  }
  return { kinds: ends.map(({ kind }) => kind), ends, next: nextStep(policy, ends) };
}

test('a run keeps to its attempts and retries, succeeds only by succeeding, and a kill always ends it', () => {
  fc.assert(
    fc.property(policies, fc.array(fc.constantFrom(...ATTEMPT_ENDS), { maxLength: 30 }), (policy, offered) => {
      const { kinds, ends, next } = live(policy, offered);
      expect(kinds.filter((kind) => !FREE.includes(kind)).length).toBeLessThanOrEqual(policy.maxAttempts);
      expect(kinds.filter((kind) => kind === 'failed').length).toBeLessThanOrEqual(policy.retries + 1);
      expect(next.status === 'succeeded').toBe(kinds.includes('succeeded'));
      expect(kinds.slice(0, -1).filter((kind) => ['succeeded', 'fatal', 'deadline'].includes(kind))).toEqual([]);
      expect(nextStep(policy, ends, 'kill')).toMatchObject({ action: 'finish', status: 'cancelled' });
    }),
    SEEDED,
  );
});

test('pauses that the plane chose never end a run', () => {
  fc.assert(
    fc.property(policies, fc.array(fc.constantFrom(...FREE), { maxLength: 30 }), (policy, kinds) => {
      expect(live(policy, kinds).next).toEqual({ action: 'launch', delayMs: 0 });
    }),
    SEEDED,
  );
});

test("the back-off doubles up to 15 minutes, obeys the vendor's wish, and starts over after progress", () => {
  const throttled = (workedMs = 1000, retryAfterMs = undefined) => ({
    claimedAt: -workedMs,
    endedAt: 0,
    outcome: { kind: 'throttled', retryAfterMs },
  });
  const delayOf = (attempts) => backOff(attempts, { throttleBackoffSeconds: 5 }).resumeAt / 1000;
  expect([1, 2, 3, 9, 2000].map((count) => delayOf(Array(count).fill(throttled())))).toEqual([5, 10, 20, 900, 900]);
  expect(delayOf([throttled(1000, 7_200_000)])).toBe(7200);
  expect(delayOf([throttled(), throttled(), throttled(600_000)])).toBe(5);
});

test('an activity can fail for a week within one history, and is tried again soon after a short outage', () => {
  const [eventsATry, mostEvents] = [6, 51_200];
  const waitAfter = (tries) =>
    Math.min(RETRY.initialInterval * RETRY.backoffCoefficient ** tries, RETRY.maximumInterval);
  const triesIn = (outageMs) => {
    let tries = 0;
    for (let ms = 0; ms < outageMs; tries++) ms += waitAfter(tries);
    return tries;
  };
  expect(triesIn(7 * 86_400_000) * eventsATry).toBeLessThan(mostEvents);
  expect(waitAfter(triesIn(30_000))).toBeLessThan(5000);
});
