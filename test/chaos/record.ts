// Gathers all that the rules read, as plain JSON.
import { pino } from 'pino';
import { Database } from '../../store/database';
import { Clone } from '../careless/clone';
import { BILLED } from '../support/billing-vendor';
import { git } from '../support/git';
import { processesOfRuns } from './processes';
import { call } from './users';
import { CAPS } from './world';

const OF_ROUND = 'in (select id from runs where created_at >= $1)';

const TABLES = {
  runs: `select id, owner, kind, harness, status, reason, kill_reason, root_run_id, parent_run_id, spawn_key, cron, after,
    settings->'land' is not null as lands, settings->'approval' = 'true' as needs_approval, created_at, started_at, ended_at,
    origin_run_id, skipped, settings->'step'->>'reusedFrom' as reused_from, settings->'step' ? 'nesting' as is_nested,
    summary, (usage->>'costUsd')::float as cost_usd from runs where created_at >= $1 order by seq`,
  history: `select * from chaos_history where run_id ${OF_ROUND} order by seq`,
  attempts: `select run_id, attempt, salvage, outcome, created_at, ended_at from attempts where run_id ${OF_ROUND} order by 1, 2`,
  lines: `select run_id, at, stream, chunk from logs where run_id ${OF_ROUND} order by run_id, seq`,
  approvals: `select run_id, approved from questions where run_id ${OF_ROUND}`,
  events: 'select party_id, seq, type, body from party_events where at >= $1 order by party_id, seq',
  artifacts: `select name, convert_from(bytes, 'utf8') as bytes from artifacts
    where party_id in (select party_id from runs where created_at >= $1)`,
  firings: 'select slot, run_id from cron_firings where at >= $1',
  landings: 'select run_id, state, reason from landings where created_at >= $1',
  slots: `select run_id from slots where run_id ${OF_ROUND}`,
  outbox: 'select message from outbox where created_at >= $1',
  groups: 'select id, ended from spawn_groups where created_at >= $1',
};

async function readTables({ databaseUrl }, since) {
  const database = new Database(databaseUrl, pino({ enabled: false }));
  const read = async (transaction) => {
    await transaction.query('set transaction isolation level repeatable read');
    const tables = {};
    for (const [name, query] of Object.entries(TABLES)) tables[name] = await transaction.query(query, [since]);
    return tables;
  };
  return database.transaction(read).finally(() => database.close());
}

async function readWorkflows(temporal, since) {
  const workflows = [];
  for await (const found of temporal.workflow.list({ query: `StartTime >= "${since.toISOString()}"` })) {
    const { workflowId: id, type, status, searchAttributes } = found;
    workflows.push({ id, type, state: status.name, status: searchAttributes.MetapromptStatus?.[0] });
  }
  return workflows;
}

function readUpstream({ upstream }) {
  const lines = (...args) => git(upstream, args).split('\n').filter(Boolean);
  return {
    files: lines('ls-tree', '-r', '--name-only', 'main'),
    landed: lines('log', '--format=%(trailers:key=Metaprompt-Run,valueonly)', 'main'),
    branches: lines('for-each-ref', '--format=%(refname:short) %(objectname)', 'refs/heads/chaos'),
  };
}

/** The result of each root, and of each step that had a key. */
async function readPatches(world, runs, known = {}) {
  const patches = { ...known };
  for (const { id, owner, harness, parentRunId, endedAt } of runs) {
    if ((parentRunId && harness !== BILLED.name) || !endedAt || patches[id]) continue;
    const { patch, masked } = await call(world, owner, 'run.patch', { runId: id }).catch(() => ({ patch: '' }));
    patches[id] = { patch, masked };
  }
  return patches;
}

const filesIn = (patch) => [...patch.matchAll(/^\+\+\+ b\/(.*)/gm)].map(([, file]) => file);

/** The files on the side branches of each root under which something was put aside. */
async function readSideWork(world, { runs, lines }, known = {}) {
  const sideWork = { ...known };
  const asking = new Set(lines.flatMap(({ runId, chunk }) => (chunk.includes(' put aside ') ? runId : [])));
  const roots = new Set(runs.flatMap(({ id, rootRunId }) => (asking.has(id) ? rootRunId : [])));
  for (const { id, owner, endedAt } of runs) {
    if (!roots.has(id) || !endedAt || sideWork[id]) continue;
    const clone = new Clone({ planeUrl: world.url, token: `${owner}-token`, upstream: world.upstream });
    const { side } = await clone.fetch(id).catch(() => ({ side: [] }));
    sideWork[id] = [...new Set(side.flatMap((tree) => [...tree.keys()]))];
    await clone.remove();
  }
  return sideWork;
}

export async function readRecord({ world, since, witness, users }, earlier) {
  const tables = await readTables(world, since);
  const patches = await readPatches(world, tables.runs, earlier?.patches);
  return {
    ...tables,
    patches,
    bill: world.vendor.bill.filter(({ at }) => at >= since),
    caps: CAPS,
    acknowledged: witness.acknowledged,
    twins: witness.twins,
    errors: [...witness.errors, ...users.refusals],
    killed: users.killed,
    workflows: await world.withTemporal((temporal) => readWorkflows(temporal, since)),
    results: Object.fromEntries(Object.entries(patches).map(([id, { patch }]) => [id, filesIn(patch)])),
    sideWork: await readSideWork(world, tables, earlier?.sideWork),
    upstream: readUpstream(world),
    processes: processesOfRuns().map(({ runId, command }) => `${runId}: ${command.slice(0, 80)}`),
    objects: (await world.namespace?.names('hj,jobs,pods,secrets,pvc', 'metaprompt/run')) ?? [],
  };
}
