import { z } from 'zod';
import { canReadRun } from '../../../core/access/callers';
import { commentSchema, commentsSchema, reviewWords } from '../../../core/reviews/review';
import { budgetUsd, idempotencyKey } from '../../../core/runs/launch';
import { type RunRecord, sameSource } from '../../../core/runs/run';
import { id, strict } from '../../../core/schema';
import { readableRun } from '../../../services/access/guards';
import { sendReview } from '../../../services/reviews/send';
import { verdictsOn } from '../../../services/runs/verdicts';
import { findContinued, findReviews } from '../../../store/reviews/reviews';
import { defineTool, type ToolCall } from '../../mcp/tool';
import { changedRun, viewRun, warnings, words } from './views';

const reviewView = z.object({
  id: z.string(),
  runId: z.string(),
  followUpRunId: words,
  reviewer: z.string(),
  body: words,
  comments: z.array(z.object({ ...commentSchema.shape, quote: words, authorRunId: z.string(), step: words })),
  createdAt: z.number(),
});

async function readableEarlier({ database, caller }: ToolCall, run: RunRecord): Promise<RunRecord[]> {
  const earlier = await findContinued(database, run);
  return earlier.filter((each) => canReadRun(caller, each) && sameSource(each.source, run.source));
}

export const reviewTools = [
  defineTool({
    name: 'run.review',
    description:
      "Send comments on a run's result to the agents that wrote those lines. It answers with one new run, whose result has their fixes on top of that work and must pass the same checks.",
    access: 'anyone',
    input: strict({
      runId: id,
      comments: commentsSchema.optional(),
      body: reviewWords.optional().describe('Remarks on the whole change.'),
      budgetUsd: budgetUsd.optional().describe('A budget of its own. Without one it shares that of the run.'),
      idempotencyKey,
    }),
    output: changedRun,
    async handle(request, call) {
      const { runId, noEffect } = await sendReview(call, request);
      return { ...(await viewRun(call, runId as string)), noEffect };
    },
  }),
  defineTool({
    name: 'run.reviews',
    description: "The reviews of a run's result, and those that led to it, oldest first.",
    access: 'anyone',
    readOnly: true,
    input: strict({ runId: id }),
    output: z.array(reviewView),
    async handle({ runId }, call) {
      const earlier = await readableEarlier(call, await readableRun(call, runId));
      return findReviews(call.database, runId, [runId, ...earlier.map((run) => run.id)]);
    },
  }),
  defineTool({
    name: 'run.verdict',
    description: "The checks that a run's result must pass, and which of them have passed on its very files.",
    access: 'anyone',
    readOnly: true,
    input: strict({ runId: id }),
    output: z.object({
      checks: z.array(z.object({ command: z.string(), passedIn: words.describe('The run in which it passed.') })),
      earlier: z
        .array(z.object({ runId: z.string(), warnings }))
        .describe('The runs that it continues, newest first, with their warnings about work that it still holds.'),
    }),
    async handle({ runId }, call) {
      const run = await readableRun(call, runId);
      const verdicts = await verdictsOn(call, run, run.snapshotId, run.status === 'succeeded');
      const earlier = await readableEarlier(call, run);
      // A retry has no prompt, and does not start from the result of what it retries.
      const retryAt = [run, ...earlier].findIndex(({ hasPrompt }) => !hasPrompt);
      return {
        checks: verdicts.flatMap(({ gate, passedIn }) => gate.checks.map((command) => ({ command, passedIn }))),
        earlier: earlier.map(({ id, warnings = [] }, index) => ({
          runId: id,
          warnings: warnings.filter(
            ({ kind }) => (retryAt < 0 || index < retryAt) && kind !== 'nothing-changed' && kind !== 'base-moved',
          ),
        })),
      };
    },
  }),
];
