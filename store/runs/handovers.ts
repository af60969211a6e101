// A run's work passes to a fallback, or to a person and back.
import type { RunRecord } from '../../core/runs/run';
import type { Takeover } from '../../core/runs/takeover';
import type { Queryable, Transaction } from '../database';
import { topics } from '../wakeups';
import { selectRuns } from './runs';
import { toRow } from './settings';

/** Stores a run as `switched` has left it. The run must be locked. */
export async function saveSwitch(transaction: Transaction, run: RunRecord): Promise<void> {
  const sql = 'update runs set harness = $2, settings = $3, switches = $4 where id = $1';
  await transaction.query(sql, [run.id, run.harness, toRow(run).settings, JSON.stringify(run.switches)]);
  transaction.notify(topics.run(run.id));
}

export async function setTakeover(
  transaction: Transaction,
  runId: string,
  takeover: Takeover | undefined,
): Promise<void> {
  const sql = 'update runs set takeover = $2, updated_at = clock_timestamp() where id = $1';
  await transaction.query(sql, [runId, takeover]);
  transaction.notify(topics.run(runId));
}

/** The newest run in which this person has gone on with another by hand. */
export async function findTakeoverOf(db: Queryable, runId: string, owner: string): Promise<RunRecord | undefined> {
  const clause = `where origin_run_id = $1 and owner = $2 and settings ? 'byHand' order by seq desc limit 1`;
  return (await selectRuns(db, clause, [runId, owner]))[0];
}
