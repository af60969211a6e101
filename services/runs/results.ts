import { conflictedFiles } from '../../core/repos/conflicts';
import { latestSnapshotId, type RunRecord } from '../../core/runs/run';
import { findSnapshot } from '../../store/repos/snapshots';
import type { TreeRepo } from '../../vcs/tree-repo';
import type { ServiceContext } from '../context';

/** A repository that holds a run's work, and the commit at which that work stands. */
export async function loadWork(
  { database, vcs }: ServiceContext,
  run: RunRecord,
): Promise<{ repo: TreeRepo; head: string; conflicts: string[] }> {
  const [repo, snapshot] = await Promise.all([vcs.tree(run), findSnapshot(database, latestSnapshotId(run))]);
  await repo.load(snapshot ? [snapshot.id] : []);
  return { repo, head: snapshot?.head ?? repo.base, conflicts: conflictedFiles(snapshot?.conflicts ?? []) };
}
