import { z } from 'zod';
import { canReadRun } from '../../../core/access/callers';
import { builtOn } from '../../../core/reviews/authors';
import { commentSchema, commentsSchema, reviewWords } from '../../../core/reviews/review';
import { budgetUsd, idempotencyKey } from '../../../core/runs/launch';
import { latestSnapshotId, type RunRecord, sameSource } from '../../../core/runs/run';
import { id, strict } from '../../../core/schema';
import { mayReview } from '../../../services/access/allowed';
import { readableRun } from '../../../services/access/guards';
import { sendReview } from '../../../services/reviews/send';
import { verdictsOn } from '../../../services/runs/verdicts';
import { findContinued, findReviews } from '../../../store/reviews/reviews';
import { findChildren, findRuns } from '../../../store/runs/runs';
import { defineTool, type ToolCall } from '../../mcp/tool';
import { changedRun, viewRun, warnings, words } from './views';

const reviewView = z.object({
  id: z.string(),
  runId: z.string(),
  followUpRunId: words,
  reviewer: z.string(),
  body: words,
  comments: z.array(z.object({ ...commentSchema.shape, quote: words, authorRunId: z.string(), step: words })),
  replies: z
    .array(z.object({ runId: z.string(), step: words, summary: z.string() }))
    .describe("The agents' last words."),
  createdAt: z.number(),
});

async function readableEarlier({ database, caller }: ToolCall, run: RunRecord): Promise<RunRecord[]> {
  const earlier = await findContinued(database, run);
  return earlier.filter((each) => canReadRun(caller, each) && sameSource(each.source, run.source));
}

async function repliesIn(
  { database, caller }: ToolCall,
  runId?: string,
): Promise<z.infer<typeof reviewView>['replies']> {
  const found = await findRuns(database, runId ? [runId] : []);
  const runs = found[0]?.kind === 'pipeline' ? await findChildren(database, found[0].id) : found;
  return runs.flatMap((run) =>
    run.summary && canReadRun(caller, run) ? { runId: run.id, step: run.spawnKey, summary: run.summary } : [],
  );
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
      const reviews = await findReviews(call.database, runId, [runId, ...earlier.map((run) => run.id)]);
      return Promise.all(
        reviews.map(async (review) => ({ ...review, replies: await repliesIn(call, review.followUpRunId) })),
      );
    },
  }),
  defineTool({
    name: 'run.verdict',
    description: "The checks that a run's result must pass, and which of them have passed on its very files.",
    access: 'anyone',
    readOnly: true,
    input: strict({ runId: id }),
    output: z.object({
      checks: z.array(
        z.object({
          command: z.string(),
          passedIn: words.describe('The run in which it passed.'),
          failedIn: words.describe('Or else a run that was to pass it on these files, and failed.'),
        }),
      ),
      mayReview: z.boolean().describe('You can send a review of it now, and an agent would read it.'),
      earlier: z
        .array(z.object({ runId: z.string(), warnings }))
        .describe('The runs that it continues, newest first, with their warnings about work that it still holds.'),
    }),
    async handle({ runId }, call) {
      const run = await readableRun(call, runId);
      const verdicts = await verdictsOn(call, run, latestSnapshotId(run), run.status === 'succeeded');
      const earlier = await readableEarlier(call, run);
      const held = builtOn(run, earlier);
      return {
        checks: verdicts.flatMap(({ gate, ...runIds }) => gate.checks.map((command) => ({ command, ...runIds }))),
        mayReview: await mayReview(call, run),
        earlier: earlier.map((each) => ({
          runId: each.id,
          warnings: (each.warnings ?? []).filter(
            ({ kind }) => held.includes(each) && kind !== 'nothing-changed' && kind !== 'base-moved',
          ),
        })),
      };
    },
  }),
];
