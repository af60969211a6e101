import { ownName } from '../../core/access/callers';
import { getOrAdd } from '../../core/collections';
import { Refusal } from '../../core/errors';
import { newId } from '../../core/host/ids';
import { MAX } from '../../core/limits';
import type { Comment, Review, SentComment } from '../../core/reviews/review';
import { MERGED_NOTE, OTHERS_NOTE, reviewPrompt, SHARED_BODY_NOTE } from '../../core/reviews/text';
import type { RunPlan } from '../../core/runs/plan';
import { refusalAt } from '../../core/schema';
import { insertReview } from '../../store/reviews/reviews';
import { controlledRun } from '../access/guards';
import type { Call } from '../context';
import { planTasks, refuseUnlessContinuable } from '../runs/launch/follow-up';
import { type Repeated, startRepeat } from '../runs/launch/repeat';
import { fullTitles } from '../runs/titles';
import { type Author, authorsOf, isScript } from './authors';
import { quoteComments } from './quotes';

export interface ReviewRequest {
  runId: string;
  body?: string;
  comments?: Comment[];
  budgetUsd?: number;
}

/** Stores a review, and starts the run in which the authors of its lines answer it. */
export function sendReview(call: Call, request: ReviewRequest): Promise<Repeated> {
  return startRepeat(
    call,
    () => planReview(call, request),
    (transaction, { review }) => insertReview(transaction, review),
  );
}

async function planReview(
  call: Call,
  { runId, body, comments = [], budgetUsd }: ReviewRequest,
): Promise<RunPlan & { review: Omit<Review, 'createdAt'> }> {
  if (!body && comments.length === 0) throw refusalAt(['comments'], 'is required, unless you give a body');
  const result = await controlledRun(call, runId, 'review');
  await refuseUnlessContinuable(call, result);
  const authors = await authorsOf(call, result);
  const { main } = authors;
  if (!main || isScript(main.author))
    throw new Refusal(
      409,
      `no agent worked on run ${runId}, so none can read a review; use run.followup with a script`,
    );

  const shares = new Map<string, Author & { comments: SentComment[] }>();
  const shareOf = (author: Author): SentComment[] =>
    getOrAdd(shares, author.firstRunId, () => ({ ...author, comments: [] })).comments;
  const sent: SentComment[] = [];
  for (const quoted of await quoteComments(call, result, comments)) {
    const to = (await authors.of(quoted)) ?? main;
    const comment = { ...quoted, authorRunId: to.author.id, step: to.author.spawnKey };
    shareOf(to).push(comment);
    sent.push(comment);
  }
  // General remarks go to all who get a comment, and to whoever answers for the whole.
  if (body) shareOf(main);

  const reviewer = ownName(call.caller);
  const subject = (await fullTitles(call, [runId])).get(runId) ?? runId;
  const prompt = reviewPrompt({ subject, reviewer, body, comments: sent });
  if (Buffer.byteLength(prompt) > MAX.promptBytes)
    throw refusalAt(['comments'], `are over ${MAX.promptBytes} bytes with their lines; send some in a later review`);
  const together = shares.size > 1 ? [OTHERS_NOTE, ...(body ? [SHARED_BODY_NOTE] : [])] : [];
  // Whoever answers for the whole goes last, and so sees what the others have done.
  const isMain = ({ firstRunId }: Author): number => Number(firstRunId === main.firstRunId);
  const tasks = [...shares.values()]
    .sort((a, b) => isMain(a) - isMain(b) || a.author.createdAt - b.author.createdAt)
    .map(({ comments, ...share }) => {
      const notes = [...(share.author.id === result.id ? [] : [MERGED_NOTE]), ...together];
      return { ...share, prompt: reviewPrompt({ subject, reviewer, body, comments, notes }) };
    });
  const plan = await planTasks(call, result, { prompt, tasks }, budgetUsd);
  const review = { id: newId('review'), runId, followUpRunId: plan.runs[0].id, reviewer, body, comments: sent };
  return { ...plan, review };
}
