import { trimImages } from '../activities/executors/local/images';
import { runFolder, runIdsIn } from '../activities/executors/local/runners';
import { DAY_MS } from '../core/duration';
import { cacheLimitOf } from '../core/host/disk';
import { discardFolder, readIfPresent } from '../core/host/files';
import type { Home } from '../core/host/home';
import { clearScratch } from '../core/host/scratch';
import type { ServiceContext } from '../services/context';
import { trimPackageCaches } from '../services/upkeep/package-caches';
import { findUnstoredBases } from '../store/repos/history-packs';
import {
  findAbandonedWorkspaces,
  findKeptWorkspaces,
  findLiveRuns,
  findReposInUse,
  forgetAbandonedWorkspace,
} from '../store/upkeep/workspaces';

/**
 * Empties /tmp and the home of each run that has ended and kept its folder, but for any checkout there.
 * It only reads the database, so it works on a full disk. Returns how many had something, or would.
 */
export async function clearKeptFolders({ database }: ServiceContext, home: Home, dryRun: boolean): Promise<number> {
  const kept = await findKeptWorkspaces(database, runIdsIn(home));
  let count = 0;
  for (const { id } of kept) if ((await clearScratch(runFolder(home, id), { dryRun })).bytes > 0) count++;
  return count;
}

/** Cleans this process's own home. Returns how many folders of each kind went, or would. */
export async function cleanDisk(
  { config, database, vcs }: ServiceContext,
  home: Home,
  dryRun: boolean,
): Promise<Record<string, number>> {
  const { cacheDays, packageCacheBytes } = config.retention;
  const idleSince = Date.now() - cacheDays * DAY_MS;

  // Workspaces borrow a mirror's objects, and a mirror may be the only place that has a base which is not stored yet.
  const urlsInUse = async (): Promise<(string | undefined)[]> => {
    const rows = await findReposInUse(database, idleSince);
    return [...rows, ...(await findUnstoredBases(database))].map(({ url }) => url);
  };

  const abandoned = await findAbandonedWorkspaces(database, readIfPresent(home.path('host-id')));
  for (const { runId } of dryRun ? [] : abandoned) {
    await discardFolder(runFolder(home, runId), home.path('trash'));
    await forgetAbandonedWorkspace(database, runId);
  }
  // Any download can be made again.
  const maxBytes = cacheLimitOf(home.root, config.limits.diskReserveBytes, packageCacheBytes);
  return {
    workspaces: abandoned.length,
    treeRepositories: await vcs.dropIdleTrees(dryRun),
    mirrors: await vcs.dropIdleMirrors(idleSince, urlsInUse, dryRun),
    packageCaches: await trimPackageCaches(home, () => findLiveRuns(database), { idleSince, maxBytes, dryRun }),
    images: await trimImages(config, home, dryRun),
    mirrorsRepacked: await vcs.repackMirrors(dryRun),
  };
}
