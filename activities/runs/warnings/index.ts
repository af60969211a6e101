import type { RunRecord } from '../../../core/runs/run';
import { NOTHING_CHANGED, tidyWarnings, type Warning } from '../../../core/verdicts/warnings';
import { treesOf } from '../../../services/runs/trees';
import type { Ending } from '../../../store/runs/changes';
import { findFinalRuns } from '../../../store/runs/runs';
import type { ActivityContext } from '../../context';
import { baseMoved } from './base-moved';
import { warningsOfChildren } from './children';
import { selfJudging } from './self-judging';
import { sideWork } from './side-work';

/** What a reviewer must know of a run that is ending. `own` are its runner's. */
export async function warningsOf(
  context: ActivityContext,
  before: RunRecord,
  ending: Ending,
  children: readonly RunRecord[],
  own: readonly Warning[] = [],
): Promise<Warning[]> {
  const run = { ...before, snapshotId: ending.snapshotId ?? before.snapshotId };
  const mayHaveFinals = children.length || run.inherited.gates || (!run.parentRunId && run.definition.setup);
  const finals = mayHaveFinals ? await findFinalRuns(context.database, run.id) : [];
  const warnings = [...own, ...(await sideWork(context, run)), ...warningsOfChildren(run, [...children, ...finals])];
  const others = warnings.filter((warning) => warning.message !== NOTHING_CHANGED.message);
  if (ending.status !== 'succeeded' || run.definition.readOnly)
    return tidyWarnings(others.filter(({ kind }) => kind !== 'nothing-changed'));

  if (run.step?.construct) return tidyWarnings(warnings);

  // The runner has seen the result, unless the plane has merged it.
  const isMerged = run.kind === 'pipeline' || run.snapshotId !== before.snapshotId;
  const [edits, ...found] = await Promise.all([
    selfJudging(context, run),
    isMerged ? nothingChanged(context, run) : [],
    baseMoved(context, run),
  ]);
  // A step that has said the same has also said whose edit it was.
  const unsaid = edits.filter(({ message }) => !warnings.some((said) => said.message.endsWith(message)));
  return tidyWarnings([...found.flat(), ...(isMerged ? others : warnings), ...unsaid]);
}

async function nothingChanged(context: ActivityContext, run: RunRecord): Promise<Warning[]> {
  if (!run.source) return [];
  const start = run.startSnapshotId ?? run.inherited.snapshotId;
  if (start === run.snapshotId) return [NOTHING_CHANGED];
  const trees = await treesOf(context, run, [start, run.snapshotId]).catch((err) => {
    context.database.log.warn({ err, runId: run.id }, 'cannot compare a result with its start');
    return [];
  });
  return trees.length && trees[0] === trees[1] ? [NOTHING_CHANGED] : [];
}
