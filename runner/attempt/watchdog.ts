import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { orUndefined } from '../../core/errors';
import { readJson, writeJson } from '../../core/host/files';
import { HALT_FILE, HALT_SIGNAL, type Halt } from '../../core/host/run-folder';
import { syncRunFolders } from '../../core/host/synced-runs';
import type { LaunchSpec, Outcome, RunnerBoot } from '../../core/protocol/runner';
import type { PlaneClient } from '../plane-client';
import { SLEPT_MS } from './time-awake';

const CHECK_MS = 500;

export interface WatchdogOptions {
  boot: RunnerBoot;
  spec: LaunchSpec;
  plane: PlaneClient;
  hasOutcome(): boolean;
  /** Fixes the outcome and ends the run's commands. Resolves once they are gone. */
  stop(outcome: Outcome): Promise<void>;
}

/** Ends the runner with no report. The next attempt goes on from its files, and this one does not count. */
export function halt({ folder, attempt, inPod }: RunnerBoot, reason: string): never {
  console.error(reason);
  const file = join(folder, HALT_FILE);
  if (existsSync(folder) && !inPod && readJson<Halt>(file)?.attempt !== attempt) writeJson(file, { attempt, reason });
  process.exit(2);
}

/** The machine may be shutting down, and no plane be there to take the work. */
async function stopAndSync(boot: RunnerBoot, stop: WatchdogOptions['stop'], outcome: Outcome): Promise<void> {
  await stop(outcome);
  if (!boot.inPod) orUndefined(() => syncRunFolders([boot.folder]));
}

/** Ends the run's commands and then the runner. A pod stays to report, as its files may go with it. */
export function pause(boot: RunnerBoot, stop: WatchdogOptions['stop'], reason: string): void {
  void stopAndSync(boot, stop, { kind: 'paused', reason }).then(() => boot.inPod || halt(boot, reason));
}

/** Enforces the limits that must hold while the plane is away, and handles signals. */
export function startWatchdog({ boot, spec, plane, hasOutcome, stop }: WatchdogOptions): void {
  process.on(HALT_SIGNAL, () => pause(boot, stop, 'the plane was stopped'));
  process.on(
    'SIGTERM',
    () => void stopAndSync(boot, stop, { kind: 'lost', reason: 'the runner was told to end (SIGTERM)' }),
  );

  let deadline = Date.now() + (spec.deadlineMs ?? Number.POSITIVE_INFINITY);
  const { runnerAloneSeconds } = spec.limits;
  let checkedAt = Date.now();
  const check = (): void => {
    const gapMs = Date.now() - checkedAt;
    // Time that the machine slept counts neither toward the deadline nor as an outage of the plane.
    if (gapMs > SLEPT_MS) {
      plane.heardAt = Date.now();
      deadline += gapMs;
    }
    checkedAt = Date.now();
    if (!existsSync(boot.folder)) process.exit(3);
    // A step that has ended waits for the plane as long as it takes.
    if (hasOutcome()) return void setTimeout(check, CHECK_MS);

    if (checkedAt >= deadline) void stop({ kind: 'deadline', reason: 'activeDeadlineSeconds has passed' });
    else if (checkedAt - plane.heardAt > runnerAloneSeconds * 1000)
      pause(boot, stop, `the plane was away for ${runnerAloneSeconds} s`);
    setTimeout(check, Math.min(CHECK_MS, deadline - checkedAt));
  };
  check();
}
