// Whether a run's folder can be trusted after the machine has restarted. Nothing syncs its files as they are written.
import { existsSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { syncDisk, syncPath, writeDurably } from './durable';

/** Exists while all the folder's files are on the disk. */
const SYNCED_FILE = 'synced';
/** The machine went down while they were not. */
const SUSPECT_FILE = 'suspect';

const isSynced = (folder: string): boolean => existsSync(join(folder, SYNCED_FILE));

/** For folders of one home, in which no command runs any more. */
export function syncRunFolders(folders: readonly string[]): void {
  const unsynced = folders.filter((folder) => !isSynced(folder));
  if (unsynced[0]) syncDisk(dirname(unsynced[0]));
  for (const folder of unsynced.filter(existsSync)) writeDurably(join(folder, SYNCED_FILE), '');
}

/** Comes before a new attempt changes the folder. */
export function markInUse(folder: string): void {
  if (!isSynced(folder)) return;
  rmSync(join(folder, SYNCED_FILE));
  syncPath(folder);
}

export function suspectUnlessSynced(folder: string): void {
  if (!isSynced(folder)) writeDurably(join(folder, SUSPECT_FILE), '');
}

export function isSuspect(folder: string): boolean {
  return existsSync(join(folder, SUSPECT_FILE));
}
