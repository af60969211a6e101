import { MAX } from '../../core/limits';
import type { LogBatch, LogCursor } from '../../core/protocol/runner';
import type { LogLine } from '../../core/runs/log-events';
import { storable } from '../../core/text';
import type { Queryable, Transaction } from '../database';
import { topics } from '../wakeups';

export function getLogCursor(db: Queryable, runId: string): Promise<LogCursor> {
  return db.one('select log_spool as spool, log_offset as offset from runs where id = $1', [runId]);
}

/**
 * Stores a batch if it begins where the last one ended, and returns whether it did. So a batch that
 * is sent twice is stored once. The run must be locked.
 */
export async function appendBatch(
  transaction: Transaction,
  runId: string,
  { spool, from, to, lines, hasEvents = false }: LogBatch,
): Promise<boolean> {
  const moved = await transaction.query(
    `update runs set log_spool = $2, log_offset = $4
     where id = $1 and $3 = case when log_spool = $2 then log_offset else 0 end returning 1`,
    [runId, spool, from, to],
  );
  if (moved.length) await appendLines(transaction, runId, lines, hasEvents);
  return moved.length > 0;
}

export function appendSystemLine(transaction: Transaction, runId: string, text: string): Promise<void> {
  return appendLines(transaction, runId, [{ at: Date.now(), stream: 'system', chunk: `${text}\n` }], true);
}

async function appendLines(
  transaction: Transaction,
  runId: string,
  lines: LogBatch['lines'],
  hasEvents: boolean,
): Promise<void> {
  await transaction.query(
    `with counted as (update runs set log_seq = log_seq + $2 where id = $1 returning log_seq - $2 as before)
     insert into logs select $1, before + position, to_timestamp(at / 1000.0), stream, chunk, event
     from counted, unnest($3::bigint[], $4::text[], $5::text[], $6::text[]) with ordinality
       as line (at, stream, chunk, event, position)`,
    [
      runId,
      lines.length,
      lines.map(({ at }) => at),
      lines.map(({ stream }) => stream),
      lines.map(({ chunk }) => storable(chunk)),
      lines.map(({ event }) => (event ? JSON.stringify(event) : hasEvents ? '' : null)),
    ],
  );
  transaction.notify(topics.log(runId));
}

/** For each run, at most `limit` lines: the first after `since`, or without it the last. Beyond one, they must fit its share of an answer. */
export async function readLogs(
  db: Queryable,
  runIds: readonly string[],
  since: number | undefined,
  limit: number,
  withEvents = false,
): Promise<Record<string, LogLine[]>> {
  const rows = await db.query<Omit<LogLine, 'event'> & { runId: string; event?: string }>(
    `select runs.id as run_id, line.seq, at, stream, chunk, event from runs, lateral (
       select *, sum(size) over (order by case when $2::bigint is null then -seq else seq end) as bytes
       from (
         select seq, at, stream, chunk, case when $5 then event end as event,
           octet_length(chunk) + case when $5 then coalesce(octet_length(event), 0) else 0 end as size
         from logs where run_id = runs.id and seq > coalesce($2::bigint, runs.log_seq - $3) order by seq limit $3) page) line
     where runs.id = any($1) and (bytes <= $4 or bytes = size) order by line.seq`,
    [runIds, since, limit, Math.floor(MAX.logAnswerBytes / (runIds.length || 1)), withEvents],
  );
  const logs = Object.fromEntries(runIds.map((id) => [id, [] as LogLine[]]));
  for (const { runId, event, ...line } of rows)
    logs[runId]?.push(event === undefined ? line : { ...line, event: event ? JSON.parse(event) : { type: 'output' } });
  return logs;
}
