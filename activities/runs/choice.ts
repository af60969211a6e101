import { type Contender, type PickRule, pickBy } from '../../core/runs/candidates';
import { holdsOf } from '../../core/runs/holds';
import { labelOf, type RunRecord } from '../../core/runs/run';
import { listed } from '../../core/text';
import { findSnapshot } from '../../store/repos/snapshots';
import { requestKill, updateRun } from '../../store/runs/changes';
import { findPauses } from '../../store/runs/pauses';
import { findOutputs, findRun, findRuns, setOutput } from '../../store/runs/runs';
import { git } from '../../vcs/git';
import type { ActivityContext } from '../context';
import { recordEnding } from './finish';
import type { RunResult } from './result';

/** Ends a step with candidates: its result, summary and output are the winner's. */
export async function finishChoice(context: ActivityContext, run: RunRecord, rule: PickRule): Promise<RunResult> {
  const { database } = context;
  const before = await findRuns(database, run.after);
  const candidates = before.filter(({ origin }) => origin.kind !== 'judge');
  const starts = candidates.flatMap(({ startedAt }) => startedAt ?? []);
  // A step that never started passes on what it came after, and here that would be every candidate's work.
  if (starts.length || run.killReason !== undefined)
    await updateRun(database, run.id, { startedAt: Math.min(Date.now(), ...starts) });

  const { killReason } = run;
  if (killReason !== undefined) {
    await database.transaction(async (transaction) => {
      for (const other of before) await requestKill(transaction, other, killReason, true);
    });
    return recordEnding(context, run, { status: 'cancelled', reason: killReason });
  }
  const [first] = candidates as [RunRecord];
  if (starts.length === 0 && candidates.every(({ status }) => status === 'cancelled'))
    return recordEnding(context, run, { status: 'cancelled', reason: first.reason, skipped: first.skipped });
  const passed = candidates.filter(({ status }) => status === 'succeeded');
  if (passed.length === 0) {
    const reason = `no candidate succeeded: ${listed(candidates.map((one) => `${labelOf(one)} (${one.reason})`))}`;
    return recordEnding(context, run, { status: 'failed', reason, snapshotId: first.snapshotId });
  }

  const outputs = await findOutputs(database, run.after);
  const judge = before.find(({ origin, skipped }) => origin.kind === 'judge' && !skipped);
  const verdict = outputs.get(judge?.id ?? '') as { winner: string; reason?: string } | undefined;
  const judged = passed.find((one) => labelOf(one) === verdict?.winner);
  const measure = async (one: RunRecord): Promise<RunRecord & Contender> => {
    // A reused candidate took no time or money, so it is measured by the run that did its work.
    const { id, usage, startedAt, endedAt } =
      (one.step?.reusedFrom && (await findRun(database, one.step.reusedFrom))) || one;
    return {
      ...{ ...one, usage, startedAt, endedAt },
      holds: holdsOf((await findPauses(database, [id])).get(id), endedAt),
      changedLines: rule === 'smallest' ? await changedLines(context, one) : 0,
    };
  };
  const winner = judged ?? (pickBy(rule, await Promise.all(passed.map(measure))) as RunRecord);
  const why = judged
    ? `by the judge${verdict?.reason ? `: ${verdict.reason}` : ''}`
    : `as the ${rule} of ${passed.length} that succeeded${judge ? ', since the judge named none of them' : ''}`;
  if (outputs.has(winner.id)) await setOutput(database, run.id, JSON.stringify(outputs.get(winner.id)));
  return recordEnding(context, run, {
    status: 'succeeded',
    summary: winner.summary,
    reason: `${labelOf(winner)} (${winner.id}, ${winner.harness}) was chosen ${why}`,
    snapshotId: winner.snapshotId,
    warnings: winner.warnings,
  });
}

/** Since the tree's base. A binary file counts as one line. */
async function changedLines({ database, vcs }: ActivityContext, run: RunRecord): Promise<number> {
  const [repo, snapshot] = await Promise.all([vcs.tree(run), findSnapshot(database, run.snapshotId)]);
  if (!snapshot) return 0;
  await repo.load([snapshot.id]);
  const stats = await git(repo.gitDir, ['diff-tree', '-r', '--numstat', '--find-renames', repo.base, snapshot.head]);
  return [...stats.matchAll(/^(\S+)\t(\S+)\t/gm)].reduce(
    (sum, [, added, removed]) => sum + (Number(added) + Number(removed) || 1),
    0,
  );
}
