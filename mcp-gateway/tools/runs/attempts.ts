import { z } from 'zod';
import { WORKFLOW_STATES } from '../../../core/protocol/workflow-status';
import { ATTEMPT_ENDS } from '../../../core/runs/run-state';
import { CHECK_LINES, type CheckState, checkStateOf } from '../../../core/runs/transcript';
import { id, strict } from '../../../core/schema';
import { readableRun } from '../../../services/access/guards';
import { inspectRun } from '../../../services/runs/inspect';
import { findAttempts } from '../../../store/runs/attempts';
import { findCheckLines, readOutputBetween } from '../../../store/runs/checks';
import { defineTool, shapedAs } from '../../mcp/tool';
import { time, words } from './views';

const MOST_CHECKS = 10;
const CHECK_OUTPUT_LINES = 200;

const inspection = z.object({
  workflowId: z.string(),
  state: z.enum(WORKFLOW_STATES).describe('Whether the workflow answered, or else why not.'),
  status: words,
  waitingFor: words.describe('Ends the sentence "It is waiting for ...".'),
  facts: z.record(z.string(), z.union([z.string(), z.number()]).optional()).optional(),
  url: words,
});

const attemptView = z.object({
  attempt: z.number(),
  salvage: z.boolean().describe('It only saved the work that an earlier one left.'),
  createdAt: z.number(),
  startedAt: time,
  endedAt: time,
  end: z.enum(ATTEMPT_ENDS).optional(),
  summary: words,
  reason: words,
});

export const attemptTools = [
  defineTool({
    name: 'run.inspect',
    description: "What a run is doing and why it waits, as its workflow and its graph's workflow tell it.",
    access: 'anyone',
    readOnly: true,
    input: strict({ runId: id }),
    output: z.object({
      run: inspection,
      graph: inspection
        .optional()
        .describe("A pipeline's own, or else the one that the run is a step of or last spawned."),
    }),
    handle: async ({ runId }, call) => inspectRun(call, call.temporal, await readableRun(call, runId)),
  }),
  defineTool({
    name: 'run.attempts',
    description: "A run's attempts, oldest first: when each had a runner, and how it ended.",
    access: 'anyone',
    readOnly: true,
    input: strict({ runId: id }),
    output: z.array(attemptView),
    async handle({ runId }, call) {
      await readableRun(call, runId);
      return (await findAttempts(call.database, runId)).map(({ claimedAt, outcome, ...attempt }) =>
        shapedAs(attemptView, { ...outcome, ...attempt, startedAt: claimedAt, end: outcome?.kind }),
      );
    },
  }),
  defineTool({
    name: 'run.checks',
    description: `The last ${MOST_CHECKS} times that a run's check ran, oldest first, each with the last ${CHECK_OUTPUT_LINES} lines of its output.`,
    access: 'anyone',
    readOnly: true,
    input: strict({ runId: id }),
    output: z.object({
      command: words,
      checks: z.array(
        z.object({
          at: z.number(),
          command: z.string(),
          state: z.enum(['running', 'passed', 'failed', 'interrupted']),
          output: z.string(),
          earlier: z
            .object({ lines: z.number(), since: z.number(), before: z.number() })
            .optional()
            .describe('The lines that output leaves out. run.logs has them, between these two values of seq.'),
        }),
      ),
    }),
    async handle({ runId }, call) {
      const { database } = call;
      const run = await readableRun(call, runId);
      const { check, gates = [] } = run.definition;
      const command = check ?? (gates.flatMap(({ checks }) => checks).join('\n') || undefined);
      const lines = command ? await findCheckLines(database, runId, 10 * MOST_CHECKS) : [];
      const begun = lines.flatMap((line, index) =>
        checkStateOf(line.chunk) === 'running' ? { line, next: lines[index + 1] } : [],
      );
      const checks = begun.slice(-MOST_CHECKS).map(async ({ line, next }) => {
        // A check with no closing line was cut off, unless it is the last one of a run that is still running.
        const after = next && checkStateOf(next.chunk);
        const state =
          after === 'running' || (!after && run.status !== 'running') ? 'interrupted' : (after ?? 'running');
        return {
          at: line.at,
          command: check ?? line.chunk.replace(new RegExp(CHECK_LINES.running), '').trimEnd(),
          state: state as CheckState,
          ...(await readOutputBetween(database, runId, line.seq, next?.seq ?? run.logSeq + 1, CHECK_OUTPUT_LINES)),
        };
      });
      return { command, checks: await Promise.all(checks) };
    },
  }),
];
