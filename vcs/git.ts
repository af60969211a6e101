import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer, text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { TransientError } from '../core/errors';
import { isOutOfAttempts } from '../core/host/activity-attempt';
import { isFull, isOutOfSpace } from '../core/host/disk';
import { writePrivate } from '../core/host/files';
import type { RunGit } from '../core/repos/links';

export interface GitOptions {
  input?: string | Buffer | AsyncIterable<Buffer>;
  /** Replaces the sealed default. */
  env?: NodeJS.ProcessEnv;
  /** Exit codes besides 0 that are an answer. */
  allow?: number[];
  timeoutMs?: number;
  /** Let git find the repository itself, as with `-C`. */
  discover?: boolean;
}

export class GitError extends Error {}

/** No user or system config, so that no hook, filter or driver runs in the plane. */
export const SEALED_ENV: NodeJS.ProcessEnv = {
  PATH: process.env.PATH,
  LC_ALL: 'C',
  GIT_CONFIG_GLOBAL: '/dev/null',
  GIT_CONFIG_NOSYSTEM: '1',
  GIT_AUTHOR_NAME: 'Metaprompt',
  GIT_AUTHOR_EMAIL: 'metaprompt@localhost',
  GIT_COMMITTER_NAME: 'Metaprompt',
  GIT_COMMITTER_EMAIL: 'metaprompt@localhost',
};

function start(
  gitDir: string,
  args: readonly string[],
  options: GitOptions,
): { child: ChildProcessWithoutNullStreams; exited: Promise<{ code: number; stderr: string }> } {
  const { input = '', env = SEALED_ENV, allow = [], timeoutMs, discover } = options;
  const child = spawn('git', args, {
    env: discover ? env : { ...env, GIT_DIR: gitDir },
    cwd: gitDir,
    timeout: timeoutMs,
  });
  const fed = pipeline(Readable.from(input), child.stdin).catch((error) => error);
  const closed = new Promise<number | null>((resolve, reject) => child.once('error', reject).once('close', resolve));
  const exited = Promise.all([closed, text(child.stderr), fed]).then(([code, stderr, feedError]) => {
    if (code === 0 || (code && allow.includes(code))) return { code, stderr };
    // Git only sees its input cut short; the cause is on our side.
    if (feedError && !/EPIPE|PREMATURE_CLOSE|DESTROYED/.test(feedError.code ?? '')) throw feedError;
    // A full disk is not a `GitError`, since it says nothing about the repository and is transient.
    if (isOutOfSpace(stderr) || isFull(gitDir)) throw new Error(`no space left on device for ${gitDir}`);
    if (code === null && !child.killed) {
      const message = `git was ended by ${child.signalCode}`;
      throw isOutOfAttempts() ? new GitError(`${message} again and again`) : new TransientError(message);
    }
    throw new GitError(stderr.trim() || `git ${args[0]} ${code ? `exited with code ${code}` : 'took too long'}`);
  });
  exited.catch(() => {});
  return { child, exited };
}

export async function gitBytes(
  gitDir: string,
  args: readonly string[],
  options: GitOptions = {},
): Promise<{ code: number; stdout: Buffer; stderr: string }> {
  const { child, exited } = start(gitDir, args, options);
  const [stdout, exit] = await Promise.all([buffer(child.stdout), exited]);
  return { ...exit, stdout };
}

export async function git(gitDir: string, args: readonly string[], options?: GitOptions): Promise<string> {
  return (await gitBytes(gitDir, args, options)).stdout.toString().trim();
}

export function gitIn(gitDir: string): RunGit {
  return async (args, input = '') =>
    (await gitBytes(gitDir, args, { input: Buffer.from(input, 'latin1') })).stdout.toString('latin1');
}

/** Those of these objects that the repository has. */
export async function objectsAmong(gitDir: string, shas: readonly string[]): Promise<string[]> {
  if (shas.length === 0) return [];
  const input = `${[...new Set(shas)].join('\n')}\n`;
  const lines = await git(gitDir, ['cat-file', '--batch-check=%(objectname)'], { input });
  return lines.split('\n').filter((line) => !line.endsWith(' missing'));
}

/** Returns the fields of output that `-z` has separated. */
export async function gitFields(gitDir: string, args: readonly string[]): Promise<string[]> {
  return (await gitBytes(gitDir, args)).stdout.toString().split('\0').slice(0, -1);
}

/** Throws at the end if git failed, so that half an output is never taken for a whole one. */
export async function* gitStream(
  gitDir: string,
  args: readonly string[],
  options: GitOptions = {},
): AsyncGenerator<Buffer> {
  const { child, exited } = start(gitDir, args, options);
  try {
    yield* child.stdout;
    await exited;
  } finally {
    child.kill();
  }
}

/** Returns `tree` with these changes, each a line of `update-index --index-info` that ends in a NUL. */
export async function editTree(gitDir: string, tree: string, changes: Buffer, env = SEALED_ENV): Promise<string> {
  await git(gitDir, ['read-tree', tree], { env });
  await git(gitDir, ['update-index', '-z', '--index-info'], { env, input: changes });
  return git(gitDir, ['write-tree'], { env });
}

/** `git init --bare`, without the cost of a process. Nothing in it is ever collected. */
export function initBare(gitDir: string, write = writePrivate): void {
  for (const folder of ['objects/info', 'refs']) mkdirSync(join(gitDir, folder), { recursive: true });
  write(
    join(gitDir, 'config'),
    '[core]\nbare = true\nhooksPath = /dev/null\n[gc]\nauto = 0\n[maintenance]\nauto = false\n',
  );
  // HEAD is written last and atomically, since its presence marks the repository as complete.
  write(join(gitDir, 'HEAD'), 'ref: refs/heads/main\n');
}

export async function checkGitVersion(): Promise<void> {
  const advice = 'Metaprompt needs git 2.38 or newer on its PATH. Install it with your package manager.';
  const version = await git('/', ['--version']).catch(() => {
    throw new Error(`git was not found. ${advice}`);
  });
  const [major = 0, minor = 0] = version.match(/\d+/g)?.map(Number) ?? [];
  if (major * 1000 + minor < 2038) throw new Error(`This is ${version}. ${advice}`);
}
