import { requireWriter } from '../../core/access/repo-access';
import { Refusal } from '../../core/errors';
import { type Awaiting, describeAwaiting } from '../../core/runs/awaiting';
import type { RunRecord } from '../../core/runs/run';
import { refusalAt } from '../../core/schema';
import { decideLanding } from '../../store/landing/held-landings';
import { findLanding } from '../../store/landing/landings';
import { lockTree, requestKill } from '../../store/runs/changes';
import { addMessage } from '../../store/runs/messages';
import { answer, findOpenQuestion } from '../../store/runs/questions';
import { lockRun } from '../../store/runs/runs';
import { managedRun } from '../access/guards';
import type { Call } from '../context';
import { transactOnce } from '../idempotency';
import { readableRepo } from '../repos/repos';
import { waitUntilStopped } from './waiting';

export interface Decision {
  runId: string;
  questionId?: number;
  approved: boolean;
  message?: string;
}

/** Gives a person's yes or no to what a run awaits. */
export async function decide(call: Call, { runId, questionId, approved, message }: Decision): Promise<void> {
  const { caller } = call;
  const run = await managedRun(call, runId, approved ? 'approve' : 'reject');
  if (approved && message && !message.trim())
    throw refusalAt(['answer'], 'cannot be blank; write one, or leave it out');
  if (run.endedAt) return decideHeldChange(call, run, { runId, questionId, approved, message });
  const killed = await transactOnce(call, async (transaction) => {
    await lockTree(transaction, run.rootRunId);
    const { status } = await lockRun(transaction, runId);
    const open = await findOpenQuestion(transaction, runId);
    if (open?.landingId) throw new Refusal(409, `run ${runId} has just ended, and now ${describeAwaiting(open)}`);
    if (open) refuseOtherQuestion(runId, open, questionId);
    const question = await answer(transaction, runId, approved, message, caller.user);
    if (!question) throw awaitsNothing(runId, status);
    if (question.text !== undefined) return [];
    if (!approved)
      return requestKill(transaction, run, `rejected by ${caller.user}${message ? `: ${message}` : ''}`, false);
    if (message) await addMessage(transaction, runId, 'approval', 'instruction', message);
    return [];
  });
  await waitUntilStopped(call, killed);
}

/** A run that has ended can await only the approval to land. That takes the queue's lock, and not the run's. */
async function decideHeldChange(
  call: Call,
  run: RunRecord,
  { questionId, approved, message }: Decision,
): Promise<void> {
  const { database, caller } = call;
  if (approved && run.source && (await findOpenQuestion(database, run.id)))
    requireWriter(caller, await readableRepo(call, caller, run.source.name, []));
  await transactOnce(call, async (transaction) => {
    const open = await findOpenQuestion(transaction, run.id);
    const landing = open?.landingId && (await findLanding(transaction, open.landingId));
    if (!open || !landing) throw awaitsNothing(run.id, run.status);
    refuseOtherQuestion(run.id, open, questionId);
    const decision = { questionId: open.questionId, approved, message, by: caller.user };
    if (!(await decideLanding(transaction, landing, decision))) throw awaitsNothing(run.id, run.status);
    return true;
  });
}

/** Keeps an approval from going to a question that the person has not seen. */
function refuseOtherQuestion(runId: string, open: Awaiting, named: number | undefined): void {
  if (named === undefined ? open.previous !== 'unanswered' : named === open.questionId) return;
  const cause =
    named === undefined
      ? `an earlier question of run ${runId} went unanswered, and this call may be meant for it`
      : `question ${named} of run ${runId} is not open`;
  throw new Refusal(409, `${cause}; the run now ${describeAwaiting(open)}, so read that and decide again`);
}

function awaitsNothing(runId: string, status: string): Refusal {
  return new Refusal(
    409,
    `run ${runId} is ${status}, and awaits no approval or answer; "metaprompt approvals" lists the runs that do`,
  );
}
