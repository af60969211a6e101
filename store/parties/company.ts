import type { RunRecord } from '../../core/runs/run';
import type { Queryable } from '../database';

/** Whether a run shares its party with another that has a process. A parent that observes its children counts. */
export async function hasOtherRuns(db: Queryable, { id, partyId }: RunRecord): Promise<boolean> {
  const others = await db.query(
    `select from party_members join runs on runs.id = substr(subject, 5) and subject = 'run:' || runs.id
     where party_members.party_id = $1 and runs.id <> $2 and kind <> 'pipeline' limit 1`,
    [partyId, id],
  );
  return others.length > 0;
}
