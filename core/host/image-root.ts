// An unpacked image is a stranger's tree of files. Its links are followed as they would be inside it, never on the host.
import { lstatSync, readdirSync, readlinkSync, type Stats } from 'node:fs';
import { dirname, join } from 'node:path';
import { orUndefined, Refusal } from '../errors';
import { isInside } from './bubblewrap';

const MOST_LINKS = 40;
/** A sandbox brings its own. */
export const MOUNTED_FOLDERS = ['/proc', '/dev', '/sys', '/tmp', '/run'];
/** Docker's images of PostgreSQL, MySQL, Redis and MongoDB know this user, and a pod's services have it too. */
export const SERVICE_USER = 999;

/** The path, from the image's root, with no link left in it. It need not exist. */
export function resolveInImage(root: string, path: string): string {
  const parts = path.split('/');
  let [resolved, links] = ['/', 0];
  for (let part = parts.shift(); part !== undefined; part = parts.shift()) {
    const next = join(resolved, part);
    const target = next === '/' ? undefined : orUndefined(() => readlinkSync(root + next));
    if (target === undefined) resolved = next;
    else if (++links > MOST_LINKS) throw new Refusal(409, `the image's ${path} is a loop of links`);
    else {
      resolved = target.startsWith('/') ? '/' : dirname(next);
      parts.unshift(...target.split('/'));
    }
  }
  return resolved;
}

export function statInImage(root: string, path: string): Stats | undefined {
  return orUndefined(() => lstatSync(root + resolveInImage(root, path)));
}

/**
 * Bubblewrap's arguments for the image as a read-only root. A mount point cannot be made in a read-only folder, so
 * each folder on the way to one of `targets` is made anew, with the image's entries in it.
 */
export function imageMounts(root: string, targets: readonly string[]): string[] {
  const show = (folder: string): string[] => {
    const real = resolveInImage(root, folder);
    return readdirSync(root + real, { withFileTypes: true }).flatMap((entry) => {
      const path = join(folder, entry.name);
      if (MOUNTED_FOLDERS.includes(path) || targets.includes(path)) return [];
      if (targets.some((target) => isInside(target, path)))
        return statInImage(root, path)?.isDirectory() ? ['--dir', path, ...show(path)] : [];
      if (real !== folder) return ['--symlink', join(real, entry.name), path];
      if (entry.isSymbolicLink()) return ['--symlink', readlinkSync(root + path), path];
      return entry.isDirectory() || entry.isFile() ? ['--ro-bind', root + path, path] : [];
    });
  };
  return [...show('/'), '--ro-bind-try', '/sys', '/sys'];
}
