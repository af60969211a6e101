// A rerun's decision on a step whose turn has come: is all that it depends on as it was the last time?
import { Refusal } from '../../core/errors';
import { newId } from '../../core/host/ids';
import { stableJson } from '../../core/json';
import { changeBetween, essenceOf } from '../../core/pipelines/changes';
import { gatesToKeep } from '../../core/pipelines/rerun';
import { asLaunched } from '../../core/runs/fallback';
import { type FinalStatus, labelOf, type RunRecord } from '../../core/runs/run';
import type { Gate } from '../../core/verdicts/gates';
import { treesOf } from '../../services/runs/trees';
import type { Queryable, Transaction } from '../../store/database';
import { findLastChild, findMends, findProgram, findToldOf } from '../../store/pipelines/programs';
import { copySnapshot, findSnapshot, setStartSnapshot } from '../../store/repos/snapshots';
import { type Ending, updateRun } from '../../store/runs/changes';
import { copyConversation } from '../../store/runs/checkpoints';
import { findFamily, findGates } from '../../store/runs/gates';
import { appendSystemLine } from '../../store/runs/logs';
import { copyQuestion, findQuestion, type Question } from '../../store/runs/questions';
import { findOutputs, findRun, findRuns, getPrompt, getRun, setOutput } from '../../store/runs/runs';
import { git } from '../../vcs/git';
import type { ActivityContext } from '../context';
import { mergeWork, startingPoint } from '../runs/work';
import { readValues } from './values';

/** A result that a step takes in place of running. */
export interface Reusable {
  from: RunRecord;
  isStandIn: boolean;
  gates?: Gate[];
  /** The run whose output the step gives, if that is not `from`. */
  outputOf?: string;
  startSnapshotId?: string;
  /** With which a person sent the work back, so that the step never started. */
  rejection?: Question;
  ending: Ending;
}

/** `run` and `prompt` have their values filled in. */
export async function findReusable(
  context: ActivityContext,
  run: RunRecord,
  prompt: string | undefined,
): Promise<Reusable | undefined> {
  const { database } = context;
  const { of, standIn } = run.step?.rerun ?? {};
  if (standIn) return takeStandIn(context, run, standIn);
  const old = of && (await findRun(database, of));
  if (!old) return undefined;
  const rejection = await rejectionOf(database, old);
  const mendId = old.status === 'succeeded' ? undefined : (await findMends(database, [old.id])).get(old.id);
  // A step with others inside it leaves the question to each of those, unless a follow-up has mended it as a whole.
  const isLeaf = run.kind === 'job' || run.step?.construct === 'approval';
  const isWhole = isLeaf || (!!(mendId || old.step?.isStandIn) && (await isSameInside(database, run, old)));
  if (!(rejection || (isWhole && old.startedAt))) return undefined;
  if (old.status !== 'succeeded' && !mendId) {
    // The later rounds are built on this end, and would be lost with another.
    const stands = (rejection || old.status === 'failed') && (await isInEarlierRound(database, old));
    if (!stands) return undefined;
  }

  const [now, then] = await Promise.all([
    describeTask(database, run, prompt),
    getPrompt(database, old.id).then((oldPrompt) => describeTask(database, old, oldPrompt)),
  ]);
  if (now !== then) return undefined;
  const { merged: start } = await startingPoint(context, run);
  const oldStart = await findSnapshot(database, rejection ? old.snapshotId : old.startSnapshotId);
  const isSameCommit = start?.head === oldStart?.head;
  if (!isSameCommit && new Set(await treesOf(context, run, [start?.id, oldStart?.id])).size > 1) return undefined;
  if (rejection) return { from: old, isStandIn: false, rejection, ending: endingOf(old, start?.id) };

  const from = mendId ? await getRun(database, mendId) : old;
  const isUntouched = from.snapshotId === old.startSnapshotId;
  const copyId = isUntouched ? undefined : await copyInto(database, run, from.snapshotId);
  const snapshotId = copyId && start && !isSameCommit ? await graft(context, run, copyId, start.id) : copyId;
  const isStandIn = !!mendId || !!old.step?.isStandIn;
  const family = await findFamily(database, { ...old, after: [], step: undefined });
  const { limits } = context.config;
  const gates = mendId && !isLeaf ? await findGates(database, from, limits) : gatesToKeep(old, family, limits);
  const ending = endingOf(from, snapshotId ?? start?.id);
  return { from, isStandIn, gates, outputOf: isLeaf ? undefined : old.id, startSnapshotId: start?.id, ending };
}

/** Whether the steps inside `run` are defined and filled in as those inside `old` were, and the rerun names none of them. */
async function isSameInside(db: Queryable, run: RunRecord, old: RunRecord): Promise<boolean> {
  const { from = [], use = {} } = run.step?.rerun ?? {};
  const named = await findRuns(db, [...from, ...Object.keys(use)]);
  const [now, then] = await Promise.all([findProgram(db, run.id), findProgram(db, old.id)]);
  if (!now || !then || named.some(({ ancestors }) => ancestors.includes(old.id))) return false;
  const [values, oldValues] = await Promise.all([readValues(db, now.scope), readValues(db, then.scope)]);
  return !changeBetween(then.template, now.template) && stableJson(values) === stableJson(oldValues);
}

async function rejectionOf(db: Queryable, { id, definition, status, step }: RunRecord): Promise<Question | undefined> {
  if (!definition.approval || status !== 'cancelled') return undefined;
  // A step that was copied with its whole loop has no question of its own.
  const question =
    (await findQuestion(db, id, undefined)) ?? (await findQuestion(db, step?.reusedFrom ?? id, undefined));
  return question?.approved === false ? question : undefined;
}

/** Whether a loop that the step is inside went on to another round after the step's own. */
async function isInEarlierRound(db: Queryable, run: RunRecord): Promise<boolean> {
  const parent = run.parentRunId ? await getRun(db, run.parentRunId) : undefined;
  if (!parent?.step?.construct) return false;
  if (parent.step.construct === 'loop' && (await findLastChild(db, parent.id))?.id !== run.id) return true;
  return isInEarlierRound(db, parent);
}

/** All that a step is given, but its files. */
async function describeTask(db: Queryable, run: RunRecord, prompt: string | undefined): Promise<string> {
  const { before, outputs } = await findToldOf(db, run);
  const told = before.map((step) => {
    const { id, status, summary, reason } = step;
    return stableJson([labelOf(step), status, summary, outputs.get(id), status === 'succeeded' ? undefined : reason]);
  });
  return stableJson([essenceOf({ ...asLaunched(run), prompt }), run.source?.url, told.sort(), run.step?.notes]);
}

/** A stand-in may have started anywhere, so its work is merged with what the step would have started from. */
async function takeStandIn(context: ActivityContext, run: RunRecord, standIn: string): Promise<Reusable> {
  const from = await findRun(context.database, standIn);
  if (!from) throw new Refusal(409, `run ${standIn}, which was to stand in for it, has been deleted`);
  const { merged: start } = await startingPoint(context, run);
  const merged = await mergeWork(context, run, [
    { ...run, snapshotId: start?.id },
    { ...from, snapshotId: await copyInto(context.database, run, from.snapshotId) },
  ]);
  return { from, isStandIn: true, startSnapshotId: start?.id, ending: endingOf(from, merged?.id) };
}

function endingOf({ status, summary, reason, warnings }: RunRecord, snapshotId: string | undefined): Ending {
  return { status: status as FinalStatus, summary, reason, warnings, snapshotId };
}

async function copyInto(db: Queryable, run: RunRecord, snapshotId: string | undefined): Promise<string | undefined> {
  if (!snapshotId) return undefined;
  const copyId = newId('snap');
  await copySnapshot(db, snapshotId, copyId, run.rootRunId);
  return copyId;
}

/**
 * Makes old work descend from a new start that has the same files as its own had. Without that, a later merge
 * would take the two starts for rival changes.
 */
async function graft(
  { vcs, database }: ActivityContext,
  run: RunRecord,
  workId: string,
  startId: string,
): Promise<string> {
  const [repo, work, start] = await Promise.all([
    vcs.tree(run),
    findSnapshot(database, workId),
    findSnapshot(database, startId),
  ]);
  if (!work || !start) throw new Error(`snapshot ${workId} or ${startId} is not stored`);
  await repo.load([workId, startId]);
  const heads = [start.head, work.head];
  const parents = heads.flatMap((head) => ['-p', head]);
  const head = await git(repo.gitDir, [
    'commit-tree',
    '-m',
    `Reuse ${labelOf(run)}`,
    ...parents,
    `${work.head}^{tree}`,
  ]);
  const snapshot = { ...work, id: newId('snap'), head, parents: [startId, workId] };
  await repo.save(snapshot, heads);
  return snapshot.id;
}

/** Gives a step all of a result but its ending, and returns the step as it is then to be stored. */
export async function takeResult(
  transaction: Transaction,
  run: RunRecord,
  { from, isStandIn, gates, outputOf = from.id, startSnapshotId, rejection }: Reusable,
): Promise<RunRecord> {
  const output = (await findOutputs(transaction, [outputOf])).get(outputOf);
  if (output !== undefined) await setOutput(transaction, run.id, JSON.stringify(output));
  if (startSnapshotId) await setStartSnapshot(transaction, run.id, startSnapshotId);
  if (rejection) await copyQuestion(transaction, rejection.id, run.id);
  await updateRun(transaction, run.id, rejection ? { killReason: from.reason } : { startedAt: Date.now() });
  if (from.harness === run.harness) await copyConversation(transaction, from.id, run.id, newId('conv'));
  await appendSystemLine(transaction, run.id, `reused from ${from.id}`);
  const step = { ...run.step, reusedFrom: from.step?.reusedFrom ?? from.id, isStandIn: isStandIn || undefined };
  return { ...run, originRunId: from.id, step, inherited: { ...run.inherited, gates } };
}
