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

test('the fifth kill of git in a row is final, also in scratch repositories', () => {
  expect(times(5, (index) => mayTryAgain(`/trees/scratch-a${index}`, 'SIGKILL', 0)).indexOf(false)).toBe(4);
  expect(times(9, (index) => mayTryAgain('/mirrors/a.git', 'SIGKILL', index * 2 * HOUR))).not.toContain(false);
  expect(times(9, () => mayTryAgain('/mirrors/b.git', 'SIGINT', 0))).not.toContain(false);
});
