import type { RunRecord } from '../../core/runs/run';
import { CHECK_LINES } from '../../core/runs/transcript';
import { storable } from '../../core/text';
import type { Queryable } from '../database';
import { findAttempts, lastOutcomeOf } from './attempts';
import { readLogs } from './logs';

const SHOWN_LINES = 100;
const SHOWN_CHARACTERS = 8000;

export interface CheckLine {
  seq: number;
  at: number;
  chunk: string;
}

/** The last `limit` lines of a run's log that begin or end a check. */
export async function findCheckLines(db: Queryable, runId: string, limit: number): Promise<CheckLine[]> {
  const lines = await db.query<CheckLine>(
    `select seq, at, chunk from logs where run_id = $1 and stream = 'system' and chunk ~ $2 order by seq desc limit $3`,
    [runId, Object.values(CHECK_LINES).join('|'), limit],
  );
  return lines.reverse();
}

/** The last `limit` lines of output between two lines, and how many there are before those. */
export async function readOutputBetween(
  db: Queryable,
  runId: string,
  from: number,
  to: number,
  limit: number,
): Promise<{ output: string; earlier?: { lines: number; since: number; before: number } }> {
  const between = `from logs where run_id = $1 and seq > $2 and seq < $3 and stream <> 'system'`;
  const sql = `select seq, chunk ${between} order by seq desc limit $4`;
  const last = (await db.query<CheckLine>(sql, [runId, from, to, limit])).reverse();
  const before = last[0]?.seq ?? to;
  const lines = last.length < limit ? 0 : await db.number(`select count(*) ${between}`, [runId, from, before]);
  return {
    output: last.map(({ chunk }) => chunk).join(''),
    earlier: lines ? { lines, since: from, before } : undefined,
  };
}

/** As much of the log of a merge queue's failed check as an agent is shown. */
export async function readCheckTail(db: Queryable, checkRunId: string): Promise<string> {
  const lines = (await readLogs(db, [checkRunId], undefined, SHOWN_LINES))[checkRunId] ?? [];
  const output = lines.map(({ chunk }) => chunk).join('');
  return storable(output.slice(-SHOWN_CHARACTERS));
}

/** Whether a check's run failed for a reason of the plane's, such as a pod that could not start. */
export async function gaveNoVerdict(db: Queryable, check: RunRecord): Promise<boolean> {
  if (check.status !== 'failed') return false;
  const kind = lastOutcomeOf(await findAttempts(db, check.id))?.kind;
  return kind === 'lost' || kind === 'fatal';
}
