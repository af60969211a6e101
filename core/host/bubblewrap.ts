import { lstatSync, readlinkSync } from 'node:fs';

/** Where a sandbox has the run's own folders. */
export const INSIDE = '/run/metaprompt';

/** Where a sandbox has a program that the runner puts on its PATH. */
export function commandPath(name: string): string {
  return `${INSIDE}/share/bin/${name}`;
}

/** A sandbox has its own namespaces and no capabilities, and dies with its runner. */
export const ISOLATION = [
  '--unshare-user',
  '--unshare-pid',
  '--unshare-net',
  '--unshare-ipc',
  '--unshare-uts',
  '--unshare-cgroup-try',
  '--die-with-parent',
  '--cap-drop',
  'ALL',
  '--proc',
  '/proc',
  '--dev',
  '/dev',
];

export const SYSTEM_FOLDERS = [
  '/usr',
  '/bin',
  '/sbin',
  '/lib',
  '/lib32',
  '/lib64',
  '/etc',
  '/opt',
  '/nix',
  '/snap',
  '/sys',
];

/** The operating system, read-only. Nothing else of the machine is there unless it is added. */
export function systemMounts(): string[] {
  return SYSTEM_FOLDERS.flatMap((folder) => {
    const stats = lstatSync(folder, { throwIfNoEntry: false });
    if (!stats) return [];
    return stats.isSymbolicLink() && /^\/?usr\//.test(readlinkSync(folder))
      ? ['--symlink', readlinkSync(folder), folder]
      : ['--ro-bind', folder, folder];
  });
}

export function isInside(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder.endsWith('/') ? folder : `${folder}/`);
}
