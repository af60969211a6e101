import { lastSteps } from '../../../core/runs/contributors';
import type { RunRecord } from '../../../core/runs/run';
import { verdictRun } from '../../../core/verdicts/gates';
import { verdictsOn } from '../../../services/runs/verdicts';
import { type Ending, requestKill } from '../../../store/runs/changes';
import { gaveNoVerdict, readCheckTail } from '../../../store/runs/checks';
import { findNetworkOfResult } from '../../../store/runs/gates';
import { findChildren, findFinalRuns } from '../../../store/runs/runs';
import { sleepOn } from '../../../store/runs/sleepers';
import { findGroupsOf } from '../../../store/runs/spawn-groups';
import type { ActivityContext } from '../../context';
import { authorOf, prepareRepairBy } from '../author';
import { startFinalRun } from './start';

const REPAIRS = 2;
/** After these it is taken to be the work that brings its check down. */
const RECHECKS = 2;

/**
 * Takes the verdict on a merged result one step on: a check of what no step has checked, and after
 * a failure a repair by an agent, which is checked in turn. Each is a child of `root`, whose end
 * wakes it, and all that this knows is in their rows.
 */
export async function checkResult(
  context: ActivityContext,
  root: RunRecord,
  unmerged: Ending,
  merge: () => Promise<Ending>,
): Promise<Ending | 'checking'> {
  const { database } = context;
  const finals = await findFinalRuns(database, root.id);
  const last = finals.at(-1);
  const ending = last ? { ...unmerged, snapshotId: last.snapshotId } : await merge();
  if (ending.status !== 'succeeded') {
    if (last && !last.endedAt)
      await database.transaction((transaction) => requestKill(transaction, last, ending.reason ?? ending.status, true));
    return ending;
  }
  if (last && !last.endedAt)
    return (await database.transaction((transaction) => sleepOn(transaction, root.id, [last.id])))
      ? 'checking'
      : checkResult(context, root, unmerged, merge);

  const failed = (reason: string): Ending => ({ ...ending, status: 'failed', reason });
  const checks = finals.filter(({ origin }) => origin.kind === 'final-check');
  const repairs = finals.length - checks.length;
  if (last && last.status !== 'succeeded') {
    const fault = faultOf(checks.at(-1) as RunRecord, await isMerged(context, root));
    if (last.origin.kind === 'final-repair')
      return failed(`${fault}; its repair ${last.id} ended as ${last.status}: ${last.reason}`);
    if (last.status === 'cancelled') return failed(`the final check ${last.id} was cancelled: ${last.reason}`);
    if (await gaveNoVerdict(database, last)) {
      if (checks.length - repairs > RECHECKS)
        return failed(`the final check ${last.id} gave no verdict: ${last.reason}`);
    } else {
      const author = await authorOf(context, root);
      if (!author) return failed(fault);
      if (repairs >= REPAIRS) return failed(`${fault}; the agent has had ${repairs} tries at a repair`);
      await startRepair(context, root, finals, author);
      return 'checking';
    }
  }

  const verdicts = await verdictsOn(context, root, ending.snapshotId, true);
  const gates = verdicts.flatMap(({ gate, passedIn }) => (passedIn ? [] : gate));
  if (gates.length === 0) return ending;
  const steps = root.kind === 'pipeline' ? lastSteps(await findChildren(database, root.id)) : [];
  await startFinalRun(context, root, finals, 'check', {
    ...verdictRun(gates, root, { ...root.inherited, network: await findNetworkOfResult(database, root) }),
    snapshotId: ending.snapshotId,
    after: (last ? [last] : steps).map(({ id }) => id),
  });
  return 'checking';
}

async function isMerged({ database }: ActivityContext, root: RunRecord): Promise<boolean> {
  return !!root.inherited.gates || (await findGroupsOf(database, root.id)).some(({ merges }) => merges);
}

function faultOf(check: RunRecord, merged: boolean): string {
  return `${merged ? 'the merged result' : 'on a clean checkout, the result'} failed its final check in ${check.id}: ${check.reason}`;
}

async function startRepair(
  context: ActivityContext,
  root: RunRecord,
  finals: readonly RunRecord[],
  author: RunRecord,
): Promise<void> {
  const { database } = context;
  const check = finals.at(-1) as RunRecord;
  const commands = (check.definition.gates ?? []).flatMap(({ checks }) => checks.map((command) => `$ ${command}\n`));
  const situation = (await isMerged(context, root))
    ? `Your work has been merged with that of the other steps, and the result fails its checks: ${check.reason}. Your checkout now holds the merged result. Put it right, keeping the intent of every step, and finish.`
    : `On a clean checkout, your work fails its checks: ${check.reason}. Put it right, and finish.`;
  await startFinalRun(context, root, finals, 'repair', {
    ...(await prepareRepairBy(database, author, { ...check.inherited, network: check.definition.network })),
    prompt: `${situation} The checks ran after a new setup, with nothing that was installed by hand, so manifests and lock files must name every dependency. The result must then pass:\n${[...new Set(commands)].join('')}\nThe end of the output:\n${await readCheckTail(database, check.id)}`,
    snapshotId: check.snapshotId,
    after: [check.id],
  });
}
