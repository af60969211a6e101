import type { RunRecord } from '../../core/runs/run';
import { termsOf } from '../../core/search/words';
import { type Database, lock, type Queryable } from '../database';
import { selectRuns } from '../runs/runs';

const BATCH_RUNS = 500;
/** The gateway serves nobody while it cuts a batch into terms. */
const BATCH_BYTES = 1 << 20;

interface Words {
  seq: number;
  rootSeq: number;
  names: (string | null)[];
  inputs?: unknown;
  summary?: string;
  reason?: string;
  prompt?: string;
  hasWork: boolean;
}

function textsIn(value: unknown): string[] {
  return typeof value === 'object' ? Object.values(value ?? {}).flatMap(textsIn) : [String(value ?? '')];
}

/** The newest entry of the backlog, or 0 if it is empty. */
export function lastInBacklog(db: Queryable): Promise<number> {
  return db.number('select max(id) from search_backlog');
}

export function hasBacklog(db: Queryable, upTo: number): Promise<boolean> {
  return db.exists('select from search_backlog where id <= $1 order by id limit 1', [upTo]);
}

/** Indexes some runs of the backlog. Batches take turns, so older words never replace newer ones. */
export function indexBatch(database: Database): Promise<void> {
  return database.transaction(async (transaction) => {
    await lock(transaction, 'search');
    const runs = await transaction.query<Words>(
      `with next as (
         select id, sum(bytes) over (order by id) - bytes as before from (
           select id, coalesce((select octet_length(prompt) from runs where runs.id = run_id), 0) as bytes
           from search_backlog order by id limit $1) sized),
       taken as (delete from search_backlog where id = any(array(select id from next where before < $2)) returning run_id)
       select seq, (select root.seq from runs root where root.id = runs.root_run_id) as root_seq,
         array[id, spawn_key, cron, settings->>'name', settings#>>'{step,item}',
           settings#>>'{subagent,label}', settings#>>'{subagent,tag}'] as names,
         settings->'with' as inputs, summary, case when ended_at is not null then reason end as reason, prompt,
         ended_at is not null and snapshot_id is not null and snapshot_id is distinct from start_snapshot_id as has_work
       from runs where id = any(array(select run_id from taken))`,
      [BATCH_RUNS, BATCH_BYTES],
    );
    const rows = runs.map(({ names, inputs, summary, reason, prompt, ...row }) => ({
      ...row,
      terms: termsOf([...textsIn(names), summary, reason, ...textsIn(inputs), prompt]),
    }));
    // The lock keeps a run from being deleted under its new row.
    await transaction.query(
      `insert into run_terms (seq, root_seq, terms, paths_due)
       select seq, "rootSeq", array_to_tsvector(terms), case when "hasWork" then now() end
       from json_to_recordset($1) as given (seq bigint, "rootSeq" bigint, terms text[], "hasWork" boolean),
         lateral (select from runs where runs.seq = given.seq for key share) present
       on conflict (seq) do update set terms = excluded.terms, paths_due = excluded.paths_due`,
      [JSON.stringify(rows)],
    );
  });
}

/** The newest runs whose changed paths are not in the index yet. */
export function findPathsDue(db: Queryable, limit: number): Promise<RunRecord[]> {
  return selectRuns(
    db,
    'where seq = any(array(select seq from run_terms where paths_due <= now() order by seq desc limit $1)) order by seq desc',
    [limit],
  );
}

export async function addPaths(db: Queryable, runId: string, paths: readonly string[]): Promise<void> {
  await db.query(
    `update run_terms set terms = terms || array_to_tsvector($2), paths_due = null
     where seq = (select seq from runs where id = $1)`,
    [runId, termsOf(paths)],
  );
}

export async function postponePaths(db: Queryable, runId: string): Promise<void> {
  const sql = `update run_terms set paths_due = now() + interval '1 day' where seq = (select seq from runs where id = $1)`;
  await db.query(sql, [runId]);
}
