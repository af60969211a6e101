import { z } from 'zod';
import { budgetUsd, idempotencyKey, prompt } from '../../../core/runs/launch';
import { id, strict } from '../../../core/schema';
import { fork } from '../../../services/runs/fork';
import { release, takeOver } from '../../../services/runs/takeover';
import { defineTool } from '../../mcp/tool';
import { changedRun, viewRun } from './views';

const ownBudget = budgetUsd.optional().describe('A budget for the new run, in place of sharing that of the old one.');

export const steppingInTools = [
  defineTool({
    name: 'run.fork',
    description:
      'Start a new run from the files and the conversation of an earlier turn. run.get with turns lists them. The new run does not land its work or open a pull request. Asked again in the same words, it answers with the same new run.',
    access: 'anyone',
    input: strict({
      runId: id,
      at: z.int().min(0).describe('The turn at whose end to start. 0 is the start, with no conversation.'),
      prompt: prompt.regex(/\S/, 'cannot be blank'),
      budgetUsd: ownBudget,
      idempotencyKey,
    }),
    output: changedRun,
    async handle({ runId, at, prompt, budgetUsd }, call) {
      const launched = await fork(call, runId, at, prompt, budgetUsd);
      return { ...(await viewRun(call, launched.runId as string)), noEffect: launched.noEffect };
    },
  }),
  defineTool({
    name: 'run.takeover',
    description:
      "Open a terminal on a run's files and conversation, for a person; session.attach says how to reach it. A live run is paused, and one that has ended goes on as a new run. When the person leaves, the run goes on to its check.",
    access: 'person',
    input: strict({
      runId: id,
      budgetUsd: ownBudget,
      release: z.boolean().optional().describe('End the takeover instead, and let the agent carry on with its task.'),
    }),
    output: changedRun,
    async handle(args, call) {
      if (!args.release) return viewRun(call, await takeOver(call, args.runId, args.budgetUsd));
      const { id, wasTaken } = await release(call, args.runId);
      return { ...(await viewRun(call, id)), noEffect: wasTaken ? undefined : `nobody has taken over ${id}` };
    },
  }),
];
