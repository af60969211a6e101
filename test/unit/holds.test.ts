import fc from 'fast-check';
import { expect, test } from 'vitest';
import { addByModel, splitByModel } from '../../core/budgets/by-model';
import { pickBy } from '../../core/runs/candidates';
import { holdsOf, workedMs } from '../../core/runs/holds';
import { addUsage, NO_USAGE } from '../../core/runs/run';

const SEEDED = { seed: 8, numRuns: 200 };

test('a run has worked for each second in which nothing held it', () => {
  const pause = fc.record({
    after: fc.constantFrom('question', 'stopped'),
    from: fc.nat(30),
    lasts: fc.option(fc.nat(9)),
  });
  fc.assert(
    fc.property(fc.array(pause), fc.boolean(), (drawn, hasEnded) => {
      const pauses = drawn.map(({ after, from, lasts }) => ({
        after,
        from: 1000 * from,
        to: lasts === null ? undefined : 1000 * (from + lasts),
      }));
      const [endedAt, now] = hasEnded ? [25_000, 99_000] : [undefined, 40_000];
      const seconds = Array.from({ length: (endedAt ?? now) / 1000 }, (_, index) => 1000 * index);
      const free = seconds.filter((at) => !pauses.some(({ from, to = now }) => from <= at && at < to));
      expect(workedMs({ startedAt: 0, endedAt, holds: holdsOf(pauses, endedAt) }, now)).toBe(1000 * free.length);
    }),
    SEEDED,
  );
});

test('the fastest candidate is the one that worked least, however long it was held', () => {
  const held = { startedAt: 0, endedAt: 50_000, holds: [{ cause: 'rate limit', from: 5000, to: 45_000 }] };
  expect(pickBy('fastest', [{ startedAt: 0, endedAt: 20_000 }, held])).toBe(held);
});

test('usage by model adds up to the whole, also past the limit on names', () => {
  const request = fc.record({ model: fc.nat(30).map(String), tokens: fc.nat(1000) });
  fc.assert(
    fc.property(fc.array(request, { maxLength: 60, size: 'max' }), (requests) => {
      const parts = requests.map(({ model, tokens }) => ({ model, usage: { ...NO_USAGE, inputTokens: tokens } }));
      const sumOf = (some) => some.map(({ usage }) => usage).reduce(addUsage, NO_USAGE);
      const named = parts.reduce((sums, part) => addByModel(sums, [part]), []);
      expect(sumOf(splitByModel(sumOf(parts), named, 'rest'))).toEqual(sumOf(parts));
      for (const { model, usage } of named) expect(usage).toEqual(sumOf(parts.filter((part) => part.model === model)));
    }),
    SEEDED,
  );
});
