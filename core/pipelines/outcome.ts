// How a pipeline, or a step with others inside it, ends once those have.
import { lastSteps } from '../runs/contributors';
import { contestedStep } from '../runs/origin';
import { type FinalStatus, labelOf, type RunRecord } from '../runs/run';
import { listed } from '../text';
import type { Construct } from './template';

export interface Outcome {
  status: FinalStatus;
  summary: string;
  reason?: string;
}

function neededOf(steps: readonly RunRecord[]): RunRecord[] {
  return steps.filter(({ skipped, origin }) => !skipped && !contestedStep(origin));
}

/** The steps that went wrong, without those that were only cancelled on another's account. */
export function stepsAtFault(steps: readonly RunRecord[]): RunRecord[] {
  const wrong = neededOf(steps).filter(({ status }) => status !== 'succeeded');
  const atFault = wrong.filter((step) => step.status === 'failed' || step.killReason !== undefined || step.startedAt);
  return atFault.length ? atFault : wrong;
}

export function outcomeOf(run: RunRecord, steps: readonly RunRecord[]): Outcome {
  const noun = run.step?.construct === 'forEach' ? 'item' : 'step';
  const needed = neededOf(steps);
  const skipped = steps.filter((step) => step.skipped && step.status === 'succeeded' && !contestedStep(step.origin));
  const tally = `${needed.filter(({ status }) => status === 'succeeded').length} of ${needed.length} ${noun}s succeeded`;
  const nameOf = (step: RunRecord): string => step.step?.item ?? labelOf(step);
  const lastWords = lastSteps(steps).flatMap((step) => (step.summary ? [`${nameOf(step)}: ${step.summary}`] : []));
  const summary = [skipped.length ? `${tally}, and ${skipped.length} skipped` : tally, ...lastWords].join('\n');
  if (run.killReason !== undefined) return { status: 'cancelled', summary, reason: run.killReason };
  const faults = stepsAtFault(steps).map((step) => {
    const item = step.step?.item === undefined ? '' : ` (${step.step.item})`;
    return `${noun} ${labelOf(step)}${item} ${step.status}: ${step.reason}`;
  });
  if (faults.length === 0 || run.step?.allowFailures) return { status: 'succeeded', summary };
  return { status: 'failed', summary, reason: listed(faults, 3) };
}

/** A `forEach` gives the list of its items' outputs, and other steps give theirs by name. `steps` are a loop's last round. */
export function gatherOutputs(
  construct: Construct | undefined,
  steps: readonly Pick<RunRecord, 'id' | 'spawnKey' | 'origin' | 'status'>[],
  outputs: ReadonlyMap<string, unknown>,
): unknown {
  if (construct?.kind === 'forEach')
    return steps.map(({ id, status }) => (status === 'succeeded' ? (outputs.get(id) ?? null) : null));
  const given = steps.filter(({ id, origin }) => outputs.has(id) && !contestedStep(origin));
  const byName = new Map(given.map((step) => [labelOf(step), outputs.get(step.id)]));
  if (construct?.kind === 'uses' && construct.outputOf) return byName.get(construct.outputOf);
  return byName.size ? Object.fromEntries(byName) : undefined;
}
