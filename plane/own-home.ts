import { chmodSync, mkdirSync } from 'node:fs';
import type { StaticUser } from '../core/config';
import { codeOf } from '../core/errors';
import { writeDurably } from '../core/host/durable';
import { readIfPresent } from '../core/host/files';
import type { Home } from '../core/host/home';
import { newToken } from '../core/host/ids';
import { tryLock } from './lock';

export async function claimHome(home: Home): Promise<void> {
  mkdirSync(home.root, { recursive: true, mode: 0o700 });
  // Temporal's file and the runs' files are not private by themselves. In a pod the folder is not ours to change.
  try {
    chmodSync(home.root, 0o700);
  } catch (error) {
    if (codeOf(error) !== 'EPERM') throw error;
  }
  const { holder, release } = await tryLock(home.path('plane.lock'));
  if (release) process.on('exit', release);
  else
    throw new Error(
      `A plane is already running on the home ${home.root} (pid ${holder?.pid}). Use it, stop it with "metaprompt down", or choose another --home and --port.`,
    );
}

/** Whoever can read the home folder is the plane's admin. */
export function localAdmin(home: Home): StaticUser {
  const token = readIfPresent(home.tokenFile)?.trim() || newToken();
  writeDurably(home.tokenFile, `${token}\n`);
  return { user: 'admin', token, groups: [], admin: true };
}
