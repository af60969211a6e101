// Which runs share setup snapshots, and when a snapshot is deleted.
import { existsSync, rmdirSync, rmSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { orUndefined } from '../../../core/errors';
import { namesIn, pathsIn } from '../../../core/host/files';
import type { Home } from '../../../core/host/home';
import { sha256 } from '../../../core/host/ids';
import { MANIFEST_FILE, madeAt, SETUPS_FOLDER, SNAPSHOT_MS, USERS_FOLDER } from '../../../core/host/setup-snapshots';
import type { RunRecord } from '../../../core/runs/run';
import { bytesIn } from '../../../services/upkeep/package-caches';
import { runFolder } from './runners';
import type { Trash } from './trash';

/** A run compares its files with each snapshot of its setup in turn. */
const MOST_OF_ONE_SETUP = 8;
/** A runner makes a snapshot's folder, and then marks it as its own. */
const NEW_MS = 10_000;

/** A setup may read an asset, whose changes nobody sees, so a run that has one shares nothing. */
export function setupFolderFor(
  home: Home,
  { owner, source, definition, inherited, rootRunId }: RunRecord,
): string | undefined {
  if (definition.assets.length) return undefined;
  const scope = [owner, source?.url, definition.network, definition.config, inherited.trigger && rootRunId];
  return home.path(...SETUPS_FOLDER, sha256(JSON.stringify(scope)).slice(0, 32));
}

export class SetupSnapshots {
  /** A whole snapshot never changes. */
  private sizes = new Map<string, number>();

  constructor(
    private readonly home: Home,
    private readonly trash: Trash,
  ) {}

  /** Withdraws those that are old, or beyond `maxBytes`, and deletes each such one once no run has it. */
  async sweep(maxBytes: number): Promise<void> {
    const scopes = pathsIn(this.home.path(...SETUPS_FOLDER));
    const keys = scopes.flatMap(pathsIn);
    const timeOf = (snapshot: string): number => madeAt(basename(snapshot));
    const sizes = new Map<string, number>();
    const counts = new Map<string, number>();
    let total = 0;
    for (const snapshot of keys.flatMap(pathsIn).sort((a, b) => timeOf(b) - timeOf(a))) {
      const manifest = join(snapshot, MANIFEST_FILE);
      if (existsSync(manifest)) {
        const size = this.sizes.get(snapshot) ?? (await bytesIn(snapshot));
        const count = counts.get(dirname(snapshot)) ?? 0;
        if (total + size <= maxBytes && count < MOST_OF_ONE_SETUP && timeOf(snapshot) > Date.now() - SNAPSHOT_MS) {
          total += size;
          sizes.set(snapshot, size);
          counts.set(dirname(snapshot), count + 1);
          continue;
        }
        // A runner marks a snapshot as its own and then looks for the manifest, so one of us sees the other.
        rmSync(manifest, { force: true });
      }
      const isHeld = namesIn(join(snapshot, USERS_FOLDER)).some((runId) => existsSync(runFolder(this.home, runId)));
      if (!isHeld && timeOf(snapshot) < Date.now() - NEW_MS) this.trash.add(snapshot);
    }
    this.sizes = sizes;
    // Only the empty ones go.
    for (const folder of [...keys, ...scopes]) orUndefined(() => rmdirSync(folder));
  }
}
