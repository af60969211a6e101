import { NOTHING_CHANGED } from '../../core/verdicts/warnings';
import type { Queryable } from '../database';
import { IS_CONTINUED, type Some, selectSome } from './attention';

/** The roots of $1 that ended after $2. */
const ENDED_SINCE = 'owner = $1 and parent_run_id is null and ended_at > to_timestamp($2 / 1000.0)';
/** Nobody asked for the runs of a queue or a swarm, or for the check of a pull request. */
const IS_ASKED_FOR = `not settings ?| '{queue,swarm,publicationId}'`;

/** A follow-up that adds nothing still holds the work that it started from. */
const IS_READY = `${ENDED_SINCE} and status = 'succeeded' and ${IS_ASKED_FOR} and not dismissed
  and source is not null and snapshot_id is not null
  and (origin_run_id is not null or not coalesce(warnings, '[]') @> $3)
  and not exists (select from landings where run_id = runs.id and state <> 'cancelled' offset 0)
  and not exists (select from publications where run_id = runs.id and state <> 'failed' offset 0)
  and not ${IS_CONTINUED}`;
const UNCHANGED = JSON.stringify([NOTHING_CHANGED]);

/** Results that changed a repo, and that nobody has landed, proposed, followed up or dismissed. Newest first. */
export function findReady(db: Queryable, user: string, since: number, limit: number): Promise<Some> {
  return selectSome(db, IS_READY, 'ended_at desc', [user, since, UNCHANGED], limit);
}

export interface Tally {
  succeeded: number;
  failed: number;
  cancelled: number;
  landed: number;
  live: number;
  costUsd: number;
  unpricedTokens: number;
}

/** Counts top-level runs. The cost is of all that ended since then or is still at work, swarms and queues included. */
export function tallySince(db: Queryable, user: string, since: number): Promise<Tally> {
  const count = (condition: string): string => `count(*) filter (where ${condition} and ${IS_ASKED_FOR})`;
  return db.one(
    `select ${count(`status = 'succeeded'`)} as succeeded, ${count(`status = 'failed'`)} as failed,
       ${count(`status = 'cancelled'`)} as cancelled, ${count('ended_at is null')} as live,
       coalesce(sum((usage->'costUsd')::float8), 0) as cost_usd,
       coalesce(sum((usage->'unpricedTokens')::float8), 0) as unpriced_tokens,
       (select count(*) from landings where owner = $1 and state = 'landed' and ended_at > to_timestamp($2 / 1000.0)) as landed
     from (select status, ended_at, usage, settings from runs where ${ENDED_SINCE}
       union all select status, ended_at, usage, settings from (select * from runs where ended_at is null offset 0) live
       where owner = $1 and parent_run_id is null) roots`,
    [user, since],
  );
}

/** Both are by the database's clock, as the ends of runs are. */
export function findLook(db: Queryable, user: string): Promise<{ now: number; lookedAt?: number }> {
  return db.one('select clock_timestamp() as now, (select at from looks where owner = $1) as looked_at', [user]);
}

/** The time never goes back, and never past the present. */
export async function recordLook(db: Queryable, user: string, at: number | undefined): Promise<void> {
  await db.query(
    `insert into looks (owner, at) values ($1, least(to_timestamp($2 / 1000.0), clock_timestamp()))
     on conflict (owner) do update set at = greatest(looks.at, excluded.at)`,
    [user, at],
  );
}
