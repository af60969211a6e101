import { within } from '../../../core/host/promises';
import type { RunRecord, Source } from '../../../core/runs/run';
import type { Warning } from '../../../core/verdicts/warnings';
import { treesOf } from '../../../services/runs/trees';
import { findSnapshot } from '../../../store/repos/snapshots';
import { git } from '../../../vcs/git';
import { isAncestor } from '../../../vcs/scratch';
import type { ActivityContext } from '../../context';

/** How long the end of a run waits for its upstream. */
const WAIT_MS = 3000;

/** For a run that has succeeded: whether it is a root whose change rests on a branch that has moved since. It never throws. */
export async function baseMoved(context: ActivityContext, run: RunRecord): Promise<Warning[]> {
  const { source, origin, parentRunId, snapshotId } = run;
  if (!source || !snapshotId || parentRunId || 'swarmId' in origin || 'queue' in origin) return [];
  if (source.url.startsWith('builtin:')) return [];
  const message = await describeMove(context, run, source, snapshotId).catch((err) => {
    context.database.log.warn({ err, runId: run.id }, "cannot tell whether a run's branch has moved");
  });
  return message ? [{ kind: 'base-moved', message }] : [];
}

async function describeMove(
  context: ActivityContext,
  run: RunRecord,
  source: Source,
  snapshotId: string,
): Promise<string | undefined> {
  const { database, vcs } = context;
  const { url, branch, generation } = source;
  const sha = source.uncommittedOn ?? source.sha;
  const tip = await within(WAIT_MS, vcs.mirror(url).tip(branch));
  if (!tip || tip === sha) return undefined;
  const [before, after] = await treesOf(context, run, [undefined, snapshotId]);
  if (before === after) return undefined;
  const [{ gitDir }, snapshot] = await Promise.all([vcs.tree(run), findSnapshot(database, snapshotId)]);
  const head = snapshot?.head ?? sha;
  // A commit that was asked for by its id, as the CLI asks for HEAD, may never have been on the branch.
  if (!(await isAncestor(gitDir, sha, tip)))
    return `${branch} ${generation === 'pinned' ? 'does not have' : 'has been rewritten, and no longer has'} ${sha.slice(0, 12)}, which the work started from`;
  // The agent may have pulled some of the new commits.
  const count = Number(await git(gitDir, ['rev-list', '--count', tip, `^${head}`]));
  if (count === 0) return undefined;
  return `${branch} has moved on: the work lacks ${count === 1 ? '1 new commit' : `${count} new commits`} of it`;
}
