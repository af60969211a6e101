import { contestedStep } from '../../../core/runs/origin';
import { labelOf, type RunRecord } from '../../../core/runs/run';
import type { Warning } from '../../../core/verdicts/warnings';

/** The warnings of a run's children, which hold those of theirs, and one for each child whose work is missing. */
export function warningsOfChildren(parent: RunRecord, children: readonly RunRecord[]): Warning[] {
  return children.flatMap((child): Warning[] => {
    const { status, reason, origin, harness, warnings = [] } = child;
    // The step that stands for the candidates has the winner's.
    if (contestedStep(origin) || origin.kind === 'final-check') return [];
    const isDropped = parent.step?.allowFailures && status !== 'succeeded';
    // A script that only looks, such as a run of the tests, is an ordinary step.
    const news = warnings.filter(({ kind }) =>
      child.definition.readOnly || isDropped
        ? kind === 'child-failed'
        : kind !== 'nothing-changed' || harness !== 'shell',
    );
    const gathered = news.map(({ kind, message }) => ({ kind, message: `${labelOf(child)}: ${message}` }));
    // A pipeline fails with its step, and its reason says so.
    const wentWrong =
      isDropped ||
      (parent.kind !== 'pipeline' && (status === 'failed' || (status === 'cancelled' && child.killReason)));
    const message = `child ${child.spawnKey ? `${child.spawnKey} (${child.id})` : child.id} ${status === 'failed' ? 'failed' : 'was cancelled'}: ${reason}`;
    return wentWrong ? [...gathered, { kind: 'child-failed', message }] : gathered;
  });
}
