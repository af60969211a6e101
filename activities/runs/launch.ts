import { hostname } from 'node:os';
import { Refusal } from '../../core/errors';
import { harnessOfRun } from '../../core/harnesses/harness-of-run';
import type { HarnessFacts } from '../../core/harnesses/harnesses';
import { isOutOfSpace } from '../../core/host/disk';
import { launchTokenFor, ledgerTokenFor } from '../../core/host/ids';
import { nameConflicts } from '../../core/repos/conflicts';
import { labelOf, type RunRecord } from '../../core/runs/run';
import { listed } from '../../core/text';
import { switchIfUnavailable } from '../../services/runs/fallback';
import { setStartSnapshot } from '../../store/repos/snapshots';
import { endAttempt, findAttempts, markLaunched, markRemoteProxy, openAttempt } from '../../store/runs/attempts';
import { leaveQueue, setStatus, updateRun } from '../../store/runs/changes';
import { getRun, lockRun } from '../../store/runs/runs';
import { type ActivityContext, hostQueue } from '../context';
import { DISK_IS_FULL, NoRoom } from '../executors/executor';
import { startingPoint } from './work';

export interface LaunchRequest {
  runId: string;
  attempt: number;
  salvage: boolean;
  /** Launch here even if the run's files are on another host. */
  anywhere: boolean;
}

/** A launch that is refused counts as `launched`: its attempt ends, and the workflow hears of that. */
export type LaunchResult =
  | { state: 'launched'; where?: { Host?: string; Job?: string } }
  | { state: 'no-room'; reason?: string }
  | { state: 'elsewhere'; taskQueue: string };

export async function launch(context: ActivityContext, request: LaunchRequest): Promise<LaunchResult> {
  const { database, executor } = context;
  const { runId, attempt, salvage } = request;
  const [run, attempts] = await Promise.all([getRun(database, runId), findAttempts(database, runId)]);
  const existing = attempts.find((other) => other.attempt === attempt);
  if (existing?.claimedAt || existing?.endedAt || isOver(run, salvage)) return { state: 'launched' };
  const elsewhere = ({ host }: RunRecord): LaunchResult | undefined =>
    host && host !== executor.host && !request.anywhere
      ? { state: 'elsewhere', taskQueue: hostQueue(context.taskQueue, host) }
      : undefined;
  const redirect = elsewhere(run);
  if (redirect) return redirect;

  /** Returns a result if there is nothing to launch here: a repeat of this call, on any worker, can have got ahead. */
  const open = (snapshotId: string | undefined): Promise<LaunchResult | undefined> =>
    database.transaction(async (transaction) => {
      const locked = await lockRun(transaction, runId);
      if (isOver(locked, salvage)) return { state: 'launched' };
      if (elsewhere(locked)) return elsewhere(locked);
      await openAttempt(transaction, runId, attempt, salvage);
      if (!locked.startedAt && snapshotId) await setStartSnapshot(transaction, runId, snapshotId);
      if (executor.host) await updateRun(transaction, runId, { host: executor.host });
      return undefined;
    });

  const harness = harnessOfRun(context.config, run);
  try {
    if (!harness) throw new Refusal(409, `harness "${run.harness}" is no longer in the plane's config`);
    // Before this host is recorded as the run's, after which nothing would show that they are old.
    if (run.host && run.host !== executor.host) await executor.dropOlderFiles?.(run, attempt);
    const overtaken = await open(attempts.length === 0 ? await firstSnapshot(context, run, harness) : run.snapshotId);
    if (overtaken) return overtaken;
    const previous = attempts.find((other) => other.attempt === attempt - 1)?.outcome;
    const hasRemoteProxy = executor.hasRemoteProxy?.(harness);
    if (hasRemoteProxy) await markRemoteProxy(database, runId, attempt);
    const objects = await executor.launch({
      run,
      harness,
      attempt,
      salvage,
      previous,
      launchToken: launchTokenFor(context.launchSecret, runId, attempt),
      ledgerToken: hasRemoteProxy ? ledgerTokenFor(context.launchSecret, runId, attempt) : undefined,
    });
    if (objects) await updateRun(database, runId, { objects });
    await markLaunched(database, runId, attempt);
    if (run.status === 'queued') await leaveQueue(database, runId);
    return { state: 'launched', where: { Host: executor.host && hostname(), Job: objects?.jobName } };
  } catch (error) {
    if (error instanceof NoRoom || isOutOfSpace(error)) {
      const reason = error instanceof NoRoom ? error.message : DISK_IS_FULL;
      await database.transaction((transaction) => setStatus(transaction, runId, 'queued', reason));
      return { state: 'no-room', reason };
    }
    if (!(error instanceof Refusal)) throw error;
    await database.transaction(async (transaction) => {
      const locked = await lockRun(transaction, runId);
      if (isOver(locked, salvage)) return;
      await openAttempt(transaction, runId, attempt, salvage);
      // Its key or its program has gone since the run was made.
      const unavailable = !!harness && !!executor.whyNotReady(harness);
      const refused = { kind: 'fatal' as const, reason: error.message, unavailable };
      const outcome = await switchIfUnavailable(transaction, locked, attempt, refused, context.config.limits);
      await endAttempt(transaction, runId, attempt, outcome);
    });
  }
  return { state: 'launched' };
}

/** Its workflow has heard of the kill, or soon will, and would not see to an attempt that began now. */
function isOver({ endedAt, killReason }: RunRecord, salvage: boolean): boolean {
  return !!endedAt || (killReason !== undefined && !salvage);
}

async function firstSnapshot(
  context: ActivityContext,
  run: RunRecord,
  harness: HarnessFacts,
): Promise<string | undefined> {
  const { merged, before } = await startingPoint(context, run);
  if (merged?.conflicts.length && !harness.agent) {
    throw new Refusal(
      409,
      `merge conflict in ${nameConflicts(merged.conflicts)} after ${listed(before.map(labelOf)) || 'its parent'}; a ${harness.name} step cannot resolve it, so order those steps with after, or make this one an agent`,
    );
  }
  return merged?.id;
}
