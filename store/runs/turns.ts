import type { RunRecord } from '../../core/runs/run';
import { continuesOrigin, type TurnEnd, turnsOf } from '../../core/runs/turns';
import type { Queryable, Transaction } from '../database';
import { findRun } from './runs';

/** Keeps the run's conversation as it is now saved, with these files. */
export async function insertTurn(
  transaction: Transaction,
  runId: string,
  key: string,
  { summary, reason, snapshotId }: Pick<TurnEnd, 'summary' | 'reason' | 'snapshotId'>,
): Promise<void> {
  await transaction.query(
    `insert into turns (run_id, key, summary, reason, snapshot_id, conversation)
     select id, $2, $3, $4, coalesce($5, snapshot_id), conversation from runs where id = $1 on conflict do nothing`,
    [runId, key, summary, reason, snapshotId],
  );
}

function findTurnEnds(db: Queryable, runIds: readonly string[]): Promise<TurnEnd[]> {
  return db.query(
    `select run_id, ended_at, summary, reason, snapshot_id, conversation from (
       select run_id, ended_at, summary, reason, snapshot_id, conversation, seq from turns where run_id = any($1)
       union all select id, ended_at, summary, reason, snapshot_id, conversation, null from runs
         where id = any($1) and started_at is not null and ended_at is not null) ends
     order by seq nulls last`,
    [runIds],
  );
}

/** A run's turns by their numbers, with those of the runs that it continues. */
export async function findTurns(db: Queryable, run: RunRecord): Promise<TurnEnd[]> {
  const chain: RunRecord[] = [];
  let next: RunRecord | undefined = run;
  while (next?.kind === 'job') {
    chain.unshift(next);
    next = continuesOrigin(next) ? await findRun(db, next.originRunId as string) : undefined;
  }
  const ends = await findTurnEnds(
    db,
    chain.map(({ id }) => id),
  );
  return turnsOf(chain.map((each) => ({ run: each, ends: ends.filter(({ runId }) => runId === each.id) })));
}
