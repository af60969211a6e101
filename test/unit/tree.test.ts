import fc from 'fast-check';
import stringWidth from 'string-width';
import { expect, test } from 'vitest';
import { drawTree } from '../../cli/tree';
import { pathsOf } from '../../cli/tree-rows';
import { FINAL_STATUSES, LIVE_STATUSES } from '../../core/runs/run';

const step = (index, fields) => ({
  runId: `run_${index}`,
  parentRunId: index ? 'run_0' : undefined,
  harness: 'shell',
  status: 'succeeded',
  attempt: 1,
  costUsd: 0,
  lastLines: [],
  ...fields,
});
const words = fc
  .array(fc.constantFrom('a b', '漢字', '👩‍🔧', '\x1b[2J', '\x9b1m', '\r', '\n', '\t'))
  .map((parts) => parts.join(''));
const anyTree = fc
  .array(fc.tuple(fc.nat(), fc.constantFrom(...LIVE_STATUSES, ...FINAL_STATUSES), words, fc.nat(60)), {
    minLength: 1,
    maxLength: 40,
    size: 'max',
  })
  .map((all) =>
    all.map(([parent, status, said, length], index) =>
      step(index, {
        parentRunId: index ? `run_${parent % index}` : undefined,
        spawnKey: 'n'.repeat(length + 1),
        status,
        summary: said,
        lastLines: [said],
        costUsd: length / 7,
        startedAt: 1,
        endedAt: parent,
      }),
    ),
  );

test('any tree fits any terminal, and holds no control character', () => {
  fc.assert(
    fc.property(anyTree, fc.integer({ min: 1, max: 150 }), fc.integer({ min: 1, max: 50 }), (runs, width, height) => {
      const lines = drawTree(runs, { width, height, ids: true, frame: 3 });
      expect(lines).toHaveLength(Math.min(runs.length, height));
      expect(lines.filter((line) => stringWidth(line) > width || /\p{Cc}/u.test(line))).toEqual([]);
    }),
    { seed: 8, numRuns: 60 },
  );
});

test('a tall tree keeps what needs a person and what is at work, under its parents', () => {
  const special = {
    0: { status: 'running' },
    100: { status: 'failed', reason: 'exit code 1' },
    200: { status: 'running', parentRunId: 'run_7', costUsd: 1.5 },
    300: { status: 'running', awaiting: { questionId: 1, kind: 'answer', question: 'Which?' } },
    400: { status: 'queued' },
  };
  const runs = Array.from({ length: 500 }, (_, index) => step(index, special[index]));
  expect(drawTree(runs, { height: 6 })).toEqual([
    '● run_0          shell  running',
    '├─ ✓ run_7       shell  succeeded',
    '│  └─ ● run_200  shell  running    $1.50',
    '├─ ✗ run_100     shell  failed            exit code 1',
    '├─ ‖ run_300     shell  held              asks: Which?',
    '… and 495 more: 1 queued, 494 succeeded',
  ]);
});

/** A pipeline with 1,000 items of which two have failed, a loop in its 200th round, a sub-pipeline and two idle steps. */
function program() {
  const runs = [];
  const add = (parent, spawnKey, fields) => {
    runs.push(step(runs.length, { parentRunId: parent?.runId, spawnKey, ...fields }));
    return runs.at(-1);
  };
  const root = add(undefined, undefined, { harness: 'pipeline', status: 'running' });
  add(root, 'plan', { reusedFrom: 'run_old', startedAt: 1, endedAt: 9000 });
  add(root, 'database', { skipped: true });
  const notes = add(root, 'notes', { construct: 'uses' });
  add(notes, 'write');
  const each = add(root, 'each', { construct: 'forEach' });
  for (let index = 0; index < 1000; index++)
    add(each, `each.${index}`, {
      index,
      item: `p${index}`,
      ...(index % 499 === 400 && { status: 'failed', reason: 'no' }),
    });
  const polish = add(root, 'polish', { construct: 'loop', status: 'running' });
  for (let round = 1; round <= 200; round++) {
    const status = round < 200 ? 'failed' : 'running';
    add(add(polish, `polish.${round}`, { construct: 'round', round, status }), 'fix', { status });
  }
  return runs;
}

test('a large program is drawn in a few lines, with what failed and what is at work', () => {
  expect(drawTree(program()).map((line) => line.replace(/(\w) {2,}/g, '$1 | '))).toEqual([
    '● run_0 | pipeline | running',
    '├─ ✓ plan | shell | succeeded (reused)',
    '├─ ↷ database | shell | skipped',
    '├─ ✓ notes | pipeline | succeeded | 1 step',
    '├─ ✓ each | for each | succeeded | 1,000 items: 2 failed, 998 succeeded',
    '│  ├─ ✗ 400: p400 | shell | failed | no',
    '│  ├─ ✗ 899: p899 | shell | failed | no',
    '│  └─ … 998 more items: 998 succeeded ("metaprompt show run_5" lists all)',
    '└─ ● polish | loop | running | 200 rounds',
    '   ├─ … 197 earlier rounds ("metaprompt show run_1006" lists all)',
    '   ├─ ✗ round 198 | round | failed | 1 step: 1 failed',
    '   ├─ ✗ round 199 | round | failed | 1 step: 1 failed',
    '   └─ ● round 200 | round | running | 1 step: 1 running',
    '      └─ ● fix | shell | running',
  ]);
});

test('a list that is asked for by name is whole, and steps of one name have paths of their own', () => {
  const runs = program();
  expect(drawTree(runs.slice(5, 1006))).toHaveLength(1001);
  const paths = runs.map(pathsOf(runs));
  expect(new Set(paths).size).toBe(runs.length);
  expect([paths[4], paths[6], paths.at(-1)]).toEqual(['notes/write', 'each.0', 'polish.200/fix']);
});
