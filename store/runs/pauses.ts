import type { Pause } from '../../core/runs/holds';
import type { Queryable } from '../database';

const ms = (time: string): string => `round(extract(epoch from ${time}) * 1000)`;

/**
 * SQL for the `Pause`s of a row of `runs`. The time after its last attempt counts only if the run was to go on.
 * A kill also stops an attempt, but then the run ends soon after.
 * A question that was answered before the times of answers were kept is left out.
 */
export const PAUSES = `(select jsonb_strip_nulls(jsonb_agg(jsonb_build_object('after', kind, 'from', ${ms('began')}, 'to', ${ms('ended')})))
  from (
    select case when outcome ? 'questionId' then 'question' when by_hand then 'handed-back' else outcome->>'kind' end, ended_at, resumed_at from (
      select outcome, ended_at, taken_over or lead(taken_over, 1, runs.takeover is not null) over (order by attempt) as by_hand,
        min(claimed_at) over (order by attempt rows between 1 following and unbounded following) as resumed_at
      from attempts where run_id = runs.id) tried
    where ended_at >= runs.started_at and (resumed_at is not null or runs.status in ('suspended', 'queued')
      or outcome->>'kind' in ('throttled', 'suspended', 'waiting')
      or outcome->>'kind' = 'stopped' and runs.ended_at > ended_at + interval '10 seconds')
    union all
    select 'question', asked_at, coalesce(answered_at, case when expires_at <= now() then expires_at end) from questions
    where run_id = runs.id and text is not null and landing_id is null and (approved is null or answered_at is not null)
  ) pause (kind, began, ended))`;

/** For those of these runs that have any. */
export async function findPauses(db: Queryable, runIds: readonly string[]): Promise<Map<string, Pause[]>> {
  const sql = `select id, ${PAUSES} as pauses from runs where id = any($1) and started_at is not null`;
  const rows = await db.query<{ id: string; pauses?: Pause[] }>(sql, [runIds]);
  return new Map(rows.flatMap(({ id, pauses }) => (pauses ? [[id, pauses]] : [])));
}
