import fc from 'fast-check';
import { expect, test } from 'vitest';
import { titleOf } from '../../core/runs/title';
import { queryOf, termsOf } from '../../core/search/words';

const SEEDED = { seed: 18, numRuns: 300 };
const anyText = fc.oneof(fc.string({ unit: 'grapheme' }), fc.string({ unit: 'binary' }), fc.string());

/** What Postgres does with a query of terms that are joined by "&". */
function matches(text, search) {
  const terms = termsOf([text]);
  return queryOf(search)
    ?.split(' & ')
    .every((condition) => {
      const [, term, isPrefix] = /^'([^'\\]+)'(:\*)?$/.exec(condition);
      return terms.some((each) => (isPrefix ? each.startsWith(term) : each === term));
    });
}

test('any stretch of a text between spaces finds it, if that has a word at all', () => {
  fc.assert(
    fc.property(anyText, anyText, anyText, (before, part, after) => {
      expect(matches(`${before} ${part} ${after}`, part)).toBe(termsOf([part]).length > 0 || undefined);
    }),
    SEEDED,
  );
});

test.each([
  ['src/date.ts', 'date.ts', true],
  ['src/date.ts', 'src/da', true],
  ['src/a.ts and date.js', 'src/date.ts', false],
  ['src/dates/x.ts', 'src/date/x', false],
  ['update', 'date', false],
  ['parseDate and parse_time', 'date TIME', true],
  ['Οδός Crème', 'οδοσ creme', true],
  ['データを移行する', '移行', true],
  ['データを移行する', '行移', false],
])('in "%s", a search for "%s" finds: %s', (text, search, found) => {
  expect(matches(text, search)).toBe(found);
});

test('the terms of a huge text stay within what Postgres holds, and its first words are among them', () => {
  const terms = termsOf(['first', Array.from({ length: 100_000 }, (_, index) => `word${index}`).join(' ')]);
  expect(Buffer.byteLength(terms.join('    '))).toBeLessThan(2 ** 20 / 3);
  expect(terms.slice(0, 2)).toEqual(['first', 'word0']);
});

test.each([
  [{ name: 'feature', with: { goal: 'Add a flag\nand more', rounds: 3 } }, 'feature: Add a flag (rounds=3)'],
  [{ name: 'deploy', with: { env: 'prod', region: 'eu' } }, 'deploy: env=prod, region=eu'],
  [{ name: 'deploy', with: { env: 'prod' }, cron: 'nightly' }, 'deploy: prod'],
  [{ name: 'review', with: { focus: '' } }, 'review'],
  [{ prompt: '\n## Port it\nWith care.', steps: { names: ['a'], count: 1 } }, 'Port it'],
  [{ steps: { names: [...'abcdef'], count: 9 } }, 'a, b, c, d +5'],
  [{ turn: { swarm: 'cc', agent: 2, number: 7 }, prompt: 'You are agent-2' }, 'cc, agent-2, turn 7'],
  [{ spawnKey: 'notes', name: 'release-notes' }, 'notes'],
  [{}, 'Pipeline'],
])('%j is called "%s"', (facts, title) => {
  expect(titleOf({ kind: 'pipeline', ...facts })).toBe(title);
});

test('a title is one short line that is never empty', () => {
  const long = fc.tuple(anyText, fc.nat(300)).map(([text, times]) => text.repeat(times));
  const facts = fc.record(
    { name: anyText, prompt: long, with: fc.dictionary(anyText, fc.oneof(long, fc.jsonValue())) },
    { requiredKeys: [] },
  );
  fc.assert(
    fc.property(facts, (given) => {
      expect(titleOf({ kind: 'job', ...given })).toMatch(/^[^\r\n]{1,160}$/u);
    }),
    SEEDED,
  );
});
