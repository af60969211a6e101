import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { pathBytes, rawPath, walk } from '../core/host/file-tree';
import { readIfPresent, removeFolder } from '../core/host/files';

/**
 * Deletes what a power cut may have left of a mirror's writes after the time `since`. The next fetch brings it back.
 * Git syncs its packs, but not its refs, and git-lfs syncs nothing.
 */
export async function mendMirror(gitDir: string, since: number): Promise<void> {
  const shallow = readIfPresent(join(gitDir, 'shallow'));
  if (shallow !== undefined && !/^(\w+\n)+$/.test(shallow)) return removeFolder(gitDir);
  const top = rawPath(gitDir);
  await walk(top, (path, stats) => {
    const name = path.slice(top.length + 1);
    const isDamaged = (): boolean =>
      name.endsWith('.lock') ||
      (name.startsWith('lfs/') && stats.mtimeMs >= since) ||
      (name.startsWith('refs/') && !/^(\w{40,}|ref: \S+)\n$/.test(readFileSync(pathBytes(path), 'latin1')));
    if (stats.isFile() && isDamaged()) rmSync(pathBytes(path));
    return name !== 'objects';
  });
}
