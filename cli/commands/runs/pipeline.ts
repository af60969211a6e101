import type { Effect } from '../../../core/protocol/effect';
import { pickFields } from '../../../core/runs/definition';
import { pipelineArguments } from '../../../core/runs/launch';
import { Client } from '../../client';
import { chooseStart } from '../../current-repo';
import { hintIfNoEffect, result } from '../../output';
import { located, readPipelineFile, repoOf } from '../../pipeline-file';
import { announce, conclude, watchTree } from '../../watch';
import { followLandingOf } from '../landing';
import type { LaunchFlags } from './run';

export async function pipeline(path: string, flags: LaunchFlags & { dryRun?: boolean }): Promise<void> {
  const file = await readPipelineFile(path, pipelineArguments);
  const plan = file.value;
  const client = new Client(flags);
  const start = await chooseStart(client, flags, { ...plan, repo: repoOf(plan) });

  const launched = await client
    .call('pipeline.run', {
      ...plan,
      ...start,
      budgetUsd: flags.budget ?? plan.budgetUsd,
      ...pickFields(flags, ['config', 'notify', 'network', 'effort', 'fallback', 'dryRun']),
    })
    .catch((error) => {
      throw located(error, file);
    });
  if ('order' in launched)
    return result(launched, launched.order.map((stage, index) => `${index + 1}. ${stage.join(', ')}`).join('\n'));
  await followPipeline(client, launched, flags.detach);
  if (plan.land && !flags.detach) await followLandingOf(client, launched.runId);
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
}
