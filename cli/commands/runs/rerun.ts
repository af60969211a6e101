import { dollars } from '../../../core/budgets/cost';
import { duration } from '../../../core/duration';
import type { Forecast } from '../../../core/pipelines/rerun';
import { CallError } from '../../../core/protocol/call-error';
import { pipelineArguments } from '../../../core/runs/launch';
import { counted } from '../../../core/text';
import { Client, type ClientOptions } from '../../client';
import { hint, note, result, table } from '../../output';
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

const MOST_REUSED_SHOWN = 12;
const ACTIONS: Record<Forecast['action'], string> = { reuse: 'reused', use: 'replaced', run: 'runs', maybe: 'may run' };

function savingOf(steps: readonly Forecast[]): string {
  const reused = steps.filter(({ action }) => action === 'reuse');
  const parts = steps.flatMap(({ inside = [] }) => inside.filter(({ action }) => action === 'reuse'));
  const all = [...reused, ...parts];
  const sum = (figure: 'costUsd' | 'seconds'): number => all.reduce((total, step) => total + (step[figure] ?? 0), 0);
  const saved = all.length
    ? `, which saves ${dollars(sum('costUsd'))} and ${duration(sum('seconds') * 1000)} of work`
    : '';
  return `Reusing ${reused.length} of ${counted(steps.length, 'step')}${parts.length ? ' and part of the rest' : ''}${saved}.`;
}

function rowsOf({ step, action, why, inside = [] }: Forecast): string[][] {
  const reused = inside.filter((each) => each.action === 'reuse');
  const isFolded = reused.length > MOST_REUSED_SHOWN;
  const shown = isFolded ? inside.filter((each) => each.action !== 'reuse') : inside;
  return [
    [step, ACTIONS[action], why],
    ...shown.map((each) => [`  ${each.step}`, ACTIONS[each.action], each.why]),
    ...(isFolded ? [[`  ${reused.length} more`, ACTIONS.reuse, reused[0]?.why as string]] : []),
  ];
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
  if (!file && answer.steps.every(({ action }) => action === 'reuse'))
    hint(
      'No file is read again. If you have edited the pipeline or one that it uses, add --file FILE, or --file NAME.',
    );
  if ('dryRun' in answer) return result(answer, `${table(answer.steps.flatMap(rowsOf))}\n${savingOf(answer.steps)}`);
  note(savingOf(answer.steps));
  await followPipeline(client, answer, flags.detach);
}
