import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { callLine, ownPlane, usePlane } from '../test/support/plane';
import { runnerOf } from '../test/support/processes';
import { connectionOf } from '../test/support/services';
import { alternate, median, report, timed } from './report';

const CHAIN = 20;
const FAN = 100;
/** A hop's baseline differs by a tenth from one round to the next. */
const HOP_ROUNDS = 9;

const plane = usePlane();
let bare;
let stopBare;

beforeAll(async () => {
  Runtime.install({
    logger: new DefaultLogger('ERROR'),
    telemetryOptions: { logging: { filter: { core: 'ERROR', other: 'ERROR' } } },
  });
  const client = await plane.temporal();
  const connection = await NativeConnection.connect(connectionOf(plane.env));
  const activities = {
    nothing: async () => {},
    launch: async (id) => void client.workflow.getHandle(id).signal('done'),
  };
  const worker = await Worker.create({
    connection,
    taskQueue: 'bare',
    activities,
    workflowsPath: join(import.meta.dirname, 'bare-workflows.ts'),
  });
  const running = worker.run();
  bare = (type, size) =>
    timed(() => client.workflow.execute(type, { taskQueue: 'bare', workflowId: randomUUID(), args: [size] }));
  stopBare = async () => {
    worker.shutdown();
    await running;
    await connection.close();
  };
});
afterAll(() => stopBare());

test('a hop', async () => {
  const agents = Array.from({ length: CHAIN }, (_, index) => ({
    id: `s${index}`,
    after: index ? [`s${index - 1}`] : [],
    prompt: `began=$(date +%s%N); echo ${index} > file${index}; echo $began $(date +%s%N)`,
  }));
  const ours = async () => {
    const { root, steps } = await plane.pipeline(agents, { repo: 'app' });
    expect(root.status).toBe('succeeded');
    const times = Object.values(steps).map(({ summary }) => summary.split(' ').map((nanoseconds) => nanoseconds / 1e6));
    return median(times.slice(1).map(([began], index) => began - times[index][1]));
  };
  const bareNode = () => timed(() => execFileSync(process.execPath, ['-e', '0'], { env: {} }));
  const baseline = async () =>
    (await bare('bareChain', CHAIN)) / CHAIN + median([await bareNode(), await bareNode(), await bareNode()]);
  report("From a step's exit to the next step's first instruction", {
    ...(await alternate(ours, baseline, HOP_ROUNDS)),
    unit: 'ms',
    atMost: 3,
  });
});

test('a chain whose last step has a check', async () => {
  // Posts are counted, since they show every time that the command ran, whichever run it ran in.
  const check = callLine('coord.post', { body: 'checked' });
  const agents = [0, 1, 2].map((index) => ({
    id: `s${index}`,
    after: index ? [`s${index - 1}`] : [],
    prompt: `echo ${index} > file${index}`,
    check: index === 2 ? check : undefined,
  }));
  const { root } = await plane.pipeline(agents, { repo: 'app' });
  expect(root.status).toBe('succeeded');
  const count = async (query, value) => (await plane.sql(`select count(*)::int from ${query}`, [value]))[0].count;
  const checks = await count("party_events where party_id = $1 and type = 'post'", root.partyId);
  const extraRuns = (await count('runs where root_run_id = $1 and id <> $1', root.id)) - agents.length;
  expect(checks).toBeGreaterThan(0);
  report('Extra checks for a chain whose last step has one', { value: checks - 1, unit: 'checks', atMost: 0 });
  report('Extra runs for it', { value: extraRuns, unit: 'runs', atMost: 0 });
});

test('a fan', async () => {
  const agents = Array.from({ length: FAN }, () => ({ harness: 'stub', prompt: 'exit:done' }));
  const ours = async () => {
    const began = performance.now();
    const { runId } = await plane.call('pipeline.run', { agents });
    expect((await plane.wait(runId)).status).toBe('succeeded');
    return (FAN * 1000) / (performance.now() - began);
  };
  const baseline = async () => (FAN * 1000) / (await bare('bareFan', FAN));
  report(`A fan of ${FAN} stub runs`, { ...(await alternate(ours, baseline)), unit: 'runs/s', atLeast: 0.17 });
});

test('an idle runner', async () => {
  const { id } = await plane.create('echo idle; sleep 60', { repo: 'app' });
  await plane.untilOutput(id, 'idle');
  await sleep(2000);
  const kilobytes = /VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${runnerOf(plane, id).pid}/status`, 'utf8'))[1];
  await plane.call('run.kill', { runId: id });
  report('An idle runner', { value: kilobytes / 1024, unit: 'MB', atMost: 80 });
});

test('a second up', async () => {
  const own = await ownPlane({ embedded: true });
  const times = [];
  for (let round = 0; round < 3; round++) {
    await own.down();
    times.push(await timed(() => own.up()));
  }
  report('A second up, services included', { value: median(times) / 1000, unit: 's', atMost: 3 });
});
