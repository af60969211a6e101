import type { Cron, Tick } from '../../core/crons/cron';
import { Refusal } from '../../core/errors';
import { MAX } from '../../core/limits';
import type { RunRecord, RunStatus } from '../../core/runs/run';
import { lock, type Queryable, type Transaction } from '../database';
import { selectRuns } from '../runs/runs';

const PROBLEM = `(select case when not skipped then reason end from cron_firings where cron_id = crons.id order by seq desc limit 1)`;
const COLUMNS = `id, owner, via, name, schedule, timezone, concurrency_policy, enabled, launch, covered_through, deleted,
  created_at, ${PROBLEM} as problem`;

/** Returns the id, or undefined if the owner has a cron of that name already. */
export async function insertCron(
  transaction: Transaction,
  cron: Omit<Cron, 'deleted' | 'createdAt'>,
): Promise<string | undefined> {
  const { id, owner, via, name, schedule, timezone, concurrencyPolicy, enabled, launch } = cron;
  await lock(transaction, `crons ${owner}`);
  const [row] = await transaction.query<{ id: string }>(
    `insert into crons (id, owner, via, name, schedule, timezone, concurrency_policy, enabled, launch)
     values ($1, $2, $3, $4, $5, $6, $7, $8, $9) on conflict do nothing returning id`,
    [id, owner, via, name, schedule, timezone, concurrencyPolicy, enabled, launch],
  );
  const [all] = await transaction.query<{ count: number; bytes: number }>(
    'select count(*), sum(octet_length(launch::text)) as bytes from crons where owner = $1 and not deleted',
    [owner],
  );
  if (all && (all.count > MAX.crons || all.bytes > MAX.cronsBytes))
    throw new Refusal(409, `one person has at most ${MAX.crons} crons, of ${MAX.cronsBytes} bytes in all; delete some`);
  if (row) transaction.send({ syncCron: row.id });
  return row?.id;
}

export async function changeCron(
  transaction: Transaction,
  id: string,
  change: Partial<Pick<Cron, 'enabled' | 'deleted'>>,
): Promise<void> {
  await transaction.query(
    'update crons set enabled = coalesce($2, enabled), deleted = coalesce($3, deleted), synced = false where id = $1',
    [id, change.enabled, change.deleted],
  );
  transaction.send({ syncCron: id });
}

/** Brings back Schedules that Temporal has lost, and applies changes in the rules of time zones. */
export async function syncAllCrons(transaction: Transaction): Promise<void> {
  for (const { id } of await transaction.query<{ id: string }>('select id from crons'))
    transaction.send({ syncCron: id });
}

export async function markSynced(db: Queryable, id: string): Promise<void> {
  await db.query('update crons set synced = true where id = $1', [id]);
}

export async function deleteCron(db: Queryable, id: string): Promise<void> {
  await db.query('delete from crons where id = $1', [id]);
}

export async function isSynced(db: Queryable, id: string): Promise<boolean> {
  return (await db.query('select from crons where id = $1 and not synced', [id])).length === 0;
}

export function findCron(db: Queryable, id: string): Promise<Cron | undefined> {
  return db.first(`select ${COLUMNS} from crons where id = $1`, [id]);
}

/** Firings and changes of one cron take turns on this lock. */
export function lockCron(transaction: Transaction, id: string): Promise<Cron | undefined> {
  return transaction.first(`select ${COLUMNS} from crons where id = $1 for no key update`, [id]);
}

/** `isStuck` leaves only those that are on, and whose last firing could not start. */
export function listCrons(
  db: Queryable,
  { owner, name, isStuck }: { owner?: string; name?: string; isStuck?: boolean },
): Promise<Cron[]> {
  return db.query(
    `select ${COLUMNS} from crons
     where not deleted and ($1::text is null or owner = $1) and ($2::text is null or name = $2)
       ${isStuck ? `and enabled and ${PROBLEM} is not null` : ''} order by owner, name`,
    [owner, name],
  );
}

export interface Firing {
  at: number;
  workflowId?: string;
  runId?: string;
  /** Why it started no run. */
  reason?: string;
  /** That was only because the last run had not ended. */
  skipped?: boolean;
}

export function findFiring(db: Queryable, cronId: string, slot: string): Promise<Firing | undefined> {
  const sql = 'select at, workflow_id, run_id, reason from cron_firings where cron_id = $1 and slot = $2';
  return db.first(sql, [cronId, slot]);
}

export async function insertFiring(
  transaction: Transaction,
  cronId: string,
  claim: (Tick & { slot: string }) | undefined,
  { runId, reason, skipped = false }: Pick<Firing, 'runId' | 'reason' | 'skipped'>,
): Promise<void> {
  await transaction.query(
    'insert into cron_firings (cron_id, slot, workflow_id, run_id, reason, skipped) values ($1, $2, $3, $4, $5, $6)',
    [cronId, claim?.slot, claim?.workflowId, runId, reason, skipped],
  );
  if (claim) await transaction.query('update crons set covered_through = clock_timestamp() where id = $1', [cronId]);
}

/** Newest first. */
export function recentFirings(
  db: Queryable,
  cronId: string,
  limit: number,
): Promise<(Firing & { status?: RunStatus; summary?: string })[]> {
  return db.query(
    `select at, run_id, status, summary, coalesce(firing.reason, runs.reason) as reason, nullif(firing.skipped, false) as skipped
     from cron_firings firing left join runs on runs.id = run_id where cron_id = $1 order by firing.seq desc limit $2`,
    [cronId, limit],
  );
}

/** The cron's runs whose trees still have an unfinished run. */
export function findUnfinishedRoots(db: Queryable, cronId: string): Promise<RunRecord[]> {
  return selectRuns(
    db,
    `where id in (select run_id from runs live join cron_firings on run_id = live.root_run_id
       where live.ended_at is null and cron_id = $1)`,
    [cronId],
  );
}
