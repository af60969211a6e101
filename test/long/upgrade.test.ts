// Each saved release against today's code. docs/upgrading.md says what to do when one of these fails.

import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { historyFromJSON } from '@temporalio/common/lib/proto-utils';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { describe, expect, inject, onTestFinished, test } from 'vitest';
import { WORKFLOW_FORMATS } from '../../core/protocol/workflow-formats';
import { installedTools, POSTGRES_MAJOR } from '../../plane/tools';
import * as workflows from '../../workflows';
import { outageSetting } from '../release/outage';
import { savedReleases, startNeighbours } from '../release/saved';
import { TOP } from '../support/cli';
import { git } from '../support/git';
import { ownPlane, sql, startPlane } from '../support/plane';

const releases = savedReleases();
Runtime.install({
  logger: new DefaultLogger('ERROR'),
  shutdownSignals: [],
  telemetryOptions: { logging: { filter: 'ERROR' } },
});

/** The workflows that today's code would take another way. */
async function strays(saved) {
  const options = { workflowBundle: { codePath: join(TOP, 'dist/workflows.js') }, isolateExecutionTimeout: '10m' };
  const histories = saved.map(({ workflowId, history }) => ({ workflowId, history: historyFromJSON(history) }));
  const found = [];
  for await (const { workflowId, error } of Worker.runReplayHistories(options, histories))
    if (error) found.push(`${workflowId}: ${error.message}`);
  return found;
}

/** Whether a worker would end this workflow and start it again, rather than replay it. */
function isStartedAgain({ type, history }) {
  const memo = history.events.find((event) => event.workflowPropertiesModifiedEventAttributes)
    ?.workflowPropertiesModifiedEventAttributes.upsertedMemo;
  return (memo ? JSON.parse(atob(memo.fields.format.data)) : 1) < (WORKFLOW_FORMATS[type] ?? 1);
}

async function restored(backup) {
  const plane = await startPlane({ embedded: true, start: false });
  onTestFinished(() => plane.stop());
  expect(await plane.cli(['restore', backup])).toMatchObject({ code: 0, stderr: '' });
  plane.config = JSON.parse(readFileSync(join(plane.home, 'config.yaml'), 'utf8'));
  return plane;
}

/** Runs `pg_restore` on a backup's dump. */
function pgRestore(backup, args, env = {}) {
  const script = 'backup=$1; shift; tar -xzOf "$backup" ./postgres.dump | "$0/bin/pg_restore" "$@"';
  const options = { env: { ...process.env, ...env }, maxBuffer: 1 << 28, encoding: 'utf8' };
  return execFileSync('sh', ['-c', script, installedTools(process.env), backup, ...args], options);
}

/** How many rows each table has in a backup's dump. */
function rowCountsOf(backup) {
  const tables = pgRestore(backup, ['--data-only', '--file', '-']).matchAll(
    /^COPY public\.(\w+) .*\n((?:.*\n)*?)\\\.$/gm,
  );
  return [...tables].map(([, table, rows]) => [table, rows.split('\n').length - 1]);
}

/** Tables whose rows go as their work is done. */
const QUEUES = ['outbox'];

/** Each saved run's record, log and work can be read. */
async function expectReadable(plane, backup) {
  expect((await plane.sql('select from runs')).length).toBeGreaterThanOrEqual(
    Object.fromEntries(rowCountsOf(backup)).runs,
  );
  for (const { id, snapshot_id } of await plane.sql('select id, snapshot_id from runs where ended_at is not null')) {
    await Promise.all([plane.get(id), plane.lines(id)]);
    if (snapshot_id) expect(await plane.patch(id)).toBeTypeOf('string');
  }
}

const FAULT_IN_LOG = /"level":"error"|Activity failed|Failing workflow task/;

const SCHEMA = `select concat_ws(' ', table_name, column_name, data_type, is_nullable) as line from information_schema.columns
    where table_schema = 'public' and table_name not like 'memory%'
  union all select indexdef from pg_indexes where schemaname = 'public' and tablename not like 'memory%' order by 1`;

test('every workflow has a saved history', () => {
  const saved = releases.flatMap(({ histories }) => histories().map(({ type }) => type));
  expect(saved, 'add a scene to test/release/scenes.ts, and run "make save-release"').toEqual(
    expect.arrayContaining(Object.keys(workflows)),
  );
});

test("a graph's workflow is saved on both sides of a continue-as-new", () => {
  const graphs = releases.flatMap(({ histories }) => histories().filter(({ type }) => type === 'spawn'));
  const events = graphs.flatMap(({ history }) => history.events);
  expect(events.some((event) => event.workflowExecutionContinuedAsNewEventAttributes)).toBe(true);
  expect(events.some((event) => event.workflowExecutionStartedEventAttributes?.continuedExecutionRunId)).toBe(true);
});

test('a history that the code does not follow is noticed', async () => {
  const run = releases[0].histories().find(({ type }) => type === 'run');
  const marker = run.history.events.find((event) => event.markerRecordedEventAttributes?.details.data);
  const [payload] = marker.markerRecordedEventAttributes.details.data.payloads;
  payload.data = btoa(JSON.stringify({ ...JSON.parse(atob(payload.data)), activity_type: 'another' }));
  expect(await strays([run])).toEqual([expect.stringMatching(/nondeterminism/i)]);
});

describe.each(releases)('release $version', ({ histories, backup, facts }) => {
  test('its histories replay', async () => {
    expect(await strays(histories().filter((saved) => !isStartedAgain(saved)))).toEqual([]);
  });

  // On a gateway alone, since a worker would delete the rows that have expired since the release was saved.
  test('the migrations keep every row of its database', async () => {
    const gateway = await ownPlane({ args: ['--role', 'gateway'], start: false });
    const { hostname, port, username, password, pathname } = new URL(gateway.env.DATABASE_URL);
    const login = { PGHOST: hostname, PGPORT: port, PGUSER: username, PGPASSWORD: password };
    pgRestore(backup, ['--exit-on-error', '--dbname', pathname.slice(1)], login);
    await gateway.up();
    expect(await gateway.sql(SCHEMA)).toEqual(await sql(inject('services').databaseUrl, SCHEMA));
    const counts = rowCountsOf(backup).filter(([table]) => !QUEUES.includes(table));
    expect(Object.fromEntries(counts).runs).toBeGreaterThan(5);
    for (const [table, count] of counts)
      expect.soft((await gateway.sql(`select from ${table}`)).length, table).toBeGreaterThanOrEqual(count);
  });

  test('its database and home open, and its runs in flight finish', async () => {
    expect(POSTGRES_MAJOR, 'its postgres/ folder would no longer open').toBe(facts.postgres);
    const plane = await restored(backup);
    const { upstream, posts } = await startNeighbours(plane.home);
    git(upstream, ['branch', 'told/go', 'main']);
    await plane.up();
    await expectReadable(plane, backup);

    const found = await plane.call('run.list', { search: 'first turn' });
    expect(found.map(({ id }) => id)).toContain(facts.finished);

    const { runId, runIds, partyId } = facts.inFlight;
    await plane.open(partyId, 'go');
    await plane.call('run.approve', { runId: runIds.held });
    const followUp = await plane.call('run.followup', { runId: facts.finished, prompt: 'go on' });
    expect((await plane.wait(runId)).summary).toBe('4 of 4 steps succeeded\nlast: done try try held');
    expect(await plane.output(facts.finished)).toContain('first turn');
    expect((await plane.wait(followUp.id)).summary).toBe('kept');
    await expect.poll(() => posts.map(({ message }) => message)).toContain(`Pipeline ${runId} succeeded`);
    await expect
      .poll(() => plane.call('swarm.get', { swarmId: facts.swarmId }))
      .toMatchObject({ status: 'stopped', reason: expect.stringMatching(/^the done command passed/) });
    expect(await plane.sql(SCHEMA)).toEqual(await sql(inject('services').databaseUrl, SCHEMA));
    expect(plane.log).not.toMatch(FAULT_IN_LOG);
  });
});

test.each(releases.filter(({ outage }) => outage))(
  'landings, a pull request, a trigger and a notification that $version left waiting all finish',
  async ({ outage }) => {
    const plane = await restored(outage.backup);
    const { config, shop, issue, hook } = await outageSetting(plane.home);
    shop.label('wendy', issue, 'agent');
    Object.assign(plane.config, config);
    await plane.up();

    for (const id of outage.landingIds)
      await expect.poll(() => plane.call('repo.landing', { id })).toMatchObject({ state: 'landed' });
    const filesOn = (branch) => git(shop.gitDir, ['ls-tree', '--name-only', branch]).split('\n');
    expect(filesOn('main')).toEqual(['README.md', 'first', 'second']);
    await expect.poll(() => shop.pulls.length).toBe(2);
    expect(shop.pulls.flatMap(({ head }) => filesOn(head))).toEqual(expect.arrayContaining(['fix', 'proposed']));
    await expect.poll(() => hook.posts.map(({ message }) => message)).toContain(`Run ${outage.proposed} succeeded`);
    // Its paths are read from the work that the old release stored.
    await plane.sql('update runs set prompt = null, summary = null where id = $1', [outage.proposed]);
    expect((await plane.call('run.list', { search: 'proposed' })).map(({ id }) => id)).toContain(outage.proposed);
    expect(plane.log).not.toMatch(FAULT_IN_LOG);
  },
);
