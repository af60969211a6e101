// What the plane does with the reports of a runner. Any report may arrive twice.

import { isReached } from '../../core/budgets/budget';
import type { Limits } from '../../core/config/limits';
import { Refusal } from '../../core/errors';
import { sha256 } from '../../core/host/ids';
import type { Claim, Completion, LaunchSpec, NewSnapshot, SideReport } from '../../core/protocol/runner';
import type { Checkpoint } from '../../core/protocol/runner-schemas';
import { awaitingChildren } from '../../core/runs/awaiting-children';
import type { RunRecord } from '../../core/runs/run';
import { listed } from '../../core/text';
import { findCaps } from '../../store/budgets/usage';
import type { Queryable, Transaction } from '../../store/database';
import { saveSideWork } from '../../store/repos/side-work';
import { insertSnapshot, setRunSnapshot } from '../../store/repos/snapshots';
import { claimAttempt, endAttempt, endLockedAttempt, orderStop } from '../../store/runs/attempts';
import { setStatus } from '../../store/runs/changes';
import { promoteCheckpoint, setCheckpoint, setConversation } from '../../store/runs/checkpoints';
import { appendSystemLine } from '../../store/runs/logs';
import { lockRun } from '../../store/runs/runs';
import { findAwaitedChildren } from '../../store/runs/spawn-groups';
import { insertTurn } from '../../store/runs/turns';
import type { ServiceContext } from '../context';
import { switchIfUnavailable } from './fallback';
import { launchSpecOf } from './launch-spec';
import { settleTakeover } from './takeover';
import { switchToNextImage } from './verdict-images';

/** Gives an attempt to the runner that asks for it. Throws `attemptIsOver` if it has ended or is another runner's. */
export async function acceptClaim(context: ServiceContext, claim: Claim): Promise<LaunchSpec> {
  const { config, database } = context;
  const { runId, attempt: number, runnerToken, harnessToken, remoteProxy } = claim;
  const { run, attempt } = await database.transaction(async (transaction) => {
    const run = await lockRun(transaction, runId);
    // A cap that was reached between admission and launch found no attempt to stop.
    if ((await findCaps(transaction, run, config.limits)).some(isReached)) await orderStop(transaction, runId, number);
    const attempt = await claimAttempt(transaction, run, number, sha256(runnerToken), sha256(harnessToken));
    if (!attempt) throw attemptIsOver();
    if (!attempt.salvage) await setStatus(transaction, runId, statusAtWork(run));
    return { run, attempt };
  });
  try {
    if (attempt.remoteProxy && !remoteProxy)
      throw new Refusal(
        409,
        "its image has the runner of an older release, which cannot use the pod's model proxy; build the image again, from this release's",
      );
    return await launchSpecOf(context, run, attempt);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    await database.transaction((transaction) =>
      endAttempt(transaction, runId, number, { kind: 'fatal', reason: error.message }),
    );
    throw attemptIsOver();
  }
}

/** Tells a runner that its attempt is over. */
export function attemptIsOver(): Refusal {
  return new Refusal(401, "the attempt has ended, or is another runner's");
}

export function statusAtWork({ hasPrompt, kind }: RunRecord): 'ready' | 'running' {
  return hasPrompt || kind === 'session' ? 'running' : 'ready';
}

async function storeSnapshot(db: Queryable, { rootRunId }: RunRecord, snapshot: NewSnapshot): Promise<void> {
  const { id, parentId } = snapshot;
  const stored = await insertSnapshot(db, { ...snapshot, rootRunId, parents: parentId ? [parentId] : [] });
  if (!stored) throw new Refusal(409, `snapshot ${id} has no pack, or builds on one of another tree`);
}

export async function recordWork(transaction: Transaction, run: RunRecord, snapshot: NewSnapshot): Promise<void> {
  await storeSnapshot(transaction, run, snapshot);
  if (snapshot.id === run.checkpointId) await promoteCheckpoint(transaction, run.id);
  else await setRunSnapshot(transaction, run.id, snapshot.id);
}

async function recordSideWork(transaction: Transaction, run: RunRecord, report: SideReport): Promise<void> {
  if (report.side) await storeSnapshot(transaction, run, report.side.snapshot);
  if (report.side || report.workspaceId) await saveSideWork(transaction, run.id, report);
}

export async function recordCheckpoint(transaction: Transaction, run: RunRecord, report: Checkpoint): Promise<void> {
  const { snapshot, conversation, turn, ...sideReport } = report;
  if (conversation) await setConversation(transaction, run.id, conversation);
  if (turn?.snapshot) await storeSnapshot(transaction, run, turn.snapshot);
  if (turn) await insertTurn(transaction, run.id, turn.key, { ...turn, snapshotId: turn.snapshot?.id });
  await recordSideWork(transaction, run, sideReport);
  if (!snapshot) return;
  await storeSnapshot(transaction, run, snapshot);
  await setCheckpoint(transaction, run.id, snapshot.id);
}

export async function recordCompletion(
  transaction: Transaction,
  run: RunRecord,
  attempt: number,
  report: Completion,
  limits: Limits,
): Promise<void> {
  const { snapshot, conversation, side, workspaceId, unsaved, phases, ...outcome } = report;
  if (conversation) await setConversation(transaction, run.id, conversation);
  if (snapshot) await recordWork(transaction, run, snapshot);
  await recordSideWork(transaction, run, { side, workspaceId });
  if (side) {
    const branches = listed(Object.keys(side.heads));
    await appendSystemLine(transaction, run.id, `kept beside the result, for "metaprompt apply": ${branches}`);
  }
  // An agent that stops to wait has ended a turn, which can be forked with another answer.
  if ((outcome.waitFor || outcome.questionId) && !outcome.finished)
    await insertTurn(transaction, run.id, `attempt ${attempt}`, outcome);
  let end = await settleTakeover(
    transaction,
    run,
    await switchIfUnavailable(transaction, run, attempt, outcome, limits),
  );
  end = await switchToNextImage(transaction, run, attempt, end);
  const awaited = end.kind === 'succeeded' ? (await findAwaitedChildren(transaction, run)).map(({ id }) => id) : [];
  if (awaited.length) end = awaitingChildren(end, awaited);
  await endLockedAttempt(transaction, run.id, attempt, end, unsaved);
  if (phases) transaction.emit('phasesReported', { run, attempt, phases });
}
