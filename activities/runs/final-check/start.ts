import { finalRole } from '../../../core/runs/origin';
import { newRun, type RunRequest } from '../../../core/runs/plan';
import type { RunRecord } from '../../../core/runs/run';
import { storeRuns } from '../../../services/runs/store';
import { lockTree, setStatus } from '../../../store/runs/changes';
import { findFinalRuns, lockRun } from '../../../store/runs/runs';
import { sleepOn } from '../../../store/runs/sleepers';
import { releaseSlot } from '../../../store/runs/slots';
import type { ActivityContext } from '../../context';

/** Starts the next run that checks or repairs a result, unless a repeat of this call has, and has the root woken at its end. */
export function startFinalRun(
  { database, config }: ActivityContext,
  root: RunRecord,
  earlier: readonly RunRecord[],
  role: 'check' | 'repair',
  request: RunRequest,
): Promise<void> {
  const number = earlier.filter(({ origin }) => finalRole(origin) === role).length + 1;
  const place = { owner: root.owner, party: { id: root.partyId, isNew: false }, parent: root };
  const run = newRun(place, {
    ...request,
    source: root.source,
    origin: { kind: `final-${role}` },
    spawnKey: `final-${role}${number > 1 ? `-${number}` : ''}`,
  });
  return database.transactionFor(root.owner, async (transaction) => {
    await lockTree(transaction, root.rootRunId);
    const { killReason } = await lockRun(transaction, root.id);
    if (killReason !== undefined || (await findFinalRuns(transaction, root.id)).length > earlier.length) return;
    await storeRuns(transaction, { ...place, runs: [run] }, config.limits);
    await sleepOn(transaction, root.id, [run.id]);
    if (root.kind === 'job')
      await setStatus(transaction, root.id, 'suspended', `waiting for the ${role} of its result in ${run.id}`);
    await releaseSlot(transaction, root, config.limits);
  });
}
