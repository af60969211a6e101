import { z } from 'zod';
import { pickFields } from '../../../core/runs/definition';
import {
  budgetUsd,
  childArguments,
  graphArguments,
  idempotencyKey,
  pipelineArguments,
  prompt,
  runArguments,
} from '../../../core/runs/launch';
import { id, refusalAt, strict } from '../../../core/schema';
import { retryPipeline } from '../../../services/pipelines/rerun';
import { launch } from '../../../services/runs/launch';
import { followUp } from '../../../services/runs/launch/follow-up';
import { defineTool } from '../../mcp/tool';
import { changedRun, effect, runView, viewRun, words } from './views';

const runIds = z.record(z.string(), z.string());

const pipelineIds = z.object({ runId: z.string(), partyId: z.string(), runIds });

const outline = z
  .array(
    z.object({
      id: z.string(),
      depth: z.number(),
      stage: z.number(),
      after: z.array(z.string()),
      harness: words,
      if: words,
      forEach: words,
      loop: z.object({ max: z.number(), until: words }).optional(),
      uses: words,
      readOnly: z.boolean().optional(),
      approval: z.boolean().optional(),
    }),
  )
  .describe('For a program: each step, followed by those inside it.');

const newBudget = budgetUsd
  .optional()
  .describe(
    'A budget of its own. Without one it shares the budget of what it continues, and from a run it always does.',
  );

/** A run with no prompt waits for one, which is not what a prompt of spaces asks for. */
function withoutBlankPrompt<Arguments extends { prompt?: string }>(args: Arguments): Arguments {
  if (args.prompt && !args.prompt.trim())
    throw refusalAt(['prompt'], 'cannot be blank; say what to do, or leave it out to give it later with run.instruct');
  return args;
}

export const launchTools = [
  defineTool({
    name: 'run.create',
    description: 'Start one agent. From inside a run it is a child of that run. Follow it with run.wait.',
    access: 'anyone',
    input: runArguments,
    output: runView,
    async handle(args, call) {
      const { runId } = await launch(call, 'run', withoutBlankPrompt(args));
      return viewRun(call, runId as string);
    },
  }),
  defineTool({
    name: 'pipeline.run',
    description:
      'Start a graph of agents under a root run, whose result is their merged work. Follow it with run.wait, and read the change with run.patch.',
    access: 'anyone',
    input: pipelineArguments,
    output: z.union([
      pipelineIds,
      z.object({
        dryRun: z.literal(true),
        order: z.array(z.array(z.string())),
        name: words,
        with: runView.shape.with,
        outline: outline.optional(),
      }),
    ]),
    async handle(args, call) {
      const launched = await launch(call, 'pipeline', args);
      return launched.order
        ? { dryRun: true as const, order: launched.order, ...pickFields(launched, ['name', 'with', 'outline']) }
        : { ...launched, runId: launched.runId as string };
    },
  }),
  defineTool({
    name: 'pipeline.retry',
    description:
      'Start a new pipeline from one that has ended, or from a step of one. It runs again the steps that failed or were cancelled, those after them and the final check, and reuses the rest. Asked again, it answers with the same new run.',
    access: 'anyone',
    input: strict({ runId: id, budgetUsd: newBudget, idempotencyKey }),
    output: pipelineIds.extend(effect),
    async handle({ runId, budgetUsd }, call) {
      const launched = await retryPipeline(call, runId, budgetUsd);
      return { ...launched, runId: launched.runId as string };
    },
  }),
  defineTool({
    name: 'run.followup',
    description:
      'Continue a run that has ended, as a new run with its files and its conversation. A pipeline goes on from its merged result, with the last agent that changed it. Asked again in the same words, it answers with the same new run.',
    access: 'anyone',
    input: strict({
      runId: id,
      prompt: prompt.regex(/\S/, 'cannot be blank'),
      budgetUsd: newBudget,
      idempotencyKey,
    }),
    output: changedRun,
    async handle({ runId, prompt, budgetUsd }, call) {
      const launched = await followUp(call, runId, prompt, budgetUsd);
      const run = await viewRun(call, launched.runId as string);
      return { ...run, noEffect: launched.noEffect };
    },
  }),
  defineTool({
    name: 'job.run',
    description: 'Start one child, from your work as it stands.',
    access: 'run',
    input: childArguments,
    output: z.object({ runId: z.string(), partyId: z.string() }),
    async handle(args, call) {
      const { runId, partyId } = await launch(call, 'run', withoutBlankPrompt(args));
      return { runId: runId as string, partyId };
    },
  }),
  defineTool({
    name: 'job.spawn',
    description:
      'Start a graph of children, from your work as it stands. Those without "after" run in parallel. Then call job.wait with their run ids.',
    access: 'run',
    input: graphArguments,
    output: z.object({ partyId: z.string(), runIds }),
    handle: (args, call) => launch(call, 'spawn', args),
  }),
];
