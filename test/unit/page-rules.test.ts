import fc from 'fast-check';
import { expect, test } from 'vitest';
import { plainCode } from '../../core/access/browser';
import { cost } from '../../core/budgets/cost';
import { checkStateOf } from '../../core/runs/transcript';
import { layOut } from '../../web/graph/layout';
import { edgesOf, stepsOf } from '../../web/graph/steps';
import { plain } from '../../web/ui/format';

const SEEDED = { seed: 8, numRuns: 200 };

test('the lines about a check', () => {
  const lines = [
    'running the check: x',
    'the check passed',
    'attempt 2 ended: check failed with exit code 1',
    'attempt 1 ended: lost',
    'running setup',
  ];
  expect(lines.map(checkStateOf)).toEqual(['running', 'passed', 'failed', 'interrupted', undefined]);
});

test('the critical path has no slack, and runs from the start to the last end', () => {
  const step = fc.record({
    after: fc.uniqueArray(fc.nat(9), { maxLength: 3 }),
    waits: fc.nat(5),
    takes: fc.integer({ min: 1, max: 50 }),
  });
  fc.assert(
    fc.property(fc.array(step, { minLength: 1, maxLength: 10 }), (plan) => {
      const runs = [];
      for (const { after: wanted, waits, takes } of plan) {
        const after = wanted.filter((index) => index < runs.length);
        const startedAt = Math.max(1, ...after.map((index) => runs[index].endedAt)) + waits;
        runs.push({
          spawnKey: String(runs.length),
          after: after.map(String),
          status: 'succeeded',
          createdAt: 1,
          startedAt,
          endedAt: startedAt + takes,
        });
      }
      const path = stepsOf(runs).filter(({ critical }) => critical);
      expect([...path.map(({ readyAt }) => readyAt), Math.max(...runs.map(({ endedAt }) => endedAt))]).toEqual([
        1,
        ...path.map(({ run }) => run.endedAt),
      ]);
    }),
    SEEDED,
  );
});

test('while a graph runs, the path leads to what is at work and not to what is blocked', () => {
  const runs = [
    { spawnKey: 'done', status: 'succeeded', createdAt: 1, startedAt: 2, endedAt: 9 },
    { spawnKey: 'busy', status: 'running', createdAt: 1, startedAt: 2 },
    { spawnKey: 'last', status: 'blocked', createdAt: 1, after: ['done', 'busy'] },
  ];
  expect(stepsOf(runs).map(({ critical, readyAt }) => [critical, readyAt])).toEqual([
    [false, 1],
    [true, 1],
    [false, undefined],
  ]);
});

test('a graph is drawn without the edges that others imply', () => {
  const steps = [[], [0], [0], [0, 1], [0, 1, 2, 3]].map((after) => ({ after }));
  expect(edgesOf(steps).map((edge) => edge.join('>'))).toEqual(['0>1', '0>2', '1>3', '2>4', '3>4']);
});

test('a chain is laid out in a row, and one too long for the stack gives no layout', () => {
  const chain = (count) => ({
    count,
    edges: Array.from({ length: count - 1 }, (_, index) => [index, index + 1]),
    downward: false,
  });
  expect(layOut(chain(3)).nodes).toEqual([114, 350, 586].map((x) => ({ x, y: 54 })));
  expect(layOut(chain(10_000))).toBeUndefined();
});

test('output loses its controls, a code its decoration, and unpriced tokens are not free', () => {
  expect(plain('\x1b[1;31mred\x1b[0m\x1b]0;title\x07\r\n50%\r100%\0\t\u202e')).toBe('red\n50%\n100%\t<U+202E>');
  expect([' 0A1B2–C3D4E\u00a0f5a6b-7c8d9\u200b\n', 'alice-token'].map(plainCode)).toEqual([
    '0a1b2c3d4ef5a6b7c8d9',
    undefined,
  ]);
  const costs = [
    [0, 0],
    [0.0006, 0],
    [1234.5, 0],
    [0, 12_300],
    [1, 5],
  ];
  expect(costs.map(([costUsd, unpricedTokens]) => cost({ costUsd, unpricedTokens }))).toEqual([
    '$0.00',
    '$0.0006',
    '$1,234.50',
    '12.3K tokens',
    '$1.00 + 5 tokens',
  ]);
});
