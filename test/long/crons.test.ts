import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { parseCrontab } from '../../core/crons/crontab';
import { nextFireTimes, slotOf } from '../../core/crons/fire-times';
import { TimeZone } from '../../core/crons/time-zone';
import { DAY_MS } from '../../core/duration';
import { tempFolder } from '../support/cli';
import { commit, makeRepo } from '../support/git';
import { makeBare, startGitHttp } from '../support/git-servers';
import { ADMIN, ALICE, BOB, callLine, usePlane } from '../support/plane';
import { refusal } from '../support/rpc';

const repo = makeRepo({ version: 'one' });
let forge;
const plane = usePlane(async () => {
  forge = await startGitHttp(makeBare(), 'git-token-0123456789');
  const repos = [
    { name: 'lib', url: repo, readers: ['group:eng'] },
    { name: 'remote', url: forge.repoUrl },
  ];
  return { config: { repos, vcsSecrets: { remote: { token: forge.token } } } };
});
afterAll(() => forge?.close());

/** At an hour that is far off, so that only the test fires it. */
const HOUR = (new Date().getUTCHours() + 12) % 24;
const create = (name, args, token) =>
  plane.call(
    'cron.create',
    { name, schedule: `0 ${HOUR} * * *`, harness: 'stub', prompt: 'exit:done', ...args },
    token,
  );
const recent = async (name, token) => (await plane.call('cron.get', { name }, token)).recentRuns;
const scheduleOf = async ({ scheduleId }) => (await plane.temporal()).schedule.getHandle(scheduleId);

/** Has the Schedule go through a span of time as if it passed now, and waits until its workflows have ended. */
async function replay(cron, start, end, ticks) {
  const schedule = await scheduleOf(cron);
  const before = (await schedule.describe()).info.numActionsTaken;
  await schedule.backfill({ start: new Date(start), end: new Date(end), overlap: 'ALLOW_ALL' });
  await expect.poll(async () => (await schedule.describe()).info.numActionsTaken).toBe(before + ticks);
  const { recentActions } = (await schedule.describe()).info;
  const { workflow } = await plane.temporal();
  return recentActions.slice(-ticks).map(({ action }) => workflow.getHandle(action.workflow.workflowId));
}
const ended = (workflows) => Promise.all(workflows.map((workflow) => workflow.result()));
const tick = (cron, daysAgo) => replay(cron, Date.now() - (daysAgo + 1) * DAY_MS, Date.now() - daysAgo * DAY_MS, 1);

test('a cron is a Schedule in Temporal from its making to its deletion, and its name is per owner', async () => {
  const cron = await create('nightly', { timezone: 'asia/kolkata' });
  expect(cron).toMatchObject({
    owner: 'alice',
    harness: 'stub',
    storage: 'tmpfs',
    concurrencyPolicy: 'Forbid',
    enabled: true,
  });
  const schedule = await scheduleOf(cron);
  expect((await schedule.describe()).info.nextActionTimes.slice(0, 5).map(Number)).toEqual(cron.nextFireTimes);
  expect(await plane.call('cron.list', {}, BOB)).toEqual([]);
  expect(
    await refusal(plane, 'cron.create', { name: 'nightly', schedule: '@daily', harness: 'stub', prompt: 'x' }),
  ).toMatch(/^409 .*exists/);
  await create('nightly', {}, BOB);

  expect(await plane.call('cron.enable', { name: 'nightly', enabled: false })).toMatchObject({ nextFireTimes: [] });
  await expect.poll(async () => (await schedule.describe()).state.paused).toBe(true);
  await plane.call('cron.delete', { name: 'nightly' });
  await expect(schedule.describe()).rejects.toThrow(/not found|already completed/);
  expect(await plane.call('cron.list', { all: true }, ADMIN)).toMatchObject([{ name: 'nightly', owner: 'bob' }]);
});

describe('when the clocks change', () => {
  test.each([
    ['30 2 * * *', 'America/New_York'],
    ['30 1 * * *', 'America/New_York'],
    ['15 2 * * 7', 'Europe/Berlin'],
    ['@daily', 'America/Santiago'],
    ['30 23 * * *', 'America/Santiago'],
    ['15 2 * * *', 'Australia/Lord_Howe'],
    ['45 1 * * *', 'Australia/Lord_Howe'],
    ['30 1 * * *', 'Antarctica/Troll'],
    ['0 9 13 jan-jun fri', 'Asia/Kathmandu'],
    ['30 * * * sun', 'Europe/London'],
    ['*/20 2 * * *', 'Europe/Berlin'],
    ['@hourly', 'Europe/Berlin'],
  ])('a year of "%s" in %s, less its doubles, is what cron.get promises', async (schedule, timezone) => {
    const cron = await create('year', { schedule, timezone, enabled: false });
    const [crontab, zone, from] = [parseCrontab(schedule), new TimeZone(timezone), Date.now()];
    const times = [];
    for (let start = from; start < from + 360 * DAY_MS; start += 40 * DAY_MS) {
      const { startTime } = await (await plane.temporal()).workflowService.listScheduleMatchingTimes({
        namespace: 'default',
        scheduleId: cron.scheduleId,
        startTime: { seconds: Math.floor(start / 1000) },
        endTime: { seconds: Math.floor((start + 40 * DAY_MS) / 1000) },
      });
      times.push(...startTime.map(({ seconds }) => Number(seconds) * 1000));
    }
    await plane.call('cron.delete', { name: 'year' });
    const slots = new Map(times.reverse().map((time) => [slotOf(crontab, zone, time), time]));
    slots.delete(undefined);
    const claimed = [...slots.values()].sort((a, b) => a - b);
    const iso = (list) => list.map((time) => new Date(time).toISOString());
    expect(claimed.length).toBeGreaterThan(20);
    expect(iso(claimed)).toEqual(iso(nextFireTimes(crontab, zone, from, claimed.length)));
  });

  test.each([
    ['skip', '30 2 * * *', 1, 1],
    ['repeat', '30 1 * * *', -1, 2],
  ])('a daily job starts one run on the day that they %s its time', async (name, schedule, direction, ticks) => {
    const cron = await create(name, { schedule, timezone: 'America/New_York', concurrencyPolicy: 'Allow' });
    const changes = new TimeZone(cron.timezone).changesBetween(Date.now() + DAY_MS, Date.now() + 400 * DAY_MS);
    const { at } = changes.find(({ shiftMs }) => Math.sign(shiftMs) === direction);
    await ended(await replay(cron, at - DAY_MS / 4, at + DAY_MS / 4, ticks));
    expect(await plane.call('run.list', { cron: name })).toMatchObject([{ status: 'succeeded', cron: name }]);
    await plane.call('cron.delete', { name });
  });
});

test('the ticks that pile up while the plane is away start one run, and a lost Schedule comes back', async () => {
  const cron = await create('backlog', { concurrencyPolicy: 'Allow' });
  const lost = await scheduleOf(await create('lost'));
  await plane.sql(`update crons set created_at = created_at - interval '9 days' where name = 'backlog'`);
  await plane.kill('SIGTERM');
  const workflows = await replay(cron, Date.now() - 5 * DAY_MS, Date.now(), 5);
  await lost.delete();
  await plane.up();
  await ended(workflows);
  expect(await recent('backlog')).toMatchObject([{ status: 'succeeded', summary: 'done' }]);
  await expect.poll(() => lost.describe().then(({ state }) => state.paused, String)).toBe(false);
});

describe('concurrency policies', () => {
  test('Forbid holds until the last descendant has ended', async () => {
    const prompt = callLine('job.run', { harness: 'stub', prompt: 'sleep:600', merge: false });
    const cron = await create('forbid', { harness: 'shell', prompt });
    const { children } = await plane.wait((await plane.call('cron.trigger', { name: 'forbid' })).runId);
    expect(await refusal(plane, 'cron.trigger', { name: 'forbid' })).toMatch(/^409 .*has not ended.*Forbid/);
    await ended(await tick(cron, 1));
    expect(await recent('forbid')).toMatchObject([
      { reason: expect.stringContaining('Forbid') },
      { status: 'succeeded' },
    ]);
    await plane.call('run.kill', { runId: children[0] });
    await plane.call('run.kill', { ...(await plane.call('cron.trigger', { name: 'forbid' })), cascade: true });
  });

  test('Replace ends the old run before it starts the new, and a workflow lasts as long as its run', async () => {
    const cron = await create('replace', { prompt: 'sleep:600', concurrencyPolicy: 'Replace' });
    const [first] = await tick(cron, 2);
    await expect.poll(() => recent('replace')).toMatchObject([{ status: 'running' }]);
    expect((await first.describe()).status.name).toBe('RUNNING');
    const [second] = await tick(cron, 1);
    await first.result();
    await expect.poll(() => recent('replace')).toHaveLength(2);
    const [old, next] = await plane.call('run.list', { cron: 'replace' });
    expect(old).toMatchObject({ status: 'cancelled', reason: 'replaced by the next run of cron replace' });
    expect(old.endedAt).toBeLessThanOrEqual(next.createdAt);
    await second.cancel();
    expect(await plane.wait(next.id)).toMatchObject({
      status: 'cancelled',
      reason: expect.stringContaining('in Temporal'),
    });
  });

  test.each([
    ['Allow', 3],
    ['Forbid', 1],
  ])('of three triggers at once, %s starts %i', async (concurrencyPolicy, count) => {
    await create(concurrencyPolicy, { prompt: 'sleep:600', concurrencyPolicy });
    await Promise.all([1, 2, 3].map(() => plane.request('cron.trigger', { name: concurrencyPolicy })));
    const runs = await plane.call('run.list', { cron: concurrencyPolicy });
    expect(runs.map(({ endedAt }) => endedAt)).toEqual(Array(count).fill(undefined));
    await Promise.all(runs.map(({ id }) => plane.call('run.kill', { runId: id })));
  });
});

test("each firing of a pipeline has the newest commit and its owner's rights of that moment", async () => {
  const { id, token } = await plane.call('token.create', { user: 'dana', groups: ['eng'] }, ADMIN);
  const agents = [{ id: 'read', prompt: 'cat version' }];
  const cron = await create('fresh', { harness: 'shell', prompt: undefined, repo: 'lib', agents }, token);
  const sha = commit(repo, { version: 'two' });
  await ended(await tick(cron, 3));
  const [root] = await plane.call('run.list', { cron: 'fresh' }, token);
  expect(root).toMatchObject({ kind: 'pipeline', owner: 'dana', status: 'succeeded', sha });
  expect((await plane.get(root.children[0])).summary).toBe('two');

  await plane.call('token.revoke', { id }, ADMIN);
  await ended(await tick(cron, 2));
  const outside = await plane.call('token.create', { user: 'dana' }, ADMIN);
  await ended(await tick(cron, 1));
  expect((await recent('fresh', outside.token)).map(({ reason }) => reason)).toEqual([
    expect.stringContaining('you cannot read or use repo "lib"'),
    'dana no longer has access to this plane',
    undefined,
  ]);
});

test('a tick waits for an upstream that is away, as when a laptop has just woken', async () => {
  const cron = await create('early', { repo: 'remote' });
  forge.down = true;
  const workflows = await tick(cron, 1);
  await expect.poll(() => plane.log).toContain(`cannot fetch ${forge.repoUrl}`);
  forge.down = false;
  await ended(workflows);
  expect(await recent('early')).toMatchObject([{ status: 'succeeded' }]);
});

test('bad input is a 400 that names it, and nothing is stored', async () => {
  const stored = () => plane.sql('select (select count(*) from crons) crons, (select count(*) from parties) parties');
  const before = await stored();
  for (const [args, message] of [
    [{ schedule: '61 * * * *' }, 'schedule: "61 * * * *" has a wrong minute "61"'],
    [{ schedule: '* * * * * *' }, 'schedule: "* * * * * *" must have five fields'],
    [{ schedule: '0 0 30 2 *' }, 'schedule: "0 0 30 2 *" would never fire'],
    [{ schedule: '@dayly' }, 'schedule: unknown schedule "@dayly"; did you mean "@daily"?'],
    [{ timezone: 'Europe/Berln' }, 'timezone: unknown time zone "Europe/Berln"; did you mean "Europe/Berlin"?'],
    [{ harness: 'stubb' }, 'harness: unknown harness "stubb"'],
    [{ prompt: ' ' }, 'prompt: is required'],
    [{ agents: [{ id: 'a', after: ['a'] }] }, 'cycle'],
  ]) {
    const answer = await refusal(plane, 'cron.create', {
      name: 'bad',
      schedule: '@daily',
      harness: 'stub',
      prompt: 'x',
      ...args,
    });
    expect(answer).toMatch(/^400 /);
    expect(answer).toContain(message);
  }
  expect(await stored()).toEqual(before);
});

test('the CLI makes, fires, shows and deletes a cron', async () => {
  const cron = (...args) => plane.cli(['cron', ...args], { env: { METAPROMPT_TOKEN: ALICE, TZ: 'Asia/Tokyo' } });
  const file = join(tempFolder(), 'plan.yaml');
  writeFileSync(file, 'harness: stub\nagents:\n  - prompt: exit:a\n  - prompt: exit:b\n    harness: nope\n');
  expect((await cron('create', 'cli', '@yearly', '--pipeline', file, '--no-repo')).stderr).toContain(
    'plan.yaml:5: agents[1].harness',
  );
  expect((await cron('create', 'cli', '@yearly')).code).toBe(2);
  const made = await cron('create', 'cli', '0 0 29 2 *', 'exit:by hand', '--harness', 'stub', '--no-repo');
  expect(made.stdout).toMatch(/^cli fires next at \d{4}-02-29 00:00 \(Asia\/Tokyo\)\n$/);
  expect((await cron('disable', 'cli')).stdout).toBe('cli is paused\n');
  const { id } = await plane.wait((await cron('trigger', 'cli')).stdout.trim());
  expect((await cron('show', 'cli')).stdout).toMatch(new RegExp(`${id} +succeeded +by hand`));
  expect((await cron('ls')).stdout).toMatch(/^cli +alice +0 0 29 2 \* +Asia\/Tokyo +paused/m);
  expect((await cron('rm', 'cli', '--json')).stdout).toBe('{"ok":true}\n');
});
