import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { constants } from 'node:os';
import type { Readable, Writable } from 'node:stream';
import { descendantsOf, killMarked, MARK_VARIABLE, signal } from '../core/host/processes';
import { GIT_MARK } from '../core/host/run-folder';
import type { Service } from '../core/runs/launch';
import { shellQuote } from '../core/text';
import type { Purpose, Sandbox, Wrapped } from './sandbox/sandbox';

export interface Command {
  argv: readonly string[];
  env: Record<string, string>;
  /** Default: the workspace. */
  cwd?: string;
  /** Without it, stdin is empty. */
  openStdin?: boolean;
  preparation?: Preparation;
}

/** A program that must succeed in a command's sandbox before the command starts. What it leaves running stays. */
export interface Preparation extends Pick<Command, 'argv' | 'env'> {
  /** Those that have an image, and so start beside the sandbox. */
  services: Record<string, Service>;
  /** Is given its stdout, and the function that ends the sandbox. */
  watch(output: Readable, stop: () => void): void;
}

export interface RunningCommand {
  stdin: Writable;
  stdout: Readable;
  stderr: Readable;
  /** Its exit code, once all that it started has ended too. A signal gives 128 plus its number. */
  exited: Promise<number>;
  /** SIGTERM to the whole tree, then SIGKILL. */
  stop(): void;
}

const STOP_GRACE_MS = 1000;
/** For output that a process beyond our reach still holds open. */
const OUTPUT_GRACE_MS = 1000;
/** The command arrives on a pipe, so that a sandbox can start before it is known, and no secret is in argv. */
const AWAIT_COMMAND = 'command=$(cat <&3); exec 3<&-; eval "$command"';

function scriptFor({ argv, env }: Pick<Command, 'argv' | 'env'>): string {
  const exports = Object.entries(env).flatMap(([name, value]) =>
    /^[A-Za-z_]\w*$/.test(name) ? `export ${name}=${shellQuote(value)}\n` : [],
  );
  return `${exports.join('')}exec ${argv.map(shellQuote).join(' ')}`;
}

interface Started {
  child: ChildProcessWithoutNullStreams;
  mark: string;
  exited: Promise<number>;
}

/** Starts a run's commands in its sandbox. Nothing that a command starts outlives it. */
export class Processes {
  /** The command line through which each sandbox starts, while a setup's snapshot is mounted. */
  entrance: readonly string[] = [];
  private readonly live = new Set<Started>();
  private spare?: Started;
  private count = 0;

  constructor(
    private readonly sandbox: Sandbox,
    private readonly hostWorkspace: string,
    private readonly mark: string,
    /** Shell that comes before each of the run's own commands. */
    private readonly prelude = '',
  ) {}

  /** Gets the next command's sandbox going while git is at work. That command can have no `preparation`. */
  warmUp(): void {
    this.spare ??= this.open('run');
  }

  start({ argv, env, cwd, openStdin, preparation }: Command, purpose: Purpose = 'run'): RunningCommand {
    const started = (purpose === 'run' && this.spare) || this.open(purpose, preparation);
    if (started === this.spare) this.spare = undefined;
    const { child, exited } = started;
    for (const output of [child.stdout, child.stderr]) output.off('readable', keepBuffered);
    const prepare = preparation ? `(${scriptFor(preparation)}) </dev/null >&4 4>&- || exit\nexec 4>&-\n` : '';
    preparation?.watch(child.stdio[4] as Readable, () => this.stop(started));
    const enter = cwd ? `cd ${shellQuote(cwd)} || exit\n` : '';
    (child.stdio[3] as Writable).end(
      `${purpose === 'run' ? this.prelude : ''}${prepare}${enter}${scriptFor({ argv, env })}${openStdin ? '' : ' </dev/null'}\n`,
    );
    const letGo = (): void => {
      for (const stream of child.stdio) stream?.destroy();
    };
    exited.then(() => setTimeout(() => setImmediate(letGo), OUTPUT_GRACE_MS).unref(), letGo);
    return { stdin: child.stdin, stdout: child.stdout, stderr: child.stderr, exited, stop: () => this.stop(started) };
  }

  /** The command line by which another process can run a git script, given as one more argument. */
  wrapForGit(): string[] {
    return [...this.sandbox.wrap('eval "$1"', 'git'), 'sh'];
  }

  killAll(): void {
    for (const started of this.live) this.kill(started);
  }

  private open(purpose: Purpose, preparation?: Preparation): Started {
    const mark = `${this.mark}${++this.count}/${purpose === 'git' ? GIT_MARK : ''}`;
    const alone = this.sandbox.wrap(AWAIT_COMMAND, purpose);
    const { services = {} } = preparation ?? {};
    const beside = Object.keys(services).length ? this.sandbox.withServices?.(alone, services) : undefined;
    const { argv, afterwards }: Wrapped = beside ?? { argv: alone };
    const [program, ...args] = [...this.entrance, ...argv] as [string, ...string[]];
    const env = { PATH: process.env.PATH || '/usr/local/bin:/usr/bin:/bin', [MARK_VARIABLE]: mark };
    const child = spawn(program, args, {
      cwd: this.hostWorkspace,
      env,
      detached: true,
      stdio: Array(preparation ? 5 : 4).fill('pipe'),
    }) as ChildProcessWithoutNullStreams;
    for (const stream of child.stdio) stream?.on('error', () => {});
    // Node would otherwise discard the output of a spare sandbox that failed to start.
    for (const output of [child.stdout, child.stderr]) output.on('readable', keepBuffered);
    const exited = new Promise<number>((resolve, reject) => {
      child.once('error', reject).once('exit', (code, signalName) => {
        if (!this.sandbox.contains) this.kill(started);
        this.live.delete(started);
        afterwards?.();
        resolve(code ?? 128 + constants.signals[signalName ?? 'SIGKILL']);
      });
    });
    const started = { child, mark, exited };
    this.live.add(started);
    return started;
  }

  private stop(started: Started): void {
    const { pid } = started.child;
    if (!pid || !this.live.has(started)) return;
    // Bubblewrap itself is spared, as its end would cut the others' time short.
    for (const target of this.sandbox.contains ? descendantsOf(pid).slice(1) : [pid, ...descendantsOf(pid)])
      signal(target, 'SIGTERM');
    setTimeout(() => this.kill(started), STOP_GRACE_MS).unref();
  }

  private kill(started: Started): void {
    const { pid } = started.child;
    if (!pid || !this.live.has(started)) return;
    if (!this.sandbox.contains) for (const target of descendantsOf(pid)) signal(target, 'SIGKILL');
    signal(-pid, 'SIGKILL');
    if (!this.sandbox.contains) killMarked(started.mark);
  }
}

function keepBuffered(): void {}

/** Starts a command unless `signal` has aborted, and stops the command when it does. */
export function startUntil(signal: AbortSignal, start: () => RunningCommand): RunningCommand {
  signal.throwIfAborted();
  const command = start();
  signal.addEventListener('abort', command.stop);
  const forget = (): void => signal.removeEventListener('abort', command.stop);
  command.exited.then(forget, forget);
  return command;
}
