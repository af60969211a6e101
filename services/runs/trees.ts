import type { RunRecord } from '../../core/runs/run';
import { findSnapshots } from '../../store/repos/snapshots';
import { git } from '../../vcs/git';
import type { ServiceContext } from '../context';

/** Git's ids for the files of these snapshots of a run's tree. An absent snapshot stands for the base. */
export async function treesOf(
  { database, vcs }: ServiceContext,
  run: RunRecord,
  snapshotIds: readonly (string | undefined)[],
): Promise<string[]> {
  const ids = [...new Set(snapshotIds.flatMap((id) => id ?? []))];
  const [repo, snapshots] = await Promise.all([vcs.tree(run), findSnapshots(database, ids)]);
  await repo.load(ids);
  const heads = new Map<string | undefined, string>(snapshots.map(({ id, head }) => [id, head]));
  const input = snapshotIds.map((id) => `${heads.get(id) ?? repo.base}^{tree}\n`).join('');
  return (await git(repo.gitDir, ['cat-file', '--batch-check=%(objectname)'], { input })).split('\n');
}
