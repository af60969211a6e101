import { dollars } from '../../../core/budgets/cost';
import { duration } from '../../../core/duration';
import type { Forecast } from '../../../core/pipelines/rerun';
import { CallError } from '../../../core/protocol/call-error';
import { pipelineArguments } from '../../../core/runs/launch';
import { counted } from '../../../core/text';
import { Client, type ClientOptions } from '../../client';
import { note, result, table } from '../../output';
import { located, readPipeline } from '../../pipeline-file';
import { followPipeline } from './pipeline';

interface RerunFlags extends ClientOptions {
  from?: string[];
  file?: string;
  use?: Record<string, string>;
  input?: Record<string, string>;
  dryRun?: boolean;
  budget?: number;
  detach?: boolean;
}

const ACTIONS: Record<Forecast['action'], string> = { reuse: 'reused', use: 'replaced', run: 'runs', maybe: 'may run' };

function savingOf(steps: readonly Forecast[]): string {
  const reused = steps.filter(({ action }) => action === 'reuse');
  const sum = (figure: 'costUsd' | 'seconds'): number => reused.reduce((total, step) => total + (step[figure] ?? 0), 0);
  const saved = reused.length
    ? `, which saves ${dollars(sum('costUsd'))} and ${duration(sum('seconds') * 1000)} of work`
    : '';
  return `Reusing ${reused.length} of ${counted(steps.length, 'step')}${saved}.`;
}

export async function rerun(runId: string, flags: RerunFlags): Promise<void> {
  const { from, use, input, dryRun, budget } = flags;
  const file = flags.file ? await readPipeline(flags.file, pipelineArguments, {}) : undefined;
  const client = new Client(flags);
  const answer = await client
    .call('pipeline.rerun', { runId, from, use, dryRun, with: input, pipeline: file?.value, budgetUsd: budget })
    .catch((error) => {
      throw file && error instanceof CallError && error.path?.[0] === 'pipeline' ? located(error, file, 1) : error;
    });
  if ('dryRun' in answer) {
    const rows = answer.steps.map(({ step, action, why }) => [step, ACTIONS[action], why]);
    return result(answer, `${table(rows)}\n${savingOf(answer.steps)}`);
  }
  note(savingOf(answer.steps));
  await followPipeline(client, answer, flags.detach);
}
