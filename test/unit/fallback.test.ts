import fc from 'fast-check';
import { expect, test } from 'vitest';
import { nearestEffort } from '../../core/runs/effort';
import { asLaunched, nextSwitch, switched } from '../../core/runs/fallback';

const limits = { throttleBackoffSeconds: 5, fallbackAfterSeconds: 60 };
const agent = (harness) => ({ harness, model: { id: 'default' }, effort: undefined, prefixHash: harness });
const runOf = (...names) => {
  const [{ harness, ...own }, ...fallback] = names.map(agent);
  return { harness, definition: { ...own, fallback }, switches: undefined };
};
const limited = (retryAfterMs) => ({ kind: 'throttled', unavailable: true, retryAfterMs });
const NO_CREDIT = { kind: 'fatal', unavailable: true };

/** Ends one attempt a second with each outcome, until one is final. */
function play(first, outcomes) {
  let run = first;
  const attempts = [];
  for (const [index, outcome] of outcomes.entries()) {
    const attempt = { attempt: index + 1, claimedAt: 1000 * index, endedAt: 1000 * (index + 1), outcome };
    const next = nextSwitch(run, [...attempts, attempt], limits);
    attempts.push(next ? { ...attempt, outcome: { kind: 'switched' } } : attempt);
    if (next) run = switched(run, next.change);
    else if (outcome.kind !== 'throttled') break;
  }
  return run;
}

test.each([
  ['a short limit', [limited(1000)], 'a'],
  ['a long one', [limited(3_600_000)], 'b'],
  ['short ones that go on', Array(5).fill(limited()), 'b'],
  ['a budget that others hold', Array(9).fill({ kind: 'throttled' }), 'a'],
  ["the agent's own failure", [{ kind: 'failed' }], 'a'],
  ['no credit, twice', [NO_CREDIT, NO_CREDIT], 'c'],
  ['a limit that ends before those of the others', [limited(100_000), limited(9e6), limited(9e6)], 'a'],
  ['a limit that ends after the last one', [limited(9e6), limited(9e6), limited(100_000)], 'c'],
])('after %s', (_, outcomes, harness) => {
  expect(play(runOf('a', 'b', 'c'), outcomes).harness).toBe(harness);
});

test('switches are few, never return to an agent that only a person can mend, and can be undone', () => {
  const outcome = fc.oneof(fc.constant(NO_CREDIT), fc.option(fc.nat(1e7), { nil: undefined }).map(limited));
  const names = fc.array(fc.constantFrom('a', 'b', 'c', 'd'), { minLength: 2, maxLength: 5 });
  const property = fc.property(names, fc.array(outcome, { maxLength: 200, size: 'max' }), (given, outcomes) => {
    const first = runOf(...given);
    const run = play(first, outcomes);
    const { switches = [] } = run;
    expect(switches.length).toBeLessThanOrEqual(3 * given.length);
    for (const [index, { from, to, usableAt }] of switches.entries()) {
      expect(to.harness).not.toBe(from.harness);
      if (usableAt === undefined) expect(switches.slice(index).map((later) => later.to)).not.toContainEqual(from);
    }
    expect(asLaunched(run)).toEqual(first);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test('a model gets the nearest effort that it has', () => {
  const levels = ['low', 'medium', 'xhigh', 'max'].map((wanted) => nearestEffort(wanted, ['none', 'medium', 'high']));
  expect(levels).toEqual(['medium', 'medium', 'high', 'high']);
});
