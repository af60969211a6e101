import type { NewRun } from '../../core/runs/plan';
import type { RunRecord } from '../../core/runs/run';
import { lock, type Transaction } from '../database';
import { selectRuns } from './runs';

/**
 * The retry or follow-up that the same request has started before. Requests about one run take turns
 * from here on. Another person's that came to nothing is not in the way, and nor is the plane's own repair.
 */
export async function findRepeat(transaction: Transaction, request: NewRun): Promise<RunRecord | undefined> {
  const { originRunId, owner, parentRunId, prompt, origin } = request;
  await lock(transaction, `repeat ${originRunId}`);
  const [repeat] = await selectRuns(
    transaction,
    `where origin_run_id = $1 and spawn_key is null and not settings ?| '{queue,final}'
       and settings->'step'->'isRerun' is null
       and (owner = $2 or status not in ('failed', 'cancelled')) and parent_run_id is not distinct from $3
       and btrim(prompt, E' \\t\\r\\n') is not distinct from btrim($4, E' \\t\\r\\n')
       and (settings->>'forkedAt')::int is not distinct from $5
     order by seq desc limit 1`,
    [originRunId, owner, parentRunId, prompt, origin.kind === 'fork' ? origin.turn : undefined],
  );
  return repeat;
}
