import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';

export function median(values) {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
}

/** Milliseconds that `task` takes. */
export async function timed(task) {
  const began = performance.now();
  await task();
  return performance.now() - began;
}

/**
 * Prints a figure, and fails the bench if it misses its target. With a `baseline` from the same
 * run, `atMost` and `atLeast` are ratios to it; without one they are in the figure's own unit.
 */
export function report(name, { value, unit, baseline, atMost, atLeast }) {
  const round = (number) => Number(number.toPrecision(3));
  const judged = baseline === undefined ? value : value / baseline;
  const against = baseline === undefined ? '' : `, baseline ${round(baseline)} ${unit}, ratio ${round(judged)}`;
  const target =
    atMost === undefined ? atLeast !== undefined && `at least ${round(atLeast)}` : `at most ${round(atMost)}`;
  process.stdout.write(`${name}: ${round(value)} ${unit}${against}${target ? ` (target: ${target})` : ''}\n`);
  if (atMost !== undefined) expect.soft(judged, name).toBeLessThanOrEqual(atMost);
  if (atLeast !== undefined) expect.soft(judged, name).toBeGreaterThanOrEqual(atLeast);
}

/** The median of each, taken in turns, so that a change in the machine's load hits both. */
export async function inTurns(rounds, tasks) {
  const times = tasks.map(() => []);
  for (let round = 0; round < rounds; round++)
    for (const [index, task] of tasks.entries()) times[index].push(await task());
  return times.map(median);
}

/** Takes turns, so that both meet the same machine. The first round only warms up. */
export async function alternate(ours, baseline, count = 3) {
  const rounds = [];
  for (let round = 0; round <= count; round++) {
    const value = await ours();
    await sleep(1000);
    rounds.push([value, await baseline()]);
  }
  return {
    value: median(rounds.slice(1).map(([value]) => value)),
    baseline: median(rounds.slice(1).map(([, value]) => value)),
  };
}
