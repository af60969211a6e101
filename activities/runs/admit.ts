import { describeReached, isCapReason, isReached } from '../../core/budgets/budget';
import { DAY_MS } from '../../core/duration';
import type { Attempt } from '../../core/runs/attempt';
import { backOff } from '../../core/runs/back-off';
import { rollupOf } from '../../core/runs/rollup';
import type { RunRecord } from '../../core/runs/run';
import { listed } from '../../core/text';
import { hasOpenLedger } from '../../store/budgets/ledgers';
import { findCaps } from '../../store/budgets/usage';
import type { Transaction } from '../../store/database';
import { notifyAwaiting, notifyCapReached } from '../../store/notifications/run-notices';
import { endOfLastOutage } from '../../store/outages';
import { setRunSnapshot } from '../../store/repos/snapshots';
import { findAttempts } from '../../store/runs/attempts';
import { setStatus, updateRun } from '../../store/runs/changes';
import { appendSystemLine } from '../../store/runs/logs';
import { addMessage } from '../../store/runs/messages';
import {
  ask,
  describeAnswer,
  findQuestion,
  getQuestion,
  isOpen,
  lastAwaitedPerson,
  markAttended,
  type Question,
} from '../../store/runs/questions';
import { findPipelines, findRuns, getRun, lockRun } from '../../store/runs/runs';
import { sleepOn } from '../../store/runs/sleepers';
import { releaseSlot, requestSlot } from '../../store/runs/slots';
import type { ActivityContext } from '../context';
import { showToExecutor } from './run';
import { startingPoint } from './work';

/** Finds a new day, or a cap that a restart has raised. */
const BUDGET_RECHECK_MS = 10 * 60_000;

export type Admission =
  | { state: 'admitted' | 'killed' | 'expired' }
  /** Ask again when woken, or after `recheckMs`. */
  | { state: 'queued' | 'suspended'; recheckMs?: number; waitingFor?: string };

/** Why a run cannot go on yet. `end` says that it never will. */
export interface Hold {
  reason: string;
  /** The same for the workflow's history, which must not hold an agent's words. */
  waitingFor?: string;
  until?: number;
  end?: 'killed' | 'expired';
  /** The top of the runs that a cap holds. */
  cappedFrom?: string;
}

/** Decides whether a run may start an attempt now. One that is held for any reason has no slot. */
export async function admit(context: ActivityContext, runId: string, attempt: number): Promise<Admission> {
  const { database, config } = context;
  const decide = async (transaction: Transaction): Promise<{ run: RunRecord; hold?: Hold; admission: Admission }> => {
    const run = await lockRun(transaction, runId);
    if (run.killReason !== undefined || run.endedAt) return { run, admission: { state: 'killed' } };
    // A workflow task that is lost is done again, by when its launch can have led to anything.
    if (run.startedAt && (await findAttempts(transaction, runId)).length >= attempt)
      return { run, admission: { state: 'admitted' } };
    const hold =
      (await approvalHold(transaction, run)) ??
      (await suspensionHold(context, transaction, run)) ??
      (await budgetHold(context, transaction, run));
    if (!hold) {
      const admitted = await requestSlot(transaction, run, config.limits);
      await setStatus(transaction, runId, admitted ? 'pending' : 'queued');
      return { run, admission: admitted ? { state: 'admitted' } : { state: 'queued', waitingFor: 'a free slot' } };
    }
    const isNews = await setStatus(transaction, runId, 'suspended', hold.reason);
    // Whoever follows the log would otherwise see only silence. What an attempt ended for is in it already.
    if (isNews && (hold.cappedFrom || !run.startedAt)) await appendSystemLine(transaction, runId, hold.reason);
    await releaseSlot(transaction, run, config.limits);
    if (hold.end === 'killed') await updateRun(transaction, runId, { killReason: hold.reason });
    const recheckMs = hold.until && Math.max(1, hold.until - Date.now());
    const { end, waitingFor } = hold;
    return { run, hold, admission: end ? { state: end } : { state: 'suspended', recheckMs, waitingFor } };
  };

  const before = await getRun(database, runId);
  await showWorkForApproval(context, before);
  // A cap can also lift by itself, at midnight.
  if (isCapReason(before.reason)) await markAttended(database, runId);
  const { run, hold, admission } = await database.transactionFor(before.owner, decide);
  if (hold) await showToExecutor(context, runId);
  if (hold?.cappedFrom || (!hold && run.status === 'suspended')) await showOnPipelines(context, run, hold);
  return admission;
}

/** So that `run.patch` shows a person what the step would start from. */
export async function showWorkForApproval(context: ActivityContext, run: RunRecord): Promise<void> {
  if (!run.definition.approval || run.startedAt || run.status === 'suspended') return;
  // What cannot be merged fails the launch, with its cause.
  const start = await startingPoint(context, run).catch(() => undefined);
  if (start?.merged) await setRunSnapshot(context.database, run.id, start.merged.id);
}

export async function approvalHold(transaction: Transaction, run: RunRecord): Promise<Hold | undefined> {
  const { id, definition, startedAt } = run;
  if (!definition.approval || startedAt) return undefined;
  const known = await findQuestion(transaction, id, undefined);
  const question = known ?? (await ask(transaction, id, undefined, definition.approvalTimeoutSeconds));
  if (!known) await notifyAwaiting(transaction, run);
  if (question.expired)
    return { end: 'killed', reason: `approval timed out after ${definition.approvalTimeoutSeconds} s` };
  const reason = 'awaiting approval';
  return question.approved ? undefined : { reason, waitingFor: "a person's approval", until: question.expiresAt };
}

/** What the last attempt ended in order to wait for. Once that has come about, the agent is told. */
async function suspensionHold(
  { config: { limits } }: ActivityContext,
  transaction: Transaction,
  run: RunRecord,
): Promise<Hold | undefined> {
  // A person does not wait for what the agent was waiting for.
  const attempts = run.startedAt && !run.takeover ? await findAttempts(transaction, run.id) : [];
  const last = attempts.at(-1) as Attempt | undefined;
  if (!last?.outcome || !last.endedAt) return undefined;
  const { kind, reason = 'suspended', waitFor, questionId, finished } = last.outcome;
  const ttlMs = limits.suspendTtlSeconds * 1000;
  const expired: Hold = { end: 'expired', reason: `suspend TTL of ${limits.suspendTtlSeconds} s expired: ${reason}` };
  const tell = async (text: string): Promise<undefined> =>
    void (await addMessage(transaction, run.id, `attempt ${last.attempt}`, 'resume', text));

  if (kind === 'throttled') {
    const { resumeAt, since: throttledAt } = backOff(attempts, limits);
    const since = Math.max(throttledAt, await endOfLastOutage(transaction, limits));
    if (last.endedAt - since >= ttlMs) return expired;
    const until = Math.min(resumeAt, since + ttlMs);
    const at = new Date(until).toISOString();
    const waitingFor = `a rate limit or an overload to pass, until ${at}`;
    return until > Date.now() ? { reason: `${reason}; it resumes at ${at}`, waitingFor, until } : undefined;
  }
  if (kind === 'switched') {
    const until = last.endedAt + Math.min(last.outcome.retryAfterMs ?? 0, ttlMs);
    const at = new Date(until).toISOString();
    return until > Date.now()
      ? { reason: `${reason} at ${at}`, waitingFor: `a rate limit to pass, until ${at}`, until }
      : undefined;
  }
  if (questionId) {
    const question: Question = await getQuestion(transaction, questionId);
    const waitingFor = "a person's answer";
    return isOpen(question) ? { reason, waitingFor, until: question.expiresAt } : tell(describeAnswer(question));
  }
  if (!waitFor) return undefined;
  const waitingFor = `other runs to end: ${listed(waitFor, 5)}`;
  // Its work is done, so it has nothing to be told, and the children have time limits of their own.
  if (finished) return (await sleepOn(transaction, run.id, waitFor)) ? { reason, waitingFor } : undefined;
  if (!(await sleepOn(transaction, run.id, waitFor)))
    return tell(rollupOf(run.id, await findRuns(transaction, waitFor), limits.maxRollupBytes).combined);
  // Time that a person or an outage takes is not held against it.
  const excused = [await lastAwaitedPerson(transaction, run.rootRunId), await endOfLastOutage(transaction, limits)];
  const until = Math.max(last.endedAt, ...excused) + ttlMs;
  return Date.now() < until ? { reason, waitingFor, until } : expired;
}

async function budgetHold(
  { config }: ActivityContext,
  transaction: Transaction,
  run: RunRecord,
): Promise<Hold | undefined> {
  const cap = (await findCaps(transaction, run, config.limits)).find(isReached);
  // A runner that died has left its ledger on disk. One more attempt, which is stopped at once, brings it in.
  if (!cap || (await hasOpenLedger(transaction, run.id))) return undefined;
  await notifyCapReached(transaction, run, cap);
  const midnight = Math.ceil(Date.now() / DAY_MS) * DAY_MS;
  return {
    reason: describeReached(cap),
    waitingFor: `more budget (${describeReached(cap)})`,
    until: Math.min(midnight + 1000, Date.now() + BUDGET_RECHECK_MS),
    cappedFrom: cap.drawnBy ?? cap.runId ?? run.rootRunId,
  };
}

/** A pipeline has no process to stop, but shows as suspended while a cap holds its steps. */
async function showOnPipelines({ database }: ActivityContext, run: RunRecord, hold: Hold | undefined): Promise<void> {
  const from = hold ? [...run.ancestors, run.id].indexOf(hold.cappedFrom as string) : 0;
  for (const { id } of await findPipelines(database, run.ancestors.slice(from))) {
    await database.transaction((transaction) =>
      setStatus(transaction, id, hold ? 'suspended' : 'running', hold?.reason),
    );
  }
}
