import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { codeOf } from '../errors';

export function readIfPresent(file: string): string | undefined {
  try {
    return readFileSync(file, 'utf8');
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw error;
  }
}

/** For files that only we write. One that a power cut left empty or zeroed counts as absent. */
export function readJson<Value>(file: string): Value | undefined {
  const text = readIfPresent(file);
  return text && !text.includes('\0') ? JSON.parse(text) : undefined;
}

/** Readable by its owner alone, and never seen half written. */
export function writePrivate(file: string, content: string | Buffer): void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  const draft = `${file}.${process.pid}.draft`;
  try {
    writeFileSync(draft, content, { mode: 0o600 });
    renameSync(draft, file);
  } catch (error) {
    rmSync(draft, { force: true });
    throw error;
  }
}

export function writeJson(file: string, value: unknown): void {
  writePrivate(file, JSON.stringify(value));
}

/**
 * Also removes what a tool has made read-only, as Go does with its modules. In another process, since
 * Node's own `rm` queues a call for every file at once, ahead of all else that needs its threads.
 */
export async function removeFolder(...folders: string[]): Promise<void> {
  const script = 'rm -rf -- "$@" 2>/dev/null || { chmod -R -- u+rwX "$@" 2>/dev/null; rm -rf -- "$@"; }';
  await promisify(execFile)('/bin/sh', ['-c', script, 'sh', ...folders]);
}

/** The names in a folder, or none if it does not exist. */
export function namesIn(folder: string): string[] {
  return existsSync(folder) ? readdirSync(folder) : [];
}

/** Moves a folder into `trash` before it deletes it, so that nobody finds half of it in its place. */
export async function discardFolder(folder: string, trash: string): Promise<void> {
  if (!existsSync(folder)) return;
  const aside = join(trash, `${basename(folder).slice(0, 100)}.${Date.now()}.old`);
  mkdirSync(trash, { recursive: true });
  renameSync(folder, aside);
  await removeFolder(aside);
}

/** As `namesIn`, with the folder before each name. */
export function pathsIn(folder: string): string[] {
  return namesIn(folder).map((name) => join(folder, name));
}
