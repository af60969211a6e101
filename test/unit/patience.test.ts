import { expect, test } from 'vitest';
import { Refusal } from '../../core/errors';
import { isPatientWith } from '../../vcs/github/patience';
import { mayTryAgain } from '../../vcs/kills';

const HOUR = 3_600_000;
const away = new Refusal(503, 'away');
const times = (count, each) => Array.from({ length: count }, (_, index) => each(index));

test('an outage of GitHub is borne for a day of tries, and a gap in them starts that over', () => {
  expect(times(25, (hour) => isPatientWith(away, 'steady', hour * HOUR)).indexOf(false)).toBe(24);
  expect(times(3, (day) => isPatientWith(away, 'asleep', day * 48 * HOUR))).toEqual([true, true, true]);
  expect(isPatientWith(new Refusal(409, 'closed'), 'refused')).toBe(false);
});

test('the fifth kill of one git command is final, and the fiftieth of any in a repository', () => {
  const finalOf = (count, each) => times(count, each).indexOf(false) + 1;
  expect(finalOf(9, (index) => mayTryAgain(`/a/trees/scratch-a${index}`, ['merge-tree'], 'SIGKILL', 0))).toBe(5);
  expect(finalOf(60, (index) => mayTryAgain('/b.git', ['merge-tree', String(index)], 'SIGKILL', 0))).toBe(50);
  expect(finalOf(9, (index) => mayTryAgain('/c.git', ['fetch'], 'SIGKILL', index * 2 * HOUR))).toBe(0);
  expect(finalOf(9, () => mayTryAgain('/d.git', ['fetch'], 'SIGINT', 0))).toBe(0);
});
