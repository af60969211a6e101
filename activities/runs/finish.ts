import { Refusal } from '../../core/errors';
import { SecretSearch } from '../../core/host/secret-search';
import { MAX } from '../../core/limits';
import { nameConflicts } from '../../core/repos/conflicts';
import { contributors, stepsToTakeIn } from '../../core/runs/contributors';
import { type FinalStatus, isFinal, labelOf, type RunRecord } from '../../core/runs/run';
import type { Cause } from '../../core/runs/run-state';
import { listed, truncate } from '../../core/text';
import { findSecrets, mayHoldSecrets } from '../../store/access/run-secrets';
import { closeLedgers, hasOpenLedger } from '../../store/budgets/ledgers';
import { findAttempts, lastOutcomeOf } from '../../store/runs/attempts';
import { type Ending, endRun, lockTree } from '../../store/runs/changes';
import { promoteCheckpoint } from '../../store/runs/checkpoints';
import { findChildren, getRun, lockRun, setOutput } from '../../store/runs/runs';
import { wakeSleepers } from '../../store/runs/sleepers';
import { releaseSlot } from '../../store/runs/slots';
import { findGroupsOf } from '../../store/runs/spawn-groups';
import type { ActivityContext } from '../context';
import { checkResult } from './final-check';
import { type RunResult, resultOf } from './result';
import { warningsOf } from './warnings';
import { byId, mergeWork } from './work';

export const CANCELLED_IN_TEMPORAL = 'its workflow was cancelled in Temporal';

/** `checking` means that the run is not final yet: ask again once it is woken. */
export type Finish = RunResult | 'checking';

export async function finishRun(
  context: ActivityContext,
  runId: string,
  status: FinalStatus,
  cause: Cause,
): Promise<Finish> {
  const { config, database, executor } = context;
  const [run, attempts, groups, ledgerIsLost] = await Promise.all([
    getRun(database, runId),
    findAttempts(database, runId),
    findGroupsOf(database, runId),
    hasOpenLedger(database, runId),
  ]);
  if (isFinal(run.status)) return resultOf(context, run);
  if (ledgerIsLost)
    await database.transaction(async (transaction) => {
      await lockTree(transaction, run.rootRunId);
      await closeLedgers(transaction, await lockRun(transaction, runId), config.limits);
    });

  // With no word from a runner, its last checkpoint is the newest work that there is.
  if (run.checkpointId) run.snapshotId = (await promoteCheckpoint(database, runId)) ?? run.snapshotId;
  const outcome = lastOutcomeOf(attempts);
  const reason = {
    attempt: outcome?.reason,
    kill: run.killReason ?? CANCELLED_IN_TEMPORAL,
    deadline: `deadline exceeded: activeDeadlineSeconds is ${run.definition.activeDeadlineSeconds}`,
    expired: run.reason,
    'max-attempts': 'max attempts',
  }[cause];
  let ending: Ending = {
    status,
    reason,
    summary: outcome?.summary ?? (cause === 'max-attempts' ? outcome?.reason : undefined),
  };

  const children = groups.length ? await findChildren(database, runId) : [];
  // The merge queue checks its own repairs on a clean checkout.
  const needsCleanCheck = outcome?.needsCleanCheck && !run.parentRunId && !('queue' in run.origin);
  if (groups.some(({ merges }) => merges) || run.inherited.gates || needsCleanCheck) {
    const merge = async (): Promise<Ending> =>
      status === 'succeeded' ? takeIn(context, run, stepsToTakeIn(children, groups), children, ending) : ending;
    // A child's result is checked as part of its root's.
    const checked = run.parentRunId ? await merge() : await checkResult(context, run, ending, merge);
    if (checked === 'checking') return checked;
    ending = checked;
  }
  const search = mayHoldSecrets(config, run) ? new SecretSearch(await findSecrets(database, config, run)) : undefined;
  if (status === 'succeeded' && outcome?.output !== undefined)
    await setOutput(database, runId, search?.maskJson(outcome.output) ?? outcome.output);
  ending.warnings = await warningsOf(context, run, ending, children, outcome?.warnings);
  if (search) ending = masked(search, ending);

  ending.workspaceDeleted = await executor.release(
    { ...run, ...ending, snapshotId: run.snapshotId },
    attempts.at(-1)?.unsaved ?? false,
  );
  return recordEnding(context, run, ending);
}

/** The words with which a run ends go into pull requests and notifications, so the plane masks them itself. */
function masked(search: SecretSearch, ending: Ending): Ending {
  const { summary, reason, warnings } = ending;
  return {
    ...ending,
    summary: summary && search.maskText(summary),
    reason: reason && search.maskText(reason),
    warnings: warnings?.map(({ kind, message }) => ({ kind, message: search.maskText(message) })),
  };
}

/** Merges the work of `steps` into the run's. A conflict fails the run, and its result keeps every side. */
export async function takeIn(
  context: ActivityContext,
  run: RunRecord,
  steps: RunRecord[],
  children: RunRecord[],
  ending: Ending,
): Promise<Ending> {
  const sides = contributors(steps, run.source, byId(children));
  const failing = (reason: string): Partial<Ending> =>
    ending.status === 'succeeded' ? { status: 'failed', reason } : {};
  try {
    const merged = await mergeWork(context, run, [run, ...sides]);
    const conflict =
      merged?.conflicts.length &&
      failing(
        `merge conflict in ${nameConflicts(merged.conflicts)} among the work of ${listed(sides.map(labelOf))}; the result keeps every side`,
      );
    return { ...ending, snapshotId: merged?.id, ...conflict };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { ...ending, ...failing(error.message) };
  }
}

export async function recordEnding(context: ActivityContext, run: RunRecord, ending: Ending): Promise<RunResult> {
  const { database, config } = context;
  const summary = ending.summary && truncate(ending.summary, config.limits.maxSummaryBytes);
  const reason = ending.reason && truncate(ending.reason, MAX.reasonBytes);
  const ended = await database.transactionFor(run.owner, async (transaction) => {
    const locked = await lockRun(transaction, run.id);
    await endRun(transaction, run.id, { ...ending, summary, reason });
    await wakeSleepers(transaction, run.id);
    await releaseSlot(transaction, run, config.limits);
    return isFinal(locked.status) ? locked : { ...locked, status: ending.status, summary, reason };
  });
  return resultOf(context, ended);
}
