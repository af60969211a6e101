import { costInWords } from '../../core/budgets/cost';
import { isFinal, type RunStatus } from '../../core/runs/run';
import { type AttemptEnd, policyOf, type RunPolicy } from '../../core/runs/run-state';
import { activeMsOf, endAttempt, endLockedAttempt, endOf, findAttempts, orderStop } from '../../store/runs/attempts';
import { getRun, lockRun } from '../../store/runs/runs';
import type { ActivityContext } from '../context';
import { type RunResult, resultOf } from './result';

const MAX_SALVAGES = 5;

export interface RunFacts {
  status: RunStatus;
  killed: boolean;
  policy: RunPolicy;
  /** Of the attempts that did real work, in order. */
  ends: AttemptEnd[];
  live?: { attempt: number; salvage: boolean; awayMs?: number };
  /** No further runner is to be launched to save the work. */
  salvaged: boolean;
  /** Active time left. */
  deadlineMs?: number;
  stopGraceMs: number;
  /** The histories of releases before 0.2 lack these three. */
  lostSalvages?: number;
  cost?: string;
  result?: RunResult;
}

export async function loadRun(context: ActivityContext, runId: string): Promise<RunFacts> {
  const { database, config } = context;
  const [run, attempts] = await Promise.all([getRun(database, runId), findAttempts(database, runId)]);
  const { activeDeadlineSeconds } = run.definition;
  const live = attempts.find(({ endedAt }) => !endedAt);
  // A person's time does not count toward the deadline.
  const awayMs = live && (live.takenOver || run.takeover) ? Date.now() - live.createdAt : live?.awayMs;
  const salvages = attempts.filter(({ salvage, endedAt }) => salvage && endedAt);
  const lostSalvages = salvages.filter(({ outcome }) => outcome?.kind === 'lost').length;
  return {
    status: run.status,
    killed: run.killReason !== undefined,
    policy: policyOf(run, config.limits),
    ends: attempts.filter(({ salvage }) => !salvage).flatMap((attempt) => endOf(attempt) ?? []),
    live: live && { attempt: live.attempt, salvage: live.salvage, awayMs },
    salvaged: salvages.length > lostSalvages || lostSalvages >= MAX_SALVAGES,
    lostSalvages,
    deadlineMs: activeDeadlineSeconds && activeDeadlineSeconds * 1000 - activeMsOf(attempts),
    stopGraceMs: config.limits.stopGraceSeconds * 1000,
    cost: costInWords(run.usage),
    result: isFinal(run.status) ? await resultOf(context, run) : undefined,
  };
}

export async function showToExecutor({ database, executor }: ActivityContext, runId: string): Promise<void> {
  const run = executor.statusChanged && (await getRun(database, runId));
  // What an executor shows must not hold a run up.
  if (run && !run.endedAt)
    await executor.statusChanged?.(run).catch((err) => database.log.warn({ err, runId }, 'cannot show the status'));
}

/** Returns whether a runner has been told to stop, and so is worth waiting for. */
export async function stopAttempt(
  { database, executor }: ActivityContext,
  runId: string,
  attempt: number,
): Promise<boolean> {
  const { run, claimed } = await database.transaction(async (transaction) => {
    const run = await lockRun(transaction, runId);
    const claimed = (await orderStop(transaction, runId, attempt))?.claimedAt !== undefined;
    if (!claimed) await endLockedAttempt(transaction, runId, attempt, { kind: 'stopped' });
    return { run, claimed };
  });
  if (!claimed) await executor.abort(run, attempt);
  return claimed;
}

export async function abortAttempt(
  { database, executor }: ActivityContext,
  runId: string,
  attempt: number,
): Promise<void> {
  await database.transaction((transaction) =>
    endAttempt(transaction, runId, attempt, { kind: 'stopped', reason: 'the runner did not report in time' }),
  );
  await executor.abort(await getRun(database, runId), attempt);
}
