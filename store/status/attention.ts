import type { RunRecord } from '../../core/runs/run';
import type { Queryable } from '../database';
import { IS_AWAITING } from '../runs/questions';
import { queryRuns, RUN_COLUMNS } from '../runs/runs';

/** The first runs of a list, and how many it has in all. */
export interface Some {
  runs: RunRecord[];
  total: number;
}

/** Whose needs to find: all of a user's, or with `within` those of one run and the runs below it. */
export interface Scope {
  user: string;
  subjects: string[];
  admin: boolean;
  within?: RunRecord;
  /** How far back to look for what has ended. */
  days: number;
  limit: number;
}

/** `where` and `order` are SQL of ours. The limit is bound after `values`. */
export async function selectSome(
  db: Queryable,
  where: string,
  order: string,
  values: unknown[],
  limit: number,
): Promise<Some> {
  const sql = `select ${RUN_COLUMNS} from runs where ${where} order by ${order} limit $${values.length + 1}`;
  const runs = await queryRuns(db, sql, [...values, limit]);
  const total = runs.length < limit ? runs.length : await db.number(`select count(*) from runs where ${where}`, values);
  return { runs, total };
}

/** SQL for the rows of `runs` that are in a scope, with the value of its $1. */
function rowsOf({ within, user }: Scope): [sql: string, value: string] {
  return within ? ['$1 = any(runs.ancestors || runs.id)', within.id] : ['runs.owner = $1', user];
}

/** SQL for whether anybody has retried or followed up a row of `runs`, and not given that up. */
export const IS_CONTINUED = `exists (
  select from runs later where later.origin_run_id = runs.id and later.status <> 'cancelled'
    and not later.settings ?| '{final,queue,forkedAt}' offset 0)`;

/** Readable runs that await a person: those within a run, or else the user's and those of parties that they coordinate. */
export function findAwaiting(db: Queryable, scope: Scope): Promise<Some> {
  const { within, user, subjects, admin, limit } = scope;
  const coordinates = `exists (
    select from party_members where party_id = runs.party_id and role = 'coordinator' and subject = any($2))`;
  const where = within
    ? `${IS_AWAITING} and (owner = $1 or $3 or share && $2) and $4 = any(ancestors || id)`
    : `${IS_AWAITING} and (owner = $1 or ${coordinates} and ($3 or share && $2))`;
  return selectSome(db, where, 'seq', [user, subjects, admin, ...(within ? [within.id] : [])], limit);
}

/** The runs whose budget holds something of the scope up. Only an admin can lift a daily cap, so they get everyone's. */
export function findCapped(db: Queryable, scope: Scope): Promise<Some> {
  const [rows, value] = rowsOf(scope);
  const where = `id = any(array(
    select coalesce(substring(reason from '^budget reached: (\\S+)'), root_run_id) from runs
    where ended_at is null and status = 'suspended'
      and (${rows} and reason like 'budget reached: %' or (${rows} or $2) and reason like 'daily budget reached%')))`;
  return selectSome(db, where, 'seq', [value, scope.admin && !scope.within], scope.limit);
}

/** Failed roots that nobody has dismissed, retried or followed up, newest first. Queues and swarms handle their own. */
export function findFailures(db: Queryable, { user, days, limit }: Scope): Promise<Some> {
  const where = `owner = $1 and status = 'failed' and parent_run_id is null and not dismissed
    and ended_at > now() - make_interval(days => $2) and not settings ?| '{queue,swarm}' and not ${IS_CONTINUED}`;
  return selectSome(db, where, 'ended_at desc', [user, days], limit);
}

/** The same for the steps of pipelines that are still at work, and will fail for them. A candidate fails nothing. */
export function findFailedSteps(db: Queryable, scope: Scope): Promise<Some> {
  const [rows, value] = rowsOf(scope);
  const where = `id = any(array(
      select id from (select id, status from runs where parent_run_id = any(array(
        select id from runs where ended_at is null and kind = 'pipeline' and ${rows}
          and not settings ?| '{choice,swarm}' and not settings @> '{"step": {"allowFailures": true}}')) offset 0) steps
      where status = 'failed'))
    and spawn_group_id is not null and not dismissed and not settings ? 'candidateOf' and not ${IS_CONTINUED}`;
  return selectSome(db, where, 'ended_at desc', [value], scope.limit);
}

export interface FailedLanding {
  id: string;
  runId: string;
  branch: string;
  reason?: string;
  endedAt: number;
  total: number;
}

/** Changes that did not land, and that nobody has queued again, followed up or dismissed. A swarm handles its own. */
export function findFailedLandings(db: Queryable, { within, user, days, limit }: Scope): Promise<FailedLanding[]> {
  return db.query(
    `select id, run_id, coalesce(plan#>>'{remote,name}' || '/', '') || branch as branch, reason, ended_at, count(*) over () as total
     from landings where ${within ? 'run_id' : 'owner'} = $1 and state = 'failed' and not dismissed and not plan ? 'turn'
       and ended_at > now() - make_interval(days => $2)
       and not exists (select from landings again where again.run_id = landings.run_id and again.seq > landings.seq)
       and not exists (select from runs where runs.id = landings.run_id and ${IS_CONTINUED})
     order by ended_at desc limit $3`,
    [within?.id ?? user, days, limit],
  );
}

/** Returns false if neither the run nor a failed landing of it was there to dismiss. */
export function dismissRun(db: Queryable, id: string): Promise<boolean> {
  return db.exists(
    `with run as (update runs set dismissed = true where id = $1 and not dismissed
         and (status = 'failed' or status = 'succeeded' and parent_run_id is null) returning 1),
       landing as (update landings set dismissed = true where run_id = $1 and state = 'failed' and not dismissed returning 1)
     select from run union all select from landing`,
    [id],
  );
}
