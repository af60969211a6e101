import { z } from 'zod';
import { MAX } from '../../core/limits';
import { budgetUsd, graphArguments, idempotencyKey, inputValues, pipelineArguments } from '../../core/runs/launch';
import { id, strict } from '../../core/schema';
import { forecastRerun, rerunPipeline } from '../../services/pipelines/rerun';
import { listSaved } from '../../services/pipelines/saved';
import { findRepoAt } from '../../services/runs/launch/sources';
import { defineTool } from '../mcp/tool';
import { words } from './runs/views';

const forecast = z.object({
  step: z.string(),
  action: z.enum(['reuse', 'use', 'run', 'maybe']),
  why: z.string(),
  costUsd: z.number().optional(),
  seconds: z.number().optional(),
});
const forecasts = z.array(forecast.extend({ inside: z.array(forecast).optional() }));

export const pipelineTools = [
  defineTool({
    name: 'pipeline.list',
    description:
      "The saved pipelines, with their inputs: a repo's own and the built-in ones. Start one with pipeline.run, its name as uses and its inputs as with.",
    access: 'anyone',
    readOnly: true,
    input: strict({ repo: graphArguments.shape.repo, ref: graphArguments.shape.ref, sha: graphArguments.shape.sha }),
    output: z.object({
      pipelines: z.array(
        z.object({
          name: z.string(),
          description: words,
          source: z.enum(['repository', 'built-in']),
          inputs: z.record(z.string(), z.record(z.string(), z.unknown())),
          fault: words.describe('Why its file cannot be read.'),
        }),
      ),
    }),
    handle: async (args, call) => ({ pipelines: await listSaved(call, await findRepoAt(call, args)) }),
  }),
  defineTool({
    name: 'pipeline.rerun',
    description:
      'Start a new pipeline from one that has ended, at the same commit. It reuses each step that succeeded and whose definition, inputs and starting files are unchanged.',
    access: 'anyone',
    input: strict({
      runId: id,
      from: z
        .preprocess((given) => (typeof given === 'string' ? [given] : given), z.array(id).max(MAX.listItems))
        .optional()
        .describe('Steps to run anyway.'),
      pipeline: z
        .looseObject({})
        .pipe(pipelineArguments)
        .optional()
        .describe('An edited definition, as pipeline.run takes it.'),
      use: z.record(id, id).optional().describe('For a step, the id of the run that stands in for it.'),
      with: inputValues.optional().describe('New values for some of its inputs.'),
      budgetUsd: budgetUsd.optional().describe("A budget of its own, in place of sharing the old pipeline's."),
      dryRun: z.boolean().optional().describe('Say what would run and why, but start nothing.'),
      idempotencyKey,
    }),
    output: z.union([
      z.object({ runId: z.string(), partyId: z.string(), runIds: z.record(z.string(), z.string()), steps: forecasts }),
      z.object({ dryRun: z.literal(true), steps: forecasts }),
    ]),
    async handle(args, call) {
      if (args.dryRun) return { dryRun: true as const, steps: await forecastRerun(call, args) };
      const launched = await rerunPipeline(call, args);
      return { ...launched, runId: launched.runId as string };
    },
  }),
];
