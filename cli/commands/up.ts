import { fork } from 'node:child_process';
import { mkdirSync, openSync } from 'node:fs';
import { dirname } from 'node:path';
import { messageOf } from '../../core/errors';
import { Home } from '../../core/host/home';
import type { Role } from '../../plane';
import { note, result } from '../output';

interface UpFlags {
  home?: string;
  host: string;
  port: number;
  role: Role;
  config?: string;
  devTokens?: boolean;
  detach?: boolean;
}

interface Ready {
  url: string;
  home: string;
  pid: number;
  temporalAddress: string;
  temporalUiUrl?: string;
}

type Message = { say: string } | { ready: Ready } | { error: string };

/** Marks the process that `--detach` starts. */
const DETACHED = 'METAPROMPT_DETACHED';
const STOP_MS = 12_000;

/** The plane is slow to load, so only the commands that work on a home folder load it. */
export const loadPlane = (): Promise<typeof import('../../plane')> => import('../../plane');

export async function up(flags: UpFlags): Promise<void> {
  const home = new Home(flags.home);
  const detached = !!process.env[DETACHED];
  delete process.env[DETACHED];
  if (flags.detach && !detached) return printReady(await detach(home));

  const tell = (message: Message): Promise<unknown> =>
    new Promise((resolve) => (detached && process.connected ? process.send?.(message, resolve) : resolve(undefined)));
  const say = (text: string): void => (detached ? void tell({ say: text }) : note(text));
  const plane = await loadPlane()
    .then(({ startPlane }) => startPlane({ ...flags, home, devTokens: !!flags.devTokens, say }))
    .catch(async (error) => {
      await tell({ error: messageOf(error) });
      throw error;
    });

  const stop = async (code: number): Promise<void> => {
    // Stopping is a courtesy: the next plane recovers from a plain exit too.
    setTimeout(() => process.exit(code), STOP_MS);
    await plane.stop().catch(() => {});
    process.exit(code);
  };
  process.once('SIGTERM', () => void stop(0));
  process.once('SIGINT', () => {
    note('The plane is stopping, and runs go on. "metaprompt down" stops them and the embedded services too.');
    void stop(130);
  });
  const { url, temporalUiUrl, temporalAddress } = plane;
  const ready = { url, home: home.root, pid: process.pid, temporalAddress, temporalUiUrl };
  printReady(ready);
  await tell({ ready });
  await plane.running;
}

function printReady(ready: Ready): void {
  result(
    ready,
    `Metaprompt is ready at ${ready.url}\nSee it in a browser: metaprompt open${ready.temporalUiUrl ? `\nTemporal UI: ${ready.temporalUiUrl}` : ''}`,
  );
}

/** Runs this same command in the background, and waits until it is ready or has failed. */
function detach(home: Home): Promise<Ready> {
  mkdirSync(dirname(home.logFile), { recursive: true, mode: 0o700 });
  const log = openSync(home.logFile, 'a', 0o600);
  const child = fork(process.argv[1] as string, process.argv.slice(2), {
    detached: true,
    stdio: ['ignore', log, log, 'ipc'],
    env: { ...process.env, [DETACHED]: '1' },
  });
  return new Promise((resolve, reject) => {
    child.once('close', () => reject(new Error(`the plane ended before it was ready; see ${home.logFile}`)));
    child.on('message', (message: Message) => {
      if ('say' in message) note(message.say);
      else if ('error' in message) reject(new Error(message.error));
      else {
        child.disconnect();
        child.unref();
        resolve(message.ready);
      }
    });
  });
}

export async function installTools(): Promise<void> {
  const folder = await (await loadPlane()).installAllTools(note);
  result({ folder }, folder);
}
