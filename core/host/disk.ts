import { statfsSync } from 'node:fs';
import { DEFAULT_DISK_RESERVE_BYTES } from '../bounds';
import { messageOf } from '../errors';

const LEAST_BYTES = 1 << 20;
/** The last two messages are git's on a full disk, and do not name the cause. */
const NO_SPACE = /no space left on device|disk quota exceeded|unable to write new.index|couldn't write '.*\.lock'/i;

export interface Space {
  bytes: number;
  files: number;
}

/**
 * The free space on the file system of `folder`. What it does not count, or will not tell, is endless.
 * The blocks that only root may use are left out unless asked for, since Postgres never runs as root.
 */
export function freeSpaceOf(folder: string, { asRoot = false } = {}): Space {
  try {
    const { bsize, blocks, bfree, bavail, files, ffree } = statfsSync(folder);
    return {
      bytes: blocks > 0 ? bsize * (asRoot ? bfree : bavail) : Infinity,
      files: files > 0 ? ffree : Infinity,
    };
  } catch {
    return { bytes: Infinity, files: Infinity };
  }
}

/** Whether the file system of `folder` has next to no room left, in bytes or in files. */
export function isFull(folder: string): boolean {
  const { bytes, files } = freeSpaceOf(folder, { asRoot: process.getuid?.() === 0 });
  return bytes < LEAST_BYTES || files === 0;
}

const mostFreeBytes = new Map<string, number>();

/** The default reserve gives way on a disk that never had much room, where it would hold up every run. */
export function diskReserveOf(home: string, configuredBytes: number): { reserveBytes: number; isShort: boolean } {
  const { bytes } = freeSpaceOf(home);
  const most = Math.max(bytes, mostFreeBytes.get(home) ?? 0);
  mostFreeBytes.set(home, most);
  const reserveBytes =
    configuredBytes === DEFAULT_DISK_RESERVE_BYTES ? Math.min(configuredBytes, Math.floor(most / 4)) : configuredBytes;
  return { reserveBytes, isShort: bytes < reserveBytes || isFull(home) };
}

/** How large a cache may be. It holds no more than is left for runs, so that it gives way before a run has to. */
export function cacheLimitOf(home: string, configuredReserveBytes: number, retainedBytes: number): number {
  const { reserveBytes, isShort } = diskReserveOf(home, configuredReserveBytes);
  return isShort ? 0 : Math.min(retainedBytes, freeSpaceOf(home).bytes - reserveBytes);
}

/** Whether an error says that a disk was full. What failed so can work later. */
export function isOutOfSpace(error: unknown): boolean {
  return NO_SPACE.test(messageOf(error));
}
