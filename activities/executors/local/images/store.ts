// The unpacked images of a home folder.
//   cache/images/
//     roots/ID/       rootfs/ and image.json, moved here once whole. ID is the digest, or a hash of it and added packages
//       users/RUN     one for each run that has it, which keeps it from being deleted
//     names/HASH      the digest that a name had when its registry was last asked, or that it has for one tree of runs
//     drafts/         what is being pulled or built
import { existsSync, mkdirSync, renameSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { orUndefined } from '../../../../core/errors';
import { discardFolder, namesIn, pathsIn, readJson, removeFolder, writeJson } from '../../../../core/host/files';
import type { Home } from '../../../../core/host/home';
import { newId, sha256 } from '../../../../core/host/ids';
import type { ImageSettings, UnpackedImage } from '../../../../core/protocol/runner';
import { bytesIn } from '../../../../services/upkeep/package-caches';
import { runFolder } from '../runners';
import { runTool } from './tool';

const RECORD = 'image.json';
/** An image is marked as a run's before the run has a folder. */
const NEW_MS = 10_000;

type ImageRecord = ImageSettings & { bytes: number };

const changedAt = (path: string): number => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

export class ImageStore {
  constructor(private readonly home: Home) {}

  private path(...parts: string[]): string {
    return this.home.path('cache', 'images', ...parts);
  }

  recall(key: string): { digest: string; at: number } | undefined {
    return readJson(this.path('names', sha256(key)));
  }

  remember(key: string, digest: string): void {
    writeJson(this.path('names', sha256(key)), { digest, at: Date.now() });
  }

  /** The image, if it is here. It then stays for as long as the run has its folder. */
  take(id: string, runId: string): UnpackedImage | undefined {
    const folder = this.path('roots', id);
    const record = readJson<ImageRecord>(join(folder, RECORD));
    if (!record) return undefined;
    writeFileSync(join(folder, 'users', runId), '');
    utimesSync(join(folder, RECORD), new Date(), new Date());
    return { ...record, id, root: join(folder, 'rootfs') };
  }

  /** `make` puts `rootfs` in the folder that it is given. If it fails, nothing is left. */
  async add(id: string, signal: AbortSignal, make: (draft: string) => Promise<ImageSettings>): Promise<void> {
    const draft = this.path('drafts', newId('image'));
    mkdirSync(join(draft, 'users'), { recursive: true, mode: 0o700 });
    try {
      const { env, command, workingDir } = await make(draft);
      const leftovers = namesIn(draft).filter((name) => !['rootfs', 'users'].includes(name));
      await removeFolder(...leftovers.map((name) => join(draft, name)));
      writeJson(join(draft, RECORD), { env, command, workingDir, bytes: await bytesIn(draft) });
      // A power cut must not leave an image that looks whole and has empty files.
      await runTool(['sync', '--file-system', draft], { signal });
      await discardFolder(this.path('roots', id), this.home.path('trash'));
      mkdirSync(this.path('roots'), { recursive: true });
      renameSync(draft, this.path('roots', id));
    } finally {
      await removeFolder(draft);
    }
  }

  /** Deletes what a plane that died was making. */
  dropDrafts(): Promise<void> {
    return discardFolder(this.path('drafts'), this.home.path('trash'));
  }

  /** Deletes the images that no run has, if they are idle or beyond `maxBytes`. Returns how many went, or would. */
  async trim({
    idleSince,
    maxBytes,
    dryRun,
  }: {
    idleSince: number;
    maxBytes: number;
    dryRun?: boolean;
  }): Promise<number> {
    const usedAt = (folder: string): number => changedAt(join(folder, RECORD));
    let [total, count] = [0, 0];
    for (const folder of pathsIn(this.path('roots')).sort((a, b) => usedAt(b) - usedAt(a))) {
      const users = join(folder, 'users');
      const isRecent = usedAt(folder) > Date.now() - NEW_MS;
      const gone = namesIn(users).filter((runId) => !isRecent && !existsSync(runFolder(this.home, runId)));
      const isHeld = isRecent || namesIn(users).length > gone.length;
      for (const runId of dryRun ? [] : gone) rmSync(join(users, runId), { force: true });
      const bytes = orUndefined(() => readJson<ImageRecord>(join(folder, RECORD))?.bytes) ?? 0;
      if (isHeld || (total + bytes <= maxBytes && usedAt(folder) > idleSince)) total += bytes;
      else {
        count++;
        if (!dryRun) await discardFolder(folder, this.home.path('trash'));
      }
    }
    for (const file of dryRun ? [] : pathsIn(this.path('names')))
      if (changedAt(file) < idleSince) rmSync(file, { force: true });
    return count;
  }

  usage(): { count: number; bytes: number } {
    const records = namesIn(this.path('roots')).flatMap(
      (id) => readJson<ImageRecord>(this.path('roots', id, RECORD)) ?? [],
    );
    return { count: records.length, bytes: records.reduce((sum, { bytes }) => sum + bytes, 0) };
  }
}
