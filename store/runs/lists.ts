import type { RunRecord, RunStatus } from '../../core/runs/run';
import type { Queryable } from '../database';
import { IS_AWAITING } from './questions';
import { selectRuns } from './runs';

export interface RunFilter {
  /** Absent for an admin. */
  reader?: { owner?: string; withinRunId?: string; alsoIds: string[]; subjects: string[] };
  ids?: string[];
  status?: RunStatus;
  live?: boolean;
  owner?: string;
  repo?: string;
  harness?: string;
  rootRunId?: string;
  parentRunId?: string;
  cron?: string;
  awaiting?: boolean;
  kind?: RunRecord['kind'];
  rootsOnly: boolean;
  newestFirst: boolean;
  /** The id of the last run of the page before. */
  cursor?: string;
  limit: number;
}

/** Adds a value to a statement, and returns its placeholder. */
export type Bind = (value: unknown) => string;

/** SQL for the rows of `runs` that pass a filter, whoever reads them. */
export function whereOf(filter: RunFilter, bind: Bind): string {
  const { newestFirst } = filter;
  const conditions = [
    filter.ids && `id = any(${bind(filter.ids)})`,
    filter.status && `status = ${bind(filter.status)}`,
    filter.live !== undefined && `ended_at is ${filter.live ? '' : 'not'} null`,
    filter.owner && `owner = ${bind(filter.owner)}`,
    filter.repo && `source->>'name' = ${bind(filter.repo)}`,
    filter.harness && `harness = ${bind(filter.harness)}`,
    filter.rootRunId && `root_run_id = ${bind(filter.rootRunId)}`,
    filter.parentRunId && `parent_run_id = ${bind(filter.parentRunId)}`,
    filter.cron && `cron = ${bind(filter.cron)}`,
    filter.awaiting && IS_AWAITING,
    filter.kind && `kind = ${bind(filter.kind)}`,
    filter.rootsOnly && 'parent_run_id is null',
    filter.cursor && `seq ${newestFirst ? '<' : '>'} (select seq from runs where id = ${bind(filter.cursor)})`,
  ].filter(Boolean);
  return `where ${conditions.join(' and ') || 'true'}`;
}

/** SQL for whether a reader controls a row of `runs`. */
export function controlledBy({ owner, withinRunId }: NonNullable<RunFilter['reader']>, bind: Bind): string {
  const top = withinRunId && bind(withinRunId);
  return top
    ? `root_run_id = (select root_run_id from runs where id = ${top}) and ${top} = any(ancestors || id)`
    : `owner = ${bind(owner)}`;
}

/** What follows `from runs` in a statement that reads one page. */
export function pageOf(filter: RunFilter, bind: Bind): string {
  const { reader, newestFirst } = filter;
  const where = whereOf(filter, bind);
  const page = `order by seq ${newestFirst ? 'desc' : ''} limit ${bind(filter.limit)}`;
  if (!reader) return `${where} ${page}`;

  const own = controlledBy(reader, bind);
  // A page for each way to be a reader. Joined by "or", they would have Postgres walk everyone's runs.
  const pages = [
    `(select seq from runs ${where} and ${own} ${page})`,
    `(select seq from (select * from runs where share <> '{}' and share && ${bind(reader.subjects)} offset 0) runs ${where} ${page})`,
    reader.alsoIds.length > 0 && `(select seq from runs ${where} and id = any(${bind(reader.alsoIds)}))`,
  ].filter(Boolean);
  return `where seq = any(array(${pages.join(' union all ')})) ${page}`;
}

/** The SQL that `write` returns, with the values that it bound. */
export function bound(write: (bind: Bind) => string): [sql: string, values: unknown[]] {
  const values: unknown[] = [];
  return [write((value) => `$${values.push(value)}`), values];
}

export function listRuns(db: Queryable, filter: RunFilter): Promise<RunRecord[]> {
  return selectRuns(db, ...bound((bind) => pageOf(filter, bind)));
}

export interface StepSummary {
  /** Of the first few. */
  names: string[];
  counts: Partial<Record<RunStatus, number>>;
  /** How many runs below it, however far, await a person. */
  awaiting: number;
}

/** The children of each of these runs that has any. Its final checks and repairs are no steps. */
export async function summarizeSteps(db: Queryable, ids: readonly string[]): Promise<Map<string, StepSummary>> {
  const rows = await db.query<StepSummary & { id: string }>(
    `with held as materialized (select ancestors from runs where ${IS_AWAITING})
     select parent.id, (select count(*) from held where parent.id = any(ancestors)) as awaiting,
       array(select spawn_key from runs where parent_run_id = parent.id and spawn_key is not null and spawn_group_id is not null order by seq limit 6) as names,
       (select json_object_agg(status, count) from (
          select status, count(*) from runs where parent_run_id = parent.id and spawn_group_id is not null group by status) counted) as counts
     from unnest($1::text[]) parent (id)`,
    [ids],
  );
  return new Map(rows.flatMap(({ id, ...summary }) => (summary.counts ? [[id, summary]] : [])));
}
