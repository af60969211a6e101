import { type ChildProcess, spawn } from 'node:child_process';
import { closeSync, existsSync, mkdirSync, openSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { orUndefined } from '../../../core/errors';
import { removeFolder, writeJson } from '../../../core/host/files';
import { newId } from '../../../core/host/ids';
import { identify, isAlive, type ProcessId } from '../../../core/host/processes';
import { isSuspect, markInUse } from '../../../core/host/synced-runs';
import { type LocalOptions, proxyVariables } from './boot';
import { RUNNER_LOG } from './runners';
import { makeTemplate } from './template';

interface Started {
  child: ChildProcess;
  id: ProcessId;
  /** Its working folder, in which it lays out a new workspace while it waits. */
  folder: string;
}

/**
 * Starts runner processes, which wait on stdin to be told their run. It always
 * keeps one ready, since Node's start-up would be a third of the time from one step to the next.
 */
export class Spawner {
  private spare?: Started;
  private hasStarted = false;
  private warming?: NodeJS.Immediate;

  constructor(private readonly options: LocalOptions) {}

  /** Hands out a runner. Its working folder becomes the run's, unless the run has a folder already. */
  take(folder: string): Started & { prepared: boolean } {
    // After a power cut, its outcome may say "succeeded" of files that are now empty. The last checkpoint is whole.
    if (isSuspect(folder)) this.drop(folder);
    markInUse(folder);
    const started = this.spare && isAlive(this.spare.id) ? this.spare : this.start('now');
    this.spare = undefined;
    this.warmUp();
    const prepared = !existsSync(folder);
    mkdirSync(dirname(folder), { recursive: true, mode: 0o700 });
    if (prepared) renameSync(started.folder, folder);
    else {
      renameSync(join(started.folder, RUNNER_LOG), join(folder, RUNNER_LOG));
      this.discard(started);
    }
    return { ...started, prepared };
  }

  private drop(folder: string): void {
    const aside = this.options.home.path('trash', newId('suspect'));
    mkdirSync(dirname(aside), { recursive: true });
    renameSync(folder, aside);
    removeFolder(aside).catch(() => {});
  }

  /** The next spare starts once the caller has told the last one its run. */
  warmUp(): void {
    this.warming ??= setImmediate(() => {
      this.warming = undefined;
      // If this fails, the next launch meets the same fault and reports it.
      this.spare ??= orUndefined(() => this.start('early'));
    });
  }

  /** A spare ends when its stdin does, so it also goes with a plane that is killed. */
  close(): void {
    clearImmediate(this.warming);
    this.spare?.child.stdin?.end();
    if (this.spare) this.discard(this.spare);
    this.spare = this.warming = undefined;
  }

  /** Deletes a runner's spare folder once the runner has exited. After a crash, the next plane deletes it. */
  private discard({ child, folder }: Started): void {
    child.once('exit', () => void removeFolder(folder).catch(() => {}));
  }

  private start(timing: 'early' | 'now'): Started {
    const { home, env, distFolder, toolsFolder, planeUrl } = this.options;
    const templateFile = home.path('cache', 'workspace-template.json');
    const bytecodeFolder = home.path('cache', 'runner-bytecode');
    // A power cut may have damaged what an earlier plane left.
    if (!this.hasStarted) rmSync(bytecodeFolder, { recursive: true, force: true });
    if (!this.hasStarted || !existsSync(templateFile))
      writeJson(templateFile, makeTemplate(join(toolsFolder, 'bin', 'jj'), home.path('cache')));
    this.hasStarted = true;
    const folder = home.path('trash', newId('spare'));
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    const log = openSync(join(folder, RUNNER_LOG), 'w', 0o600);
    // Extra certificates double Node's start-up time, so the runner gets them only if it needs TLS.
    const needsTls = [planeUrl, ...Object.values(proxyVariables(env))].some((url) => url.startsWith('https:'));
    const child = spawn(
      process.execPath,
      [join(distFolder, 'cached-runner.cjs'), bytecodeFolder, templateFile, timing],
      {
        cwd: folder,
        env: {
          ...proxyVariables(env),
          PATH: env.PATH,
          NODE_EXTRA_CA_CERTS: needsTls ? env.NODE_EXTRA_CA_CERTS : undefined,
        },
        detached: true,
        stdio: ['pipe', log, log],
      },
    );
    closeSync(log);
    child.on('error', () => {}).stdin?.on('error', () => {});
    child.unref();
    const id = child.pid && identify(child.pid);
    if (!id) throw new Error('the runner did not start');
    return { child, id, folder };
  }
}
