// Each load at its usual size and at ten times it. SCALE=0.1 makes them all a tenth as large.

import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { postThroughAKill } from '../test/support/busy-party';
import { BOB, ownPlane } from '../test/support/plane';
import { costEach, measuredPlane, peakMegabytes } from './cost';
import { median, report, timed } from './report';
import { untilSucceeded } from './waiting';

vi.setConfig({ testTimeout: 3 * 3600_000 });
const sized = (count) => Math.round(count * (process.env.SCALE ?? 1));
const TEMPORAL_MAX_EVENTS = 51_200;

async function runGraph(plane, agents, args) {
  const { runId } = await plane.call('pipeline.run', { agents, ...args });
  await untilSucceeded(plane, runId);
  return runId;
}

const count = async (plane, where) => Number((await plane.sql(`select count(*) from runs where ${where}`))[0].count);

async function reportLimits(plane) {
  let longest = 0;
  for await (const { historyLength } of (await plane.temporal()).workflow.list({ query: 'WorkflowType != "run"' }))
    longest = Math.max(longest, historyLength);
  report('The longest history', { value: longest, unit: 'events', atMost: TEMPORAL_MAX_EVENTS / 5 });
  report("The plane's peak memory", { value: peakMegabytes(plane.pid), unit: 'MB', atMost: 600 });
}

test('many live runners', async () => {
  const plane = await measuredPlane({ limits: { maxRunningPerUser: 200, maxParallelPerParent: 200 } });
  const IDLE_SECONDS = 60;
  const costsAt = async (size) => {
    let runId;
    const start = await costEach(plane, size, async () => {
      const agents = Array.from({ length: size }, () => ({ prompt: 'echo up; exec sleep 9000' }));
      ({ runId } = await plane.call('pipeline.run', { harness: 'shell', repo: 'app', agents }));
      const up = () => count(plane, `parent_run_id = '${runId}' and status = 'running' and log_seq > 0`);
      await expect.poll(up, { interval: 2000, timeout: 900_000 }).toBe(size);
    });
    const idle = await costEach(plane, size, () => sleep(IDLE_SECONDS * 1000));
    expect(await count(plane, `parent_run_id = '${runId}' and status = 'running' and attempt = 1`)).toBe(size);
    await plane.call('run.kill', { runId, cascade: true });
    await expect.poll(() => count(plane, 'ended_at is null'), { interval: 2000, timeout: 900_000 }).toBe(0);
    return { start, idle };
  };
  // A plane's first minute costs more than later ones, and would be taken for part of its fixed cost.
  await costsAt(sized(20));
  // What the plane and its services use with next to nothing to do would flatter the larger load.
  const fixed = (await costsAt(1)).idle;
  const beyondFixed = async (size) => {
    const { start, idle } = await costsAt(size);
    return { start, idle: (idle * size - fixed) / (size - 1) };
  };
  const usual = await beyondFixed(sized(20));
  const large = await beyondFixed(sized(200));
  const name = `one of ${sized(200)} live runners`;
  report(`Starting ${name}`, { value: large.start, baseline: usual.start, unit: 'ms', atMost: 1.5 });
  report(`A minute of ${name}`, { value: large.idle, baseline: usual.idle, unit: 'ms', atMost: 1.5 });
  await reportLimits(plane);
});

const SHAPES = {
  wide: (index) => ({ prompt: `mkdir -p out/${index % 30}; echo ${index} > out/${index % 30}/${index}` }),
  deep: (index) => ({ prompt: `echo step ${index} >> steps`, after: index ? [`s${index - 1}`] : [] }),
};

test.each(Object.keys(SHAPES))('a %s graph', async (shape) => {
  const plane = await measuredPlane();
  const costAt = (size) =>
    costEach(plane, size, async () => {
      const agents = Array.from({ length: size }, (_, index) => ({ id: `s${index}`, ...SHAPES[shape](index) }));
      const runId = await runGraph(plane, agents, { harness: 'shell', repo: 'app' });
      expect((await plane.patch(runId)).match(/^\+(step )?\d+$/gm)).toHaveLength(size);
    });
  await costAt(20);
  const baseline = await costAt(sized(100));
  report(`A step of a ${shape} graph of ${sized(1000)}`, {
    value: await costAt(sized(1000)),
    baseline,
    unit: 'ms',
    atMost: 1.5,
  });
  await reportLimits(plane);
});

test('a flood of queued runs', async () => {
  const plane = await measuredPlane();
  const stub = { harness: 'stub', prompt: 'exit:done' };
  const graph = () =>
    runGraph(
      plane,
      Array.from({ length: sized(1000) }, () => stub),
    );
  const otherUsersRun = async () => {
    const times = [];
    for (let round = 0; round < 5; round++) {
      await sleep(3000);
      times.push(await timed(async () => untilSucceeded(plane, (await plane.create(stub.prompt, stub, BOB)).id)));
    }
    return median(times);
  };
  const flood = async (graphs) => {
    let held;
    const cost = await costEach(plane, graphs * sized(1000), async () => {
      [held] = await Promise.all([otherUsersRun(), ...Array.from({ length: graphs }, graph)]);
    });
    return { cost, held, heap: await plane.heapMegabytes() };
  };

  const usual = await flood(1);
  const large = await flood(10);
  expect(await count(plane, `status = 'succeeded' and harness = 'stub' and owner = 'alice' and kind = 'job'`)).toBe(
    11 * sized(1000),
  );
  const size = sized(10_000);
  report(`A run among ${size} queued`, { value: large.cost, baseline: usual.cost, unit: 'ms', atMost: 1.5 });
  report("Another user's run meanwhile", { value: large.held, baseline: usual.held, unit: 'ms', atMost: 2 });
  report(`The heap after ${size} more runs`, { value: large.heap, baseline: usual.heap, unit: 'MB', atMost: 1.2 });
  await reportLimits(plane);
});

test('a long conversation', async () => {
  const plane = await ownPlane();
  const posts = sized(50_000);
  const seconds = (await timed(() => postThroughAKill(plane, posts))) / 1000;
  report(`${posts} posts through a SIGKILL`, { value: posts / seconds, unit: 'a second' });
});
