import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { onTestFinished } from '../support/own-test';

const ended = [];

// More than Vitest runs at once, so that some wait in its queue.
describe.concurrent('concurrent tests poll, and add hooks, after others have ended', () => {
  test.for([0, 1, 2, 3, 4, 5, 6, 7])('number %i', async (number) => {
    while (ended.length < number) await sleep(1);
    await sleep(5);
    await expect.poll(() => ended.length).toBe(number);
    onTestFinished(({ task }) => void ended.push(`${number} in ${task.name}`));
  });
});

test('each hook ran in the test that added it', () => {
  expect(ended).toEqual(Array.from({ length: 8 }, (_, number) => `${number} in number ${number}`));
});
