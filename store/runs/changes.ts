import { describeRun, type WorkflowStart } from '../../core/protocol/messages';
import type { StepEnd } from '../../core/runs/graph-state';
import type { NewRun } from '../../core/runs/plan';
import type { FinalStatus, LiveStatus, RunRecord } from '../../core/runs/run';
import type { Warning } from '../../core/verdicts/warnings';
import { lock, type Queryable, type Transaction } from '../database';
import { topics } from '../wakeups';
import { announceEnd } from './ends';
import { queryRuns, RUN_COLUMNS } from './runs';

export function startOf(run: NewRun, pipeline?: string): WorkflowStart {
  return describeRun({ ...run, repo: run.source?.name, step: run.spawnKey, pipeline });
}

/** The spawn workflow of some of this run's children. */
export function spawnStartOf(parent: Pick<RunRecord, 'id' | 'owner' | 'rootRunId'>): WorkflowStart {
  return {
    type: 'spawn',
    summary: `steps of ${parent.id} for ${parent.owner}`,
    attributes: { MetapromptOwner: parent.owner, MetapromptRoot: parent.rootRunId },
  };
}

/** Returns the run if this changed it. */
export async function setStatus(
  transaction: Transaction,
  runId: string,
  status: LiveStatus,
  reason?: string,
): Promise<RunRecord | undefined> {
  const [run] = await queryRuns(
    transaction,
    `update runs set status = $2, reason = $3, updated_at = clock_timestamp()
     where id = $1 and ended_at is null and (status, reason) is distinct from ($2, $3) returning ${RUN_COLUMNS}`,
    [runId, status, reason],
  );
  if (run) transaction.notify(topics.run(runId));
  return run;
}

/** For a run that had to queue, once its runner is launched. */
export async function leaveQueue(db: Queryable, runId: string): Promise<void> {
  await db.query(`update runs set status = 'pending', reason = null where id = $1 and status = 'queued'`, [runId]);
}

/** Sets the plain fields that are given, and wakes nobody. */
export async function updateRun(
  db: Queryable,
  runId: string,
  change: Pick<RunRecord, 'host' | 'objects' | 'killReason' | 'startedAt'> & { prompt?: string },
): Promise<void> {
  await db.query(
    `update runs set host = coalesce($2, host), objects = coalesce($3, objects), kill_reason = coalesce($4, kill_reason),
       started_at = coalesce(to_timestamp($5 / 1000.0), started_at), prompt = coalesce($6, prompt) where id = $1`,
    [runId, change.host, change.objects, change.killReason, change.startedAt, change.prompt],
  );
}

export interface Ending {
  status: FinalStatus;
  summary?: string;
  reason?: string;
  skipped?: boolean;
  snapshotId?: string;
  workspaceDeleted?: boolean;
  warnings?: Warning[];
}

export function stepEndOf(run: Pick<RunRecord, 'skipped'> & { status: FinalStatus }): StepEnd {
  return run.skipped && run.status === 'cancelled' ? 'skipped' : run.status;
}

/**
 * Makes a run final, once, and tells the graphs that wait for it. `knownTo` is a spawn group that
 * needs no telling.
 */
export async function endRun(transaction: Transaction, runId: string, ending: Ending, knownTo?: string): Promise<void> {
  const { status, summary, reason, skipped = false, snapshotId, workspaceDeleted = true, warnings } = ending;
  const warningsJson = warnings?.length ? JSON.stringify(warnings) : null;
  const [run] = await queryRuns(
    transaction,
    `update runs set status = $2, summary = $3, reason = $4, skipped = $5, snapshot_id = coalesce($6, snapshot_id),
       workspace_deleted = $7, warnings = $8, updated_at = clock_timestamp(), ended_at = clock_timestamp()
     where id = $1 and ended_at is null returning ${RUN_COLUMNS}`,
    [runId, status, summary, reason, skipped, snapshotId, workspaceDeleted, warningsJson],
  );
  if (!run) return;
  transaction.notify(topics.run(runId));
  transaction.emit('runEnded', run);
  await announceEnd(transaction, run);
  if (!run.spawnGroupId || !run.parentRunId) return;

  const watchers = await transaction.query<{ spawnGroupId: string }>(
    'delete from step_watchers where run_id = $1 returning spawn_group_id',
    [runId],
  );
  const argument = { runId, end: stepEndOf({ status, skipped }) };
  // With a start, in case this overtakes the group's own.
  const start = spawnStartOf({ ...run, id: run.parentRunId });
  for (const workflowId of [run.spawnGroupId, ...watchers.map(({ spawnGroupId }) => spawnGroupId)]) {
    if (workflowId !== knownTo) transaction.send({ workflowId, start, signal: 'stepEnded', argument });
  }
}

/** Keeps a kill from missing a child that is being spawned at that moment. */
export function lockTree(transaction: Transaction, rootRunId: string): Promise<void> {
  return lock(transaction, `tree ${rootRunId}`);
}

/** Asks the workflows of a run, and with `cascade` of all below it, to end them. */
export async function requestKill(
  transaction: Transaction,
  run: RunRecord,
  reason: string,
  cascade: boolean,
): Promise<string[]> {
  await lockTree(transaction, run.rootRunId);
  const killed = await queryRuns(
    transaction,
    `update runs set kill_reason = coalesce(kill_reason, $3)
     where root_run_id = $1 and (id = $2 or $4 and $2 = any(ancestors)) and ended_at is null returning ${RUN_COLUMNS}`,
    [run.rootRunId, run.id, reason, cascade || run.kind === 'pipeline'],
  );
  const ids = killed.map(({ id }) => id);
  await transaction.query('update attempts set harness_hash = null where run_id = any($1) and ended_at is null', [ids]);
  for (const target of killed)
    transaction.send({ workflowId: target.id, start: startOf(target), signal: 'kill', argument: null });
  return ids;
}
