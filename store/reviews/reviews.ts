import type { Review } from '../../core/reviews/review';
import type { RunRecord } from '../../core/runs/run';
import type { Queryable } from '../database';
import { selectRuns } from '../runs/runs';

export async function insertReview(db: Queryable, review: Omit<Review, 'createdAt'>): Promise<void> {
  const { id, runId, followUpRunId, reviewer, body, comments } = review;
  await db.query(
    'insert into reviews (id, run_id, follow_up_run_id, reviewer, body, comments) values ($1, $2, $3, $4, $5, $6)',
    [id, runId, followUpRunId, reviewer, body, JSON.stringify(comments)],
  );
}

/** The reviews of a run, and those that any of `answerIds` was started by, oldest first. */
export function findReviews(db: Queryable, runId: string, answerIds: readonly string[]): Promise<Review[]> {
  return db.query<Review>(
    `select id, run_id, follow_up_run_id, reviewer, body, comments, created_at from reviews
     where run_id = $1 or follow_up_run_id = any($2) order by created_at`,
    [runId, answerIds],
  );
}

const EARLIER = `with recursive earlier (id) as (
  select $1::text union select origin_run_id from runs join earlier using (id))`;

/** The runs that a run follows up or retries, however far back, newest first. */
export function findContinued(db: Queryable, { originRunId }: RunRecord): Promise<RunRecord[]> {
  if (!originRunId) return Promise.resolve([]);
  return selectRuns(db, `where id = any(array(${EARLIER} select id from earlier)) order by seq desc`, [originRunId]);
}

/** The runs of these trees that have had a runner and have ended, oldest first. */
export function findEndedJobs(db: Queryable, rootRunIds: readonly string[]): Promise<RunRecord[]> {
  return selectRuns(
    db,
    `where root_run_id = any($1) and kind = 'job' and not skipped and started_at is not null and ended_at is not null order by seq`,
    [rootRunIds],
  );
}
