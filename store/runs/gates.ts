import type { Limits } from '../../core/config/limits';
import type { ClosedNetwork } from '../../core/network/network';
import type { RunRecord } from '../../core/runs/run';
import { type Family, type Gate, networkOfResult, requiredGates } from '../../core/verdicts/gates';
import type { Queryable } from '../database';
import { findDescendants, findRuns } from './runs';

/** The runs that bear on a run's result: those below it, and for a step, its siblings too. */
export async function findFamily(db: Queryable, run: RunRecord): Promise<Family> {
  // A step inside a construct also stands for what that came after.
  const topId = run.step?.nesting ? run.rootRunId : run.after.length > 0 && run.parentRunId;
  const [top] = topId ? await findRuns(db, [topId]) : [];
  const runs = await findDescendants(db, top ?? run);
  const groupIds = [...new Set(runs.flatMap(({ spawnGroupId }) => spawnGroupId ?? []))];
  const sql = 'select id, merges from spawn_groups where id = any($1)';
  return { runs, groups: groupIds.length ? await db.query(sql, [groupIds]) : [] };
}

/** The gates that a run's result must pass, wherever it is merged into something new. */
export async function findGates(db: Queryable, run: RunRecord, limits: Limits): Promise<Gate[]> {
  return requiredGates(run, await findFamily(db, run), limits);
}

/** The network of any run that checks this run's result. */
export async function findNetworkOfResult(db: Queryable, run: RunRecord): Promise<ClosedNetwork | undefined> {
  return networkOfResult(run, await findFamily(db, run));
}
