import { createPatch } from 'diff';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { firstRunsOf, makersOf } from '../../core/reviews/authors';
import { colourLines } from '../../web/review/colours';
import { linesOf, markChanges, sideBySide } from '../../web/review/hunks';

const SEEDED = { seed: 18, numRuns: 200 };

test('either view of any change gives back both files, with their line numbers, whatever colours and marks it has', () => {
  const line = fc.constantFrom('', '-- a', '++ b', '@@ -1 +1 @@', '/* open', 'shut */', 'let é = "x";', 'let é = `y\r');
  const file = fc.tuple(fc.array(line, { maxLength: 12 }), fc.boolean());
  const textOf = ([lines, ends]) => lines.join('\n') + (ends ? '\n' : '');
  fc.assert(
    fc.property(file.map(textOf), file.map(textOf), (before, after) => {
      fc.pre(before !== after);
      const patch = createPatch('a.ts', before, after, '', '', { context: 99 });
      const lines = linesOf(patch.slice(patch.indexOf('\n@@') + 1));
      const colours = colourLines('src/a.ts', lines);
      const drawn = (each) =>
        markChanges(each, colours.get(each))
          .map(({ text }) => text)
          .join('');
      for (const [column, side, text] of [
        [0, 'old', before],
        [1, 'new', after],
      ]) {
        const expected = (text ? text.replace(/\n$/, '').split('\n') : []).map((each, index) => [index + 1, each]);
        for (const view of [lines, sideBySide(lines).map((row) => row[column])])
          expect(view.filter((each) => each?.[side]).map((each) => [each[side], drawn(each)])).toEqual(expected);
      }
    }),
    SEEDED,
  );
});

test('only the words that changed are marked', () => {
  const [, ...lines] = linesOf('@@ -1 +1 @@\n-return a + b;\n+return a - b;\n');
  const marked = (line) => markChanges(line, [{ text: line.text }]).filter(({ isChanged }) => isChanged);
  expect(lines.map(marked)).toMatchObject([[{ text: '+' }], [{ text: '-' }]]);
});

test('a commit is of the run that made it, not of one that started from it or took it in', () => {
  const graph = new Map(
    Object.entries({ spawned: ['base'], child: ['spawned'], own: ['spawned'], all: ['own', 'child'] }),
  );
  const makerOf = makersOf(graph, [
    { run: { id: 'parent', endedAt: 2 }, head: 'all' },
    { run: { id: 'child', endedAt: 1 }, start: 'spawned', head: 'child' },
    { run: { id: 'loser', endedAt: 0 }, start: 'spawned', head: 'elsewhere' },
  ]);
  expect(['spawned', 'child', 'own'].map((commit) => makerOf(commit).id)).toEqual(['parent', 'child', 'parent']);
});

test("a repair, a follow-up and an answer to a review are all their first run's agent", () => {
  const run = (id, originRunId, authorRunId) => ({ id, originRunId, inherited: { authorRunId } });
  const firsts = firstRunsOf([
    run('a'),
    run('b'),
    run('repair', 'b'),
    run('answer', 'root', 'a'),
    run('more', 'repair'),
  ]);
  expect([...firsts.values()]).toEqual(['a', 'b', 'b', 'a', 'b']);
});
