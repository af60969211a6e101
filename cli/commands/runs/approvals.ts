import { CallError } from '../../../core/protocol/call-error';
import { describeAwaiting } from '../../../core/runs/awaiting';
import { listed } from '../../../core/text';
import type { Run } from '../../../mcp-gateway/tool-types';
import { Client, type ClientOptions } from '../../client';
import { excerpt, hint, listing, result } from '../../output';
import { noteDecided, noteShown, questionMeant } from '../../questions/shown';

type Flags = ClientOptions & { question?: number };

async function decide(
  verb: 'approve' | 'reject',
  runId: string,
  words: string | undefined,
  flags: Flags,
): Promise<Run> {
  const client = new Client(flags);
  let questionId = flags.question;
  if (questionId === undefined) {
    const { status, awaiting } = await client.call('run.get', { runId });
    if (!awaiting) {
      const below = (await client.call('job.progress', { runIds: [runId], depth: 'tree' })).filter(
        (run) => run.awaiting,
      );
      const advice = below.length
        ? `; name a step of it that does: ${listed(
            below.map((run) => `${run.runId} (${run.spawnKey})`),
            5,
          )}`
        : '';
      throw new CallError(409, `run ${runId} is ${status}, and awaits no approval or answer${advice}`);
    }
    questionId = questionMeant(flags, runId, awaiting, words);
    if (questionId !== awaiting.questionId)
      throw new CallError(
        409,
        `nothing was sent, since run ${runId} has moved on from an earlier question and now ${describeAwaiting(awaiting)}; to decide that, add --question ${awaiting.questionId}`,
      );
  }
  const field = verb === 'approve' ? 'answer' : 'reason';
  const run = await client.call(`run.${verb}`, { runId, questionId, [field]: words });
  noteDecided(flags, runId, words);
  return run;
}

export async function approve(runId: string, answer: string | undefined, flags: Flags): Promise<void> {
  const run = await decide('approve', runId, answer, flags);
  result(run, `${run.id} goes on`);
}

export async function reject(runId: string, reason: string | undefined, flags: Flags): Promise<void> {
  const run = await decide('reject', runId, reason, flags);
  result(run, `${run.id} ${run.status === 'cancelled' ? run.status : 'has your no'}`);
}

export async function approvals(flags: ClientOptions): Promise<void> {
  const runs = await new Client(flags).call('run.list', { awaiting: true });
  for (const { id, awaiting } of runs) noteShown(flags, id, awaiting);
  listing(runs, '', ({ id, spawnKey, title, awaiting, prompt, rootTitle, repo }) => ({
    RUN: id,
    STEP: spawnKey && excerpt(title, 80),
    AWAITS: awaiting?.kind,
    ID: awaiting?.questionId,
    'QUESTION OR TASK': excerpt(awaiting?.question ?? prompt, 200),
    IN: excerpt(rootTitle, 60),
    REPO: repo,
  }));
  hint(
    runs.length
      ? '"metaprompt show RUN" has the whole text, and "metaprompt diff RUN" the work so far; then "metaprompt approve RUN --question ID" or "reject".'
      : 'Nothing is waiting for you.',
  );
}
