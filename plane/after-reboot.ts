// Caches and workspaces are written with no sync, for speed. After a power cut, any of their files may be cut short.
import { rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { runFolder, runIdsIn } from '../activities/executors/local/runners';
import { syncDisk, writeDurably } from '../core/host/durable';
import { pathsIn, readIfPresent, removeFolder } from '../core/host/files';
import type { Home } from '../core/host/home';
import { bootId } from '../core/host/processes';
import { MANIFEST_FILE, SETUPS_FOLDER } from '../core/host/setup-snapshots';
import { suspectUnlessSynced, syncRunFolders } from '../core/host/synced-runs';
import { mendMirror } from '../vcs/mend-mirror';

/** Has the files of stopped runs outlast a restart of the machine, unless one has come between already. */
export function syncRuns(home: Home): void {
  if (readIfPresent(home.path('boot-id')) === bootId())
    syncRunFolders(runIdsIn(home).map((runId) => runFolder(home, runId)));
}

/** At a plane's first start since the machine's, puts out of use all that may be damaged. */
export async function recoverFromReboot(home: Home): Promise<void> {
  const file = home.path('boot-id');
  const last = readIfPresent(file);
  if (last === bootId()) return;
  if (last !== undefined) {
    for (const runId of runIdsIn(home)) suspectUnlessSynced(runFolder(home, runId));
    // A snapshot with no manifest is offered to no run, and stays while one has it.
    for (const snapshot of pathsIn(home.path(...SETUPS_FOLDER))
      .flatMap(pathsIn)
      .flatMap(pathsIn))
      rmSync(join(snapshot, MANIFEST_FILE), { force: true });
    await removeFolder(home.path('cache', 'trees'));
    for (const gitDir of pathsIn(home.path('cache', 'mirrors'))) await mendMirror(gitDir, statSync(file).mtimeMs);
    syncDisk(home.root);
  }
  writeDurably(file, bootId());
}
