import { Refusal } from '../../core/errors';
import { sha256 } from '../../core/host/ids';
import { inlineWithMoves } from '../../core/repos/moved-links';
import type { Range } from '../../core/reviews/review';
import { didWorkOn, winnerOf } from '../../core/runs/contributors';
import { type RunRecord, sameSource } from '../../core/runs/run';
import { refusalAt } from '../../core/schema';
import { findSnapshot } from '../../store/repos/snapshots';
import { findContinued } from '../../store/reviews/reviews';
import { findRuns } from '../../store/runs/runs';
import { gitIn } from '../../vcs/git';
import type { Trees } from '../../vcs/review/files';
import { fitToShow } from '../../vcs/secrets';
import type { Scope } from '../../vcs/secrets/scan';
import type { TreeRepo } from '../../vcs/tree-repo';
import { refuseUnreadable } from '../access/guards';
import type { Call } from '../context';
import { loadWork } from '../runs/results';

/** Two commits of a run's work, with their secrets masked. */
export interface ShownRange {
  repo: TreeRepo;
  base: string;
  head: string;
  conflicts?: string[];
  masked?: boolean;
}

type AnyRange = Range & { sinceSpawn?: boolean };

async function inheritedSnapshotOf({ database }: Call, run: RunRecord): Promise<string | undefined> {
  const snapshot = await findSnapshot(database, run.inherited.snapshotId);
  // A follow-up in a tree of its own names a snapshot of the tree before.
  return snapshot?.rootRunId === run.rootRunId ? snapshot.id : undefined;
}

async function ownStartOf(call: Call, run: RunRecord): Promise<string | undefined> {
  if (run.startSnapshotId) return run.startSnapshotId;
  if (!run.startedAt) return run.snapshotId;
  const before = await findRuns(call.database, run.after);
  if (run.origin.kind === 'choice') return (winnerOf(run, before) ?? before[0])?.startSnapshotId;
  // Release 0.1 did not record where a step started.
  const earlier = before.filter((step) => step.snapshotId && didWorkOn(step, run.source));
  if (earlier.length > 1 && run.origin.kind !== 'judge')
    throw new Refusal(409, `the plane has no record of where run ${run.id} started; ask for all of its work`);
  return (run.origin.kind !== 'judge' && earlier[0]?.snapshotId) || inheritedSnapshotOf(call, run);
}

async function startOf(call: Call, run: RunRecord, { own, since, sinceSpawn }: AnyRange): Promise<string | undefined> {
  if ([own, since, sinceSpawn].filter(Boolean).length > 1)
    throw refusalAt([own ? 'own' : 'since'], 'cannot go with another start of the diff; give one');
  if (own) return ownStartOf(call, run);
  if (!since) return sinceSpawn ? inheritedSnapshotOf(call, run) : undefined;
  const earlier = (await findContinued(call.database, run)).find(({ id }) => id === since);
  if (!earlier || !sameSource(earlier.source, run.source))
    throw refusalAt(['since'], `run ${run.id} does not continue ${since}; run.verdict lists the runs that it does`);
  await refuseUnreadable(call, [earlier]);
  return earlier.snapshotId;
}

/** The page reads a diff in many calls, and each would search all of the work again. */
const foundClean = new WeakMap<TreeRepo, Set<string>>();

async function withoutSecrets(repo: TreeRepo, commit: string, scope: Scope): Promise<string> {
  const clean = foundClean.get(repo) ?? new Set();
  const key = sha256(JSON.stringify([commit, scope.secrets, scope.upstream]));
  const shown = clean.has(key) ? commit : await fitToShow(repo.gitDir, commit, scope);
  if (shown === commit) foundClean.set(repo, clean.add(key));
  return shown;
}

export async function loadRange(call: Call, run: RunRecord, range: AnyRange): Promise<ShownRange> {
  const start = await findSnapshot(call.database, await startOf(call, run, range));
  const { repo, head: stored, conflicts } = await loadWork(call, run);
  if (start) await repo.load([start.id]);
  const scope = await call.vcs.secretScope(run);
  const base = await withoutSecrets(repo, start?.head ?? repo.base, scope);
  const head = await withoutSecrets(repo, stored, scope);
  return {
    repo,
    base,
    head,
    conflicts: conflicts.length ? conflicts : undefined,
    masked: head !== stored || undefined,
  };
}

/** A change in a submodule shows as its files. */
export async function treesIn({ repo: { gitDir, submodules }, base, head }: ShownRange): Promise<Trees> {
  const [from, to] = submodules.length ? await inlineWithMoves(gitIn(gitDir), base, head) : [base, head];
  return { gitDir, from, to };
}
