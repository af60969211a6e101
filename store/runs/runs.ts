import type { NewRun } from '../../core/runs/plan';
import { NO_USAGE, type RunRecord, type Source } from '../../core/runs/run';
import type { Queryable, Transaction } from '../database';
import { appendSystemLine } from './logs';
import { fromRow, type RunRow, toRow } from './settings';

export const RUN_COLUMNS = `runs.id, runs.owner, runs.kind, runs.harness, runs.status, runs.attempt, runs.root_run_id,
  runs.ancestors, runs.parent_run_id, runs.party_id, runs.spawn_group_id, runs.spawn_key, runs.cron, runs.after, runs.source,
  runs.settings, runs.prompt is not null as has_prompt, runs.share, runs.usage, runs.summary, runs.reason,
  runs.kill_reason, runs.skipped, runs.snapshot_id, runs.host, runs.objects, runs.workspace_deleted, runs.log_seq, runs.created_at,
  runs.budget_usd, runs.continued_usage, runs.origin_run_id, runs.checkpoint_id, runs.start_snapshot_id, runs.warnings,
  runs.switches, runs.takeover, runs.updated_at, runs.started_at, runs.ended_at`;

/** For a statement that returns `RUN_COLUMNS`. */
export async function queryRuns<Run extends RunRecord = RunRecord>(
  db: Queryable,
  sql: string,
  values: unknown[],
): Promise<Run[]> {
  return (await db.query<RunRow<Run>>(sql, values)).map((row) => fromRow<Run>(row));
}

/** `clause` is SQL of ours, never a caller's text. */
export function selectRuns(db: Queryable, clause: string, values: unknown[]): Promise<RunRecord[]> {
  return queryRuns(db, `select ${RUN_COLUMNS} from runs ${clause}`, values);
}

export async function findRun(db: Queryable, id: string): Promise<RunRecord | undefined> {
  return (await selectRuns(db, 'where id = $1', [id]))[0];
}

/** For an id that came from the database or a workflow. */
export async function getRun(db: Queryable, id: string): Promise<RunRecord> {
  return present(await findRun(db, id), id);
}

/** Every change to a run or its attempts takes this lock first. */
export async function lockRun(transaction: Transaction, id: string): Promise<RunRecord> {
  return present((await selectRuns(transaction, 'where id = $1 for no key update', [id]))[0], id);
}

function present(run: RunRecord | undefined, id: string): RunRecord {
  if (!run) throw new Error(`run ${id} is not in the database`);
  return run;
}

export async function findRuns(db: Queryable, ids: readonly string[]): Promise<RunRecord[]> {
  return ids.length ? selectRuns(db, 'where id = any($1) order by seq', [ids]) : [];
}

/** The runs that a run has spawned, or a pipeline's steps. */
export function findChildren(db: Queryable, parentRunId: string): Promise<RunRecord[]> {
  return selectRuns(db, 'where parent_run_id = $1 and spawn_group_id is not null order by seq', [parentRunId]);
}

/** The runs that have checked or repaired a run's result, oldest first. */
export function findFinalRuns(db: Queryable, parentRunId: string): Promise<RunRecord[]> {
  return selectRuns(db, 'where parent_run_id = $1 and spawn_group_id is null order by seq', [parentRunId]);
}

export function findDescendants(db: Queryable, run: RunRecord): Promise<RunRecord[]> {
  return selectRuns(db, 'where root_run_id = $1 and $2 = any(ancestors) order by seq', [run.rootRunId, run.id]);
}

export function findPipelines(db: Queryable, ids: readonly string[]): Promise<RunRecord[]> {
  return selectRuns(db, `where id = any($1) and kind = 'pipeline'`, [ids]);
}

/** The live runs that must have a workflow by now. A step has none until its graph starts it. */
export function findRunsWithWorkflows(db: Queryable): Promise<RunRecord[]> {
  return selectRuns(
    db,
    `where ended_at is null and created_at < now() - interval '1 minute'
       and (status <> 'blocked' and spawn_group_id is null or started_at is not null or id in (select run_id from slots))`,
    [],
  );
}

export function hasLiveRuns(db: Queryable): Promise<boolean> {
  return db.exists('select from runs where ended_at is null limit 1');
}

/** The run with this id, or the parent of the spawn group with this id. */
export function findRunOfWorkflow(db: Queryable, id: string): Promise<Pick<RunRecord, 'id' | 'rootRunId'> | undefined> {
  const sql =
    'select id, root_run_id from runs where id = coalesce((select parent_run_id from spawn_groups where id = $1), $1)';
  return db.first(sql, [id]);
}

export function getPrompt(db: Queryable, id: string): Promise<string | undefined> {
  return db.value('select prompt from runs where id = $1', [id]);
}

export function countUnfinished(db: Queryable, ids: readonly string[]): Promise<number> {
  const sql = 'select count(*) from runs where id = any($1) and ended_at is null';
  return db.number(sql, [ids]);
}

export function countTree(db: Queryable, rootRunId: string): Promise<number> {
  return db.number('select count(*) from runs where root_run_id = $1', [rootRunId]);
}

/** The commit that a tree already uses for a repo. */
export function findTreeSource(db: Queryable, rootRunId: string, repo: string): Promise<Source | undefined> {
  const sql = `select source from runs where root_run_id = $1 and source->>'name' = $2 order by seq limit 1`;
  return db.value(sql, [rootRunId, repo]);
}

/** The steps that a run comes after, however far back. */
export async function findPredecessorIds(db: Queryable, id: string): Promise<Set<string>> {
  const rows = await db.query<{ id: string }>(
    `with recursive earlier (id) as (
       select unnest(after) from runs where id = $1
       union select unnest(runs.after) from runs join earlier using (id))
     select id from earlier`,
    [id],
  );
  return new Set(rows.map((row) => row.id));
}

/** Rows are numbered in the order given. */
export async function insertRuns(transaction: Transaction, runs: readonly NewRun[]): Promise<void> {
  const rows = runs.map((run) => ({
    ...toRow(run),
    usage: NO_USAGE,
    program: run.program && JSON.stringify(run.program),
    // Checks need no slot, so that finished work never queues behind unfinished work.
    slotWaived: run.origin.kind === 'final-check' || run.origin.kind === 'queue-check',
  }));
  // In slices, as a default prompt is repeated in every step.
  for (let from = 0; from < runs.length; from += 25) {
    await transaction.query(
      `insert into runs (id, owner, kind, harness, status, root_run_id, ancestors, parent_run_id, party_id,
         spawn_group_id, spawn_key, after, source, settings, usage, snapshot_id, prompt, cron, budget_usd, origin_run_id,
         share, slot_waived, program)
       select * from jsonb_to_recordset($1) as given (id text, owner text, kind text, harness text, status text,
         "rootRunId" text, ancestors text[], "parentRunId" text, "partyId" text, "spawnGroupId" text, "spawnKey" text,
         after text[], source jsonb, settings jsonb, usage jsonb, "snapshotId" text, prompt text, cron text,
         "budgetUsd" double precision, "originRunId" text, share text[], "slotWaived" boolean, program text)`,
      [JSON.stringify(rows.slice(from, from + 25))],
    );
  }
}

/** Ends a new run as the one that it stands in for ended. `startId` is the new tree's copy of where that started. */
export async function reuseRun(
  transaction: Transaction,
  oldId: string,
  newId: string,
  startId?: string,
): Promise<void> {
  await transaction.query(
    `update runs set (prompt, status, summary, reason, skipped, output, warnings, switches, started_at, ended_at, workspace_deleted, start_snapshot_id) =
       (select prompt, status, summary, reason, skipped, output, warnings, switches, started_at, ended_at, true, $3::text from runs where id = $1) where id = $2`,
    [oldId, newId, startId],
  );
  await appendSystemLine(transaction, newId, `reused from ${oldId}`);
}

export async function setOutput(db: Queryable, id: string, output: string): Promise<void> {
  await db.query('update runs set output = $2 where id = $1', [id, output]);
}

export async function findOutputs(db: Queryable, ids: readonly string[]): Promise<Map<string, unknown>> {
  const sql = 'select id, output from runs where id = any($1) and output is not null';
  const rows = ids.length ? await db.query<{ id: string; output: string }>(sql, [ids]) : [];
  return new Map(rows.map(({ id, output }) => [id, JSON.parse(output)]));
}
