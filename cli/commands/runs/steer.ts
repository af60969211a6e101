import { costInWords, dollars } from '../../../core/budgets/cost';
import { budgetedUsage } from '../../../core/budgets/shared-budget';
import { Client, type ClientOptions } from '../../client';
import { readPrompt } from '../../input';
import { hint, hintIfNoEffect, result, resultOfAction } from '../../output';
import { followPipeline } from './pipeline';
import { followRun } from './run';

type Flags = ClientOptions & { detach?: boolean; budget?: number };

export async function kill(
  runId: string,
  flags: ClientOptions & { cascade?: boolean; reason?: string },
): Promise<void> {
  const run = await new Client(flags).call('run.kill', { runId, cascade: flags.cascade, reason: flags.reason });
  resultOfAction(run, `${run.id} ${run.endedAt ? run.status : 'is stopping, and is uploading its work'}`);
}

export async function instruct(runId: string, given: string, flags: ClientOptions): Promise<void> {
  const prompt = await readPrompt(given);
  const run = await new Client(flags).call('run.instruct', { runId, prompt });
  result(run, `${run.id} has the instruction`);
}

export async function budget(runId: string, budgetUsd: number, flags: ClientOptions): Promise<void> {
  const run = await new Client(flags).call('run.budget', { runId, budgetUsd });
  if (run.endedAt && run.noEffect) return resultOfAction(run, '');
  result(run, `${run.id} has a budget of ${dollars(budgetUsd)}, and has spent ${costInWords(budgetedUsage(run))}`);
  hintIfNoEffect(run);
}

export async function followup(runId: string, prompt: string, flags: Flags): Promise<void> {
  const args = { runId, prompt: await readPrompt(prompt), budgetUsd: flags.budget };
  const client = new Client(flags);
  await followRun(client, await client.call('run.followup', args), flags.detach);
  if (flags.detach || process.exitCode) return;
  const { status, rootRunId, parentRunId } = await client.call('run.get', { runId });
  const [root] =
    status === 'failed' && parentRunId ? await client.call('run.list', { ids: [rootRunId], kind: 'pipeline' }) : [];
  if (root?.status === 'failed') hint(`To go on with the pipeline from this work, run "metaprompt retry ${runId}".`);
}

export async function retry(runId: string, flags: Flags): Promise<void> {
  const client = new Client(flags);
  await followPipeline(client, await client.call('pipeline.retry', { runId, budgetUsd: flags.budget }), flags.detach);
}
