import { type Cap, describeReached } from '../../core/budgets/budget';
import type { EventName } from '../../core/notifications/notifications';
import { labelOf, type RunRecord } from '../../core/runs/run';
import { describeWarning } from '../../core/verdicts/warning-text';
import type { Transaction } from '../database';
import { findOpenQuestion } from '../runs/questions';
import { findPublicTitle } from '../runs/titles';
import { notify, type Pacing } from './notifications';

const MONTH_SECONDS = 30 * 86_400;

/** A tree's root says which webhooks it names. */
async function notifyOf(
  transaction: Transaction,
  run: RunRecord,
  event: EventName,
  message: string,
  details: Record<string, unknown>,
  pacing?: Pacing,
): Promise<void> {
  const named =
    run.id === run.rootRunId
      ? run.delivery.notify
      : (
          await transaction.query<{ named?: string[] }>(`select settings->'notify' as named from runs where id = $1`, [
            run.rootRunId,
          ])
        )[0]?.named;
  const about = { run_id: run.id, root_run_id: run.rootRunId, owner: run.owner, step: run.spawnKey };
  const notice = { event, project: run.source?.name ?? 'metaprompt', message, details: { ...about, ...details } };
  await notify(transaction, { owner: run.owner, named }, notice, pacing);
}

/** Only of what a person started and walked away from: not steps, children, sessions or the merge queue's own runs. */
export async function notifyFinished(transaction: Transaction, run: RunRecord): Promise<void> {
  const { id, kind, status, summary, reason, origin, delivery, usage, warnings } = run;
  if (run.parentRunId || kind === 'session' || 'queue' in origin || delivery.quiet) return;
  const title = kind === 'pipeline' ? await findPublicTitle(transaction, id) : undefined;
  const message = `${kind === 'pipeline' ? 'Pipeline' : 'Run'} ${title ? `"${title}" (${id})` : id} ${status}${reason ? `: ${reason}` : ''}`;
  const lines = [message, ...(warnings ?? []).map(describeWarning)];
  const cost = { cost_usd: usage.costUsd, unpriced_tokens: usage.unpricedTokens };
  await notifyOf(transaction, run, 'run_finished', lines.join('\n'), {
    title,
    status,
    summary,
    reason,
    warnings,
    ...cost,
  });
}

/** Of the run's open question, once it has been asked. */
export async function notifyAwaiting(transaction: Transaction, run: RunRecord): Promise<void> {
  const awaiting = await findOpenQuestion(transaction, run.id);
  if (!awaiting) return;
  const { question, questionId } = awaiting;
  const title = await findPublicTitle(transaction, run.rootRunId);
  const message = `${labelOf(run)}${title ? ` of "${title}"` : ''} ${question ? `asks: ${question}` : 'awaits approval'}`;
  const command = `metaprompt approve ${run.id} --question ${questionId}`;
  await notifyOf(transaction, run, 'approval_needed', `${message}\n${command}`, {
    title,
    question,
    question_id: questionId,
  });
}

/** Once for a cap, however many runs it holds. */
export function notifyCapReached(transaction: Transaction, run: RunRecord, cap: Cap): Promise<void> {
  const details = { budget_run_id: cap.runId, limit_usd: cap.limitUsd, spent_usd: cap.spentUsd };
  const key = `${cap.runId ?? cap.swarmId ?? new Date().toISOString().slice(0, 10)} ${cap.limitUsd}`;
  return notifyOf(transaction, run, 'budget_reached', describeReached(cap), details, {
    debounce: { key, seconds: MONTH_SECONDS },
  });
}
