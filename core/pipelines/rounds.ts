import { messageOf, Refusal } from '../errors';
import { counted } from '../text';
import { isTrue } from './expand';
import { compile, describeValues, quoted, type Values } from './expression';
import { type Loop, type StepTemplate, stepsInside } from './template';

export interface RoundEnd {
  round: number;
  /** Why the round did not succeed, if it did not. */
  reason?: string;
  /** Its steps that went wrong on their own account. */
  faults: { name: string; failed: boolean; sentBack: boolean }[];
  /** With the round's own steps. */
  values: Values;
}

export type LoopVerdict = { next: 'round' | 'done' } | { next: 'fail'; reason: string };

function asksForApproval(steps: readonly StepTemplate[]): boolean {
  return steps.some(
    (step) =>
      step.definition.approval || (step.logic?.construct?.kind !== 'loop' && asksForApproval(stepsInside(step))),
  );
}

/** An `until` that reads a step's status expects that step to fail now and then. */
function isWatched(until: string | undefined, name: string): boolean {
  const references = until === undefined ? [] : compile(until).references;
  return references.some(([variable, step, field]) => variable === 'steps' && step === name && field === 'status');
}

/** What a loop does once a round has ended. */
export function afterRound({ max, until, steps }: Loop, { round, reason, faults, values }: RoundEnd): LoopVerdict {
  const isExpected = faults.length > 0 && faults.every((it) => it.sentBack || (it.failed && isWatched(until, it.name)));
  if (reason !== undefined && !isExpected) return { next: 'fail', reason: `in round ${round}, ${reason}` };
  const again = (why: string): LoopVerdict =>
    round < max
      ? { next: 'round' }
      : { next: 'fail', reason: `after ${counted(max, 'round')}, which is its max, ${why}` };
  if (faults.some(({ sentBack }) => sentBack)) return again(`the work was sent back again: ${reason}`);
  if (until === undefined) return { next: round < max && !asksForApproval(steps) ? 'round' : 'done' };
  try {
    if (isTrue(until, values)) return { next: 'done' };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { next: 'fail', reason: `in round ${round}, until: ${messageOf(error)}` };
  }
  const read = describeValues(until, values);
  return again(`${quoted(until)} is still false${read && `: ${read}`}`);
}
