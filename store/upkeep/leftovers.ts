import type { Config } from '../../core/config';
import type { Queryable } from '../database';
import { TIPS_MARGIN } from '../repos/branch-tips';

interface Leftover {
  table: string;
  /** SQL of ours. */
  where: string;
  /** What else goes with the rows of `gone`. */
  along?: string;
}

const ago = (interval: string): string => `now() - interval '${interval}'`;

/** Rows that hold no result, and that nothing will read again. The outbox deletes its own as it delivers them. */
const LEFTOVERS = ({ auditDays }: Config): Record<string, Leftover> => ({
  // Outside the line of their run's newest checkpoint. One that becomes the run's work stops being a checkpoint.
  checkpoints: {
    table: 'snapshots',
    where: `checkpoint_of is not null and created_at < ${ago('10 minutes')} and id not in (
      with recursive line (id) as (
        select checkpoint_id from runs where checkpoint_id is not null and id in (select checkpoint_of from snapshots where checkpoint_of is not null)
        union select unnest(parents) from snapshots join line using (id) where checkpoint_of is not null)
      select id from line)`,
    along: 'delete from blob_chunks where blob_id in (select id from gone)',
  },
  // A runner uploads first and reports after, and may wait any time in between for the plane.
  uploads: {
    table: 'blob_chunks',
    where: `blob_id in (
      select blob_id from blob_chunks blob
      where position in (-1, 0) and blob_id ~ '^(snap_|conv_|hist_|lfs_|draft )'
        and stored_at < least(${ago('1 day')}, (select min(created_at) from attempts where ended_at is null))
        and not exists (select from snapshots where id = blob.blob_id)
        and not exists (select from history_packs where id = blob.blob_id)
        and not exists (select from lfs_objects where oid = substr(blob.blob_id, 5))
        and not exists (select from turns where conversation->>'blobId' = blob.blob_id)
        and not exists (select from runs where conversation->>'blobId' = blob.blob_id))`,
  },
  // A run that has ended has no token with which to send a call again.
  idempotencyKeys: {
    table: 'idempotency_keys',
    where: `created_at < ${ago('30 days')} or caller like 'run\\_%' and created_at < ${ago('10 minutes')}
      and not exists (select from runs where id = caller and ended_at is null)`,
  },
  runnerRequests: {
    table: 'runner_requests',
    where: `not exists (select from attempts
      where (attempts.run_id, attempts.attempt) = (runner_requests.run_id, runner_requests.attempt)
        and coalesce(ended_at > ${ago('1 minute')}, true))`,
  },
  auditEntries: { table: 'audit', where: `at < ${ago(`${auditDays} days`)}` },
  cronFirings: {
    table: 'cron_firings',
    where: `at < ${ago('30 days')} and not exists (select from runs where id = run_id)`,
  },
  bundles: {
    table: 'bundles',
    where: `used_at < ${ago('30 days')} and not exists (select from crons where strpos(launch::text, digest) > 0)
      and not exists (select from runs where ended_at is null and settings->>'config' = digest)`,
  },
  branchTips: {
    table: 'branch_tips',
    where: `left_at < ${ago('1 day')} and not exists (
      select from (select source->>'url' as url, min(created_at) as since from runs group by 1) oldest
      where oldest.url = branch_tips.url and left_at >= since - ${TIPS_MARGIN})`,
  },
  tagCaps: {
    table: 'tag_caps',
    where: `parent_run_id <> '' and not exists (
      select from runs where tag_caps.parent_run_id in (runs.id, runs.parent_run_id) and ended_at is null)`,
  },
  notifications: { table: 'notifications', where: `due_at is null and created_at < ${ago('7 days')}` },
  debounces: { table: 'notification_debounces', where: 'until < now()' },
  workerReports: { table: 'worker_reports', where: `at < ${ago('1 hour')}` },
});

/** Returns how many rows of each kind went, or would. */
export async function deleteLeftovers(db: Queryable, config: Config, dryRun: boolean): Promise<Record<string, number>> {
  const counts: Record<string, number> = {};
  for (const [kind, { table, where, along }] of Object.entries(LEFTOVERS(config))) {
    const [row] = await db.query<{ count: number }>(
      dryRun
        ? `select count(*) from ${table} where ${where}`
        : `with gone as (delete from ${table} where ${where} returning ${along ? 'id' : '1'})
           ${along ? `, along as (${along})` : ''} select count(*) from gone`,
    );
    counts[kind] = row?.count ?? 0;
  }
  return counts;
}
