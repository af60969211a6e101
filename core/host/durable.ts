// Writes that outlast a power cut. All others may come back empty or cut short.
import { execFileSync } from 'node:child_process';
import { closeSync, fsyncSync, mkdirSync, openSync, renameSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';

/** Puts a file's content on the disk, or a folder's list of names. */
export function syncPath(path: string): void {
  const descriptor = openSync(path, 'r');
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

/** As `writePrivate`, and on the disk when it returns. */
export function writeDurably(file: string, content: string | Buffer): void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  const draft = `${file}.${process.pid}.draft`;
  writeFileSync(draft, content, { mode: 0o600 });
  syncPath(draft);
  renameSync(draft, file);
  syncPath(dirname(file));
}

/** Writes out the whole file system that holds `path`, which is quicker than a sync for each file of a tree. */
export function syncDisk(path: string): void {
  execFileSync('/bin/sync', process.platform === 'linux' ? ['-f', path] : []);
}
