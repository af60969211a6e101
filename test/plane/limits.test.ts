import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { BOB, gate, SHOW_TOKEN, spawnLine, usePlane, WAIT_FOR_IDS } from '../support/plane';

const limits = {
  maxRunningPerUser: 1,
  maxDepth: 2,
  maxRunsPerTree: 6,
  maxRollupBytes: 300,
  maxLogBytes: 20_000,
  progressHeartbeatSeconds: 1,
};
const plane = usePlane({ config: { limits } });

test("work over a cap queues, in order, and does not hold up another person's", async () => {
  const first = await plane.create(gate('go'));
  await plane.untilStatus(first.id, 'running');
  const [second, dropped, third] = [await plane.create('true'), await plane.create('true'), await plane.create('true')];
  for (const { id } of [second, dropped, third]) await plane.untilStatus(id, 'queued');
  expect((await plane.run('true', {}, BOB)).status).toBe('succeeded');
  expect((await plane.call('run.kill', { runId: dropped.id })).status).toBe('cancelled');

  await plane.open(first.partyId, 'go');
  const [a, b, c] = await Promise.all([first, second, third].map(({ id }) => plane.wait(id)));
  expect([a.status, b.status, c.status]).toEqual(Array(3).fill('succeeded'));
  expect(b.startedAt).toBeGreaterThanOrEqual(a.endedAt);
  expect(c.startedAt).toBeGreaterThanOrEqual(b.endedAt);
});

/** Holds Alice's slots while `begin` makes more work wait for them than the plane has connections. */
async function expectBobUnhindered(begin) {
  const holder = new pg.Client(plane.env.DATABASE_URL);
  await holder.connect();
  onTestFinished(() => holder.end());
  await holder.query("select pg_advisory_lock(hashtextextended('slots alice', 0))");
  const begun = Promise.all(Array.from({ length: 14 }, begin));
  const waiting = `select from pg_stat_activity where datname = current_database() and wait_event = 'advisory'`;
  await expect.poll(async () => (await holder.query(waiting)).rowCount).toBeGreaterThan(0);

  expect((await plane.run('true', {}, BOB)).status).toBe('succeeded');
  await holder.query('select pg_advisory_unlock_all()');
  return begun;
}

test("runs that wait for one person's slots leave connections to Postgres for everyone else", async () => {
  const runs = await expectBobUnhindered(() => plane.create('exit:done', { harness: 'stub' }));
  for (const { id } of runs) expect((await plane.wait(id)).status).toBe('succeeded');
});

test('calls that give up a slot leave connections to Postgres for everyone else', async () => {
  const { id } = await plane.create(`${SHOW_TOKEN}; sleep 600`);
  const token = await plane.tokenOf(id);
  const spawned = await plane.call('job.spawn', { agents: [{ harness: 'stub', prompt: 'exit:done' }] }, token);
  const runIds = Object.values(spawned.runIds);
  await plane.untilStatus(runIds[0], 'queued');
  for (const { rollup } of await expectBobUnhindered(() => plane.call('job.wait', { runIds }, token)))
    expect(rollup.combined).toContain('succeeded: done');
  await plane.call('run.kill', { runId: id });
});

test("calls that set a tag's cap leave connections to Postgres for everyone else", async () => {
  const cap = { tag: 'fan', maxConcurrent: 2 };
  for (const caps of await expectBobUnhindered(() => plane.call('subagent.cap', cap))) expect(caps).toEqual([cap]);
  const spawn = () => plane.call('subagent.spawn', { ...cap, harness: 'stub', prompt: 'exit:done' });
  for (const { sessionId } of await expectBobUnhindered(spawn))
    expect((await plane.wait(sessionId)).status).toBe('succeeded');
});

test('parents that wait cannot starve their children at a cap of 1, and depth is limited', async () => {
  const deepest = 'metaprompt call job.run \'{"harness":"stub","prompt":"x"}\' 2>&1 || true';
  const middle = `${spawnLine([{ prompt: deepest }])}; ${WAIT_FOR_IDS}`;
  const root = await plane.run(
    `${spawnLine([{ prompt: middle }])}; until metaprompt call run.list '{"status":"succeeded"}' | grep -q '"depth":1'; do sleep 0.3; done`,
  );
  const tree = await plane.call('job.progress', { runIds: [root.id], depth: 'tree' });
  expect(tree.map(({ status }) => status)).toEqual(Array(3).fill('succeeded'));
  expect(tree[2].summary).toContain('400 max depth exceeded');
});

test('a tree cannot grow past its cap, and a rollup fits its limit with every child in it', async () => {
  const { id } = await plane.create(`${SHOW_TOKEN}; sleep 600`);
  const token = await plane.tokenOf(id);
  const spawn = (count) =>
    plane.request(
      'job.spawn',
      { agents: Array(count).fill({ harness: 'stub', prompt: `exit:${'long '.repeat(100)}` }) },
      token,
    );
  const runIds = Object.values((await spawn(3)).value.runIds);
  expect(await spawn(3)).toMatchObject({ status: 400, message: expect.stringContaining('limits.maxRunsPerTree is 6') });
  expect((await plane.get(id)).children).toEqual(runIds);

  expect(await plane.call('job.wait', { runIds, timeoutSeconds: 0 }, token)).toMatchObject({
    action: 'pending',
    message: expect.stringContaining('again'),
  });
  const { combined } = (await plane.call('job.wait', { runIds }, token)).rollup;
  expect(Buffer.byteLength(combined)).toBeLessThanOrEqual(300);
  expect(combined.split('\n')).toEqual(
    runIds.toSorted().map((runId) => expect.stringMatching(`^stub ${runId} succeeded: long .*…\\[truncated\\]$`)),
  );
  await plane.call('run.kill', { runId: id });
});

test('a log past its limit is cut with a marker, and keeps its end', async () => {
  const run = await plane.run('seq 300000');
  expect(run.summary).toBe('300000');
  expect(await plane.output(run.id)).toMatch(
    /^1\n2\n[\s\S]*\[log cut[^\n]*\n\[\d+ characters were left out[\s\S]*\n300000\n$/,
  );
  expect((await plane.lines(run.id)).length).toBeLessThan(20_000);
});
