import { childrenToAwait } from '../../core/runs/contributors';
import type { RunRecord } from '../../core/runs/run';
import type { Queryable, Transaction } from '../database';
import { findChildren, selectRuns } from './runs';

export interface SpawnGroup {
  id: string;
  parentRunId: string;
  partyId: string;
  /** Whether the parent takes in its work. */
  merges: boolean;
  ended: boolean;
}

const COLUMNS = 'id, parent_run_id, party_id, merges, ended';

export async function insertGroup(
  transaction: Transaction,
  group: SpawnGroup,
  watchedRunIds: readonly string[],
): Promise<void> {
  const { id, parentRunId, partyId, merges, ended } = group;
  const sql = 'insert into spawn_groups (id, parent_run_id, party_id, merges, ended) values ($1, $2, $3, $4, $5)';
  await transaction.query(sql, [id, parentRunId, partyId, merges, ended]);
  await watchSteps(transaction, id, watchedRunIds);
}

/** Has a group told when steps of earlier spawns end. */
export async function watchSteps(db: Queryable, groupId: string, runIds: readonly string[]): Promise<void> {
  if (runIds.length === 0) return;
  // The lock makes sure that a step which is ending right now either is seen ended or sees its watcher.
  await db.query(
    `insert into step_watchers select id, $2 from runs where id = any($1) and ended_at is null for share
     on conflict do nothing`,
    [runIds, groupId],
  );
}

/** These steps, and all that one of them which has not started comes after. */
export function withPredecessors(db: Queryable, runIds: readonly string[]): Promise<string[]> {
  return db.column(
    `with recursive found (id) as (
       select unnest($1::text[])
       union select unnest(runs.after) from found join runs using (id) where started_at is null)
     select id from found`,
    [runIds],
  );
}

export function findGroup(db: Queryable, id: string): Promise<SpawnGroup | undefined> {
  return db.first(`select ${COLUMNS} from spawn_groups where id = $1`, [id]);
}

export function findGroupsOf(db: Queryable, parentRunId: string): Promise<SpawnGroup[]> {
  const sql = `select ${COLUMNS} from spawn_groups where parent_run_id = $1 order by seq`;
  return db.query(sql, [parentRunId]);
}

/** The unfinished groups that are old enough for their workflow to have started. */
export function findOpenGroups(db: Queryable): Promise<SpawnGroup[]> {
  return db.query(`select ${COLUMNS} from spawn_groups where not ended and created_at < now() - interval '1 minute'`);
}

/** In dependency order. */
export function findSteps(db: Queryable, groupId: string): Promise<RunRecord[]> {
  return selectRuns(db, 'where spawn_group_id = $1 order by seq', [groupId]);
}

export async function endGroup(transaction: Transaction, id: string): Promise<void> {
  const [parent] = await transaction.query<{ id: string; kind: string }>(
    `update spawn_groups set ended = true from runs
     where spawn_groups.id = $1 and runs.id = spawn_groups.parent_run_id returning runs.id, runs.kind`,
    [id],
  );
  if (parent?.kind === 'pipeline') transaction.send({ workflowId: parent.id, signal: 'graphEnded', argument: null });
}

/** The children that are still going, and whose work the run is to take in. */
export async function findAwaitedChildren(db: Queryable, run: RunRecord): Promise<RunRecord[]> {
  const groups = await findGroupsOf(db, run.id);
  return groups.some(({ merges }) => merges) ? childrenToAwait(run, await findChildren(db, run.id), groups) : [];
}
