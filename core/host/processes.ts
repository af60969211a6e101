import { execFileSync } from 'node:child_process';
import { accessSync, constants, readdirSync, readFileSync, statSync } from 'node:fs';
import { delimiter, isAbsolute, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { orUndefined } from '../errors';

/** A pid with its start time, since pids are used again. */
export interface ProcessId {
  pid: number;
  started: string;
}

export const LINUX = process.platform === 'linux';
let thisBoot: string | undefined;

/** Differs after each start of the machine. */
export function bootId(): string {
  thisBoot ??= LINUX
    ? readFileSync('/proc/sys/kernel/random/boot_id', 'latin1').trim()
    : execFileSync('/usr/sbin/sysctl', ['-n', 'kern.bootsessionuuid'], { encoding: 'utf8' }).trim();
  return thisBoot;
}

/** Fields of /proc/PID/stat from the state on; undefined once the process is gone or a zombie. */
function statOf(pid: number): string[] | undefined {
  const stat = orUndefined(() => readFileSync(`/proc/${pid}/stat`, 'latin1'));
  const fields = stat?.slice(stat.lastIndexOf(')') + 2).split(' ');
  return fields?.[0] === 'Z' ? undefined : fields;
}

function ps(...args: string[]): string {
  return (
    orUndefined(() => execFileSync('/bin/ps', args, { encoding: 'utf8', env: {}, maxBuffer: 1 << 28 }).trim()) ?? ''
  );
}

export function identify(pid: number): ProcessId | undefined {
  if (!LINUX) {
    const started = ps('-o', 'lstart=', '-p', String(pid));
    return started ? { pid, started } : undefined;
  }
  const stat = statOf(pid);
  return stat && { pid, started: `${bootId()}/${stat[19]}` };
}

export function isAlive({ pid, started }: ProcessId): boolean {
  return identify(pid)?.started === started;
}

/** A negative pid means its process group. One that has already gone is no error. */
export function signal(pid: number, name: NodeJS.Signals): void {
  try {
    process.kill(pid, name);
  } catch {}
}

/** Asks a process to end, and ends it by force after `graceMs`. */
export async function terminate(id: ProcessId, graceMs: number, polite: NodeJS.Signals = 'SIGTERM'): Promise<void> {
  if (isAlive(id)) signal(id.pid, polite);
  for (const end = Date.now() + graceMs; isAlive(id); await sleep(20)) {
    if (Date.now() >= end) signal(id.pid, 'SIGKILL');
  }
}

function allPids(): number[] {
  return readdirSync('/proc').map(Number).filter(Number.isInteger);
}

/** Parents come before their children. */
export function descendantsOf(root: number): number[] {
  const pairs = LINUX
    ? allPids().map((pid) => [pid, Number(statOf(pid)?.[1])])
    : ps('-A', '-o', 'pid=,ppid=')
        .split('\n')
        .map((line) => line.trim().split(/\s+/).map(Number));
  const found = new Set([root]);
  for (const parent of found) for (const [pid, ppid] of pairs) if (ppid === parent) found.add(pid as number);
  return [...found].slice(1);
}

/** Every command of a run inherits this, which finds those that left their process group. */
export const MARK_VARIABLE = 'METAPROMPT_PROCESS_MARK';

/** Linux only. It is empty for a process that has gone, or is another user's. */
export function environmentOf(pid: number): string {
  return orUndefined(() => readFileSync(`/proc/${pid}/environ`, 'latin1')) ?? '';
}

/** Kills every process whose mark starts with `mark`. */
export function killMarked(mark: string): void {
  const entry = `${MARK_VARIABLE}=${mark}`;
  const carries = (pid: number): boolean => environmentOf(pid).includes(entry);
  // Again until none is left, as one may fork while the others die.
  for (let round = 0; round < 10; round++) {
    const pids = LINUX
      ? allPids().filter(carries)
      : ps('-AEww', '-o', 'pid=,command=')
          .split('\n')
          .flatMap((line) => (line.includes(entry) ? [Number.parseInt(line, 10)] : []));
    if (pids.length === 0) return;
    for (const pid of pids) signal(pid, 'SIGKILL');
  }
}

/** The full path of a program, as a shell would find it. */
export function findProgram(name: string, path = ''): string | undefined {
  const candidates = name.includes('/')
    ? [resolve(name)]
    : path
        .split(delimiter)
        .filter(isAbsolute)
        .map((folder) => join(folder, name));
  return candidates.find((file) =>
    orUndefined(() => {
      accessSync(file, constants.X_OK);
      return statSync(file).isFile();
    }),
  );
}
