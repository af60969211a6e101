import { describeOutput } from '../../../core/pipelines/output-text';
import { isProgram, type Pipeline } from '../../../core/pipelines/references';
import type { Effect } from '../../../core/protocol/effect';
import { pickFields } from '../../../core/runs/definition';
import { pipelineArguments } from '../../../core/runs/launch';
import { Client, type FlagsFor } from '../../client';
import { chooseStart } from '../../current-repo';
import { describeDryRun } from '../../outline';
import { hint, hintIfNoEffect, result, wantsJson } from '../../output';
import { located, readPipeline, repoOf } from '../../pipeline-file';
import { announce, conclude, watchTree } from '../../watch';
import { followLandingOf } from '../landing';
import type { LaunchFlags } from './run';

const FLAGS = ['config', 'notify', 'network', 'harness', 'model', 'effort', 'fallback', 'check', 'dryRun'] as const;

interface PipelineFlags extends LaunchFlags, FlagsFor<'pipeline.run', typeof FLAGS> {
  input?: Record<string, string>;
}

export async function pipeline(given: string, flags: PipelineFlags): Promise<void> {
  const file = await readPipeline(given, pipelineArguments, flags);
  const plan = file.value;
  hintIfUnfilled(plan);
  const client = new Client(flags);
  const start = await chooseStart(client, flags, { ...plan, repo: repoOf(plan) });

  const launched = await client
    .call('pipeline.run', {
      ...plan,
      ...start,
      budgetUsd: flags.budget ?? plan.budgetUsd,
      with: flags.input ? { ...plan.with, ...flags.input } : plan.with,
      // A model belongs to its harness.
      model: flags.harness && plan.harness && flags.harness !== plan.harness ? undefined : plan.model,
      ...pickFields(flags, FLAGS),
    })
    .catch((error) => {
      throw located(error, file);
    });
  if ('order' in launched) return result(launched, describeDryRun(launched));
  await followPipeline(client, launched, flags.detach);
  if (plan.land && !flags.detach) await followLandingOf(client, launched.runId);
}

/** A plain pipeline is never filled in, though its author may well expect that. */
function hintIfUnfilled(plan: Pipeline): void {
  const [found] =
    /\$\{\{\s*(?:inputs|steps)\.[\w.]+\s*\}\}/.exec(JSON.stringify([plan.prompt, plan.env, plan.agents])) ?? [];
  if (found && !isProgram(plan))
    hint(
      `Warning: ${found} is passed on as it is written. To have it filled in, give the pipeline inputs, or "inputs: {}".`,
    );
}

export async function followPipeline(
  client: Client,
  launched: { runId: string } & Effect,
  detach = false,
): Promise<void> {
  const { runId, noEffect } = launched;
  if (detach) hintIfNoEffect(launched);
  if (detach) return result(launched, runId);

  announce({ ...(await client.call('run.get', { runId })), noEffect });
  await watchTree(client, [runId]);
  const ended = await client.call('run.get', { runId });
  conclude(ended, { ...launched, ...ended });
  if (ended.readOnly && ended.status === 'succeeded' && !wantsJson()) await showFindings(client, runId);
}

/** A pipeline that only reads has no change to show, so the output of its last step is its result. */
async function showFindings(client: Client, runId: string): Promise<void> {
  const { output = {} } = await client.call('run.result', { runId });
  const last = Object.values(output as object).at(-1);
  if (last !== undefined) result(last, `\n${describeOutput(last)}`);
}
