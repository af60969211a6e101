import { Refusal } from '../../../core/errors';
import { stepsAtFault } from '../../../core/pipelines/outcome';
import { type Continuation, planContinuation } from '../../../core/reviews/plan';
import { finalRole } from '../../../core/runs/origin';
import type { RunPlan } from '../../../core/runs/plan';
import { planFollowUpOf, refuseUnlessEnded, whyNoFollowUp } from '../../../core/runs/repeat';
import type { RunRecord } from '../../../core/runs/run';
import type { Gate } from '../../../core/verdicts/gates';
import { findSnapshot } from '../../../store/repos/snapshots';
import { findGates, findNetworkOfResult } from '../../../store/runs/gates';
import { findChildren, getRun } from '../../../store/runs/runs';
import { findGroupsOf } from '../../../store/runs/spawn-groups';
import { controlledRun } from '../../access/guards';
import type { Call } from '../../context';
import { authorsOf } from '../../reviews/authors';
import { pipelineAbove, placeOfRepeat, type Repeated, recheck, startRepeat } from './repeat';

/** Continues a finished run as a new one, with its files and its conversation. A pipeline goes on with its last author's. */
export function followUp(call: Call, runId: string, prompt: string, budgetUsd?: number): Promise<Repeated> {
  return startRepeat(call, async () =>
    planGoingOn(call, await controlledRun(call, runId, 'follow up or retry'), prompt, budgetUsd),
  );
}

export async function planGoingOn(call: Call, old: RunRecord, prompt: string, budgetUsd?: number): Promise<RunPlan> {
  await refuseUnlessContinuable(call, old);
  const author = old.kind === 'pipeline' ? (await authorsOf(call, old)).main : { author: old, firstRunId: old.id };
  if (!author) throw new Refusal(409, `no step of ${old.id} has started, so nothing can go on; use pipeline.retry`);
  return planTasks(call, old, { prompt, tasks: [{ ...author, prompt }] }, budgetUsd);
}

export async function refuseUnlessContinuable(call: Call, old: RunRecord): Promise<void> {
  if (old.kind !== 'pipeline' || old.origin.kind === 'choice') return refuseUnlessOwnAgent(call, old);
  refuseUnlessEnded(old, 'or instruct one of its steps');
  if ((await findGroupsOf(call.database, old.id)).some(({ merges }) => !merges))
    throw new Refusal(409, `pipeline ${old.id} has merge: false, so it has no result; follow up one of its steps`);
  if (!old.startedAt) throw new Refusal(409, `pipeline ${old.id} never started; use pipeline.retry`);
}

async function refuseUnlessOwnAgent(call: Call, old: RunRecord): Promise<void> {
  refuseUnlessEnded(old, 'or use run.instruct');
  const obstacle = whyNoFollowUp(old, !!(await pipelineAbove(call, old)));
  if (obstacle) throw new Refusal(409, obstacle);
}

/** Plans the runs in which the authors of these tasks go on from the result of `old`. */
export async function planTasks(
  call: Call,
  old: RunRecord,
  { prompt, tasks }: Pick<Continuation, 'prompt' | 'tasks'>,
  budgetUsd?: number,
): Promise<RunPlan> {
  const [first, ...others] = tasks;
  if (first?.author.id === old.id && others.length === 0)
    return planFollowUp(call, await withRulesOverItsWork(call, old), first.prompt, budgetUsd);
  const gates = await gatesOver(call, old);
  const work: Continuation = {
    ...{ prompt, gates },
    result: await withEarnedDelivery(call, old),
    network: await findNetworkOfResult(call.database, old),
    tasks: await Promise.all(tasks.map(async (task) => ({ ...task, author: await withProtection(call, task.author) }))),
  };
  return recheck(call, planContinuation(work, await placeOfRepeat(call, old), call.config.limits, budgetUsd), gates);
}

/** The follow-up is a copy of `old` as given, so a caller can change what it starts from. */
export async function planFollowUp(call: Call, old: RunRecord, prompt: string, budgetUsd?: number): Promise<RunPlan> {
  await refuseUnlessOwnAgent(call, old);
  return recheck(call, planFollowUpOf(old, await placeOfRepeat(call, old), prompt, budgetUsd), old.inherited.gates);
}

/** A follow-up does not run the steps that failed or were rejected, so it must not land or publish in their place. */
async function withEarnedDelivery({ database }: Call, old: RunRecord): Promise<RunRecord> {
  const isWhole =
    old.kind !== 'pipeline' ||
    old.status === 'succeeded' ||
    stepsAtFault(await findChildren(database, old.id)).length === 0;
  return isWhole ? old : { ...old, delivery: { ...old.delivery, land: undefined, pr: undefined } };
}

async function gatesOver({ database, config }: Call, old: RunRecord): Promise<Gate[]> {
  // A repair holds the merged result of its parent.
  const top = finalRole(old.origin) ? await getRun(database, old.parentRunId as string) : old;
  return findGates(database, top, config.limits);
}

/** `old`, with the gates and protected paths that whatever continues its work must keep to. */
export async function withRulesOverItsWork(call: Call, old: RunRecord): Promise<RunRecord> {
  return withProtection(call, await withGates(call, old));
}

/** A follow-up is a new tree that holds the work of the old one, so it must pass the gates that were over that work. */
async function withGates(call: Call, old: RunRecord): Promise<RunRecord> {
  if (old.definition.check && !finalRole(old.origin)) return old;
  const gates = await gatesOver(call, old);
  return { ...old, inherited: { ...old.inherited, gates: gates.length ? gates : undefined } };
}

/** A follow-up starts from files that the old run may have edited, so `protect` goes by where the old run started. */
async function withProtection({ database }: Call, old: RunRecord): Promise<RunRecord> {
  const { protect = [], protectFromStart } = old.definition;
  if (!protectFromStart || old.inherited.protectCommit || !old.startedAt) return old;
  const start = await findSnapshot(database, old.startSnapshotId);
  if (start) return { ...old, inherited: { ...old.inherited, protectCommit: start.head } };
  const fromBase = { protect: [...protect, ...protectFromStart], protectFromStart: undefined };
  return { ...old, definition: { ...old.definition, ...fromBase } };
}
