import { outcomeOf } from '../../core/pipelines/outcome';
import type { WorkflowStart } from '../../core/protocol/messages';
import { lastSteps } from '../../core/runs/contributors';
import { isFinal } from '../../core/runs/run';
import { requestKill, setStatus, spawnStartOf, updateRun } from '../../store/runs/changes';
import { findChildren, getRun, lockRun } from '../../store/runs/runs';
import { findGroupsOf } from '../../store/runs/spawn-groups';
import type { ActivityContext } from '../context';
import { beginConstruct } from '../pipelines/begin';
import { finishConstruct, withOutput } from '../pipelines/finish';
import { finishChoice } from './choice';
import { checkResult } from './final-check';
import { CANCELLED_IN_TEMPORAL, type Finish, recordEnding, takeIn } from './finish';
import { resultOf } from './result';
import { warningsOf } from './warnings';

/** Returns the workflow of the pipeline's graph, unless the graph has ended already or a person's approval holds it. */
export async function beginPipeline(
  context: ActivityContext,
  runId: string,
): Promise<{ graph?: { workflowId: string; start: WorkflowStart }; held?: { recheckMs?: number } }> {
  const { database } = context;
  const run = await database.transaction(async (transaction) => {
    const locked = await lockRun(transaction, runId);
    if (locked.origin.kind === 'choice' || locked.step?.construct) return locked;
    if (locked.status === 'pending') await setStatus(transaction, runId, 'running');
    if (!locked.startedAt) await updateRun(transaction, runId, { startedAt: locked.createdAt });
    return locked;
  });
  const held = run.step?.construct && (await beginConstruct(context, run));
  if (held) return { held };
  const group = (await findGroupsOf(database, runId)).find(({ ended }) => !ended);
  return { graph: group && { workflowId: group.id, start: spawnStartOf(run) } };
}

/** Passes a cancellation on to the steps. A kill that came through a tool has reached them already. */
export async function killPipeline({ database }: ActivityContext, runId: string): Promise<void> {
  const run = await getRun(database, runId);
  if (run.killReason === undefined)
    await database.transaction((transaction) => requestKill(transaction, run, CANCELLED_IN_TEMPORAL, true));
}

export async function finishPipeline(context: ActivityContext, runId: string): Promise<Finish> {
  const [run, steps] = await Promise.all([getRun(context.database, runId), findChildren(context.database, runId)]);
  if (isFinal(run.status)) return resultOf(context, run);
  if (run.origin.kind === 'choice') return finishChoice(context, run, run.origin.pick);
  if (run.step?.construct) return finishConstruct(context, run, steps);
  const [group] = await findGroupsOf(context.database, runId);
  const outcome = outcomeOf(run, steps);
  const isProgram = run.definition.with || steps.some(({ step, definition }) => step?.construct || definition.readOnly);
  const unmerged = isProgram ? await withOutput(context.database, run, steps, outcome) : outcome;
  const ending = group?.merges
    ? await checkResult(context, run, unmerged, () => takeIn(context, run, lastSteps(steps), steps, unmerged))
    : unmerged;
  if (ending === 'checking') return ending;
  return recordEnding(context, run, { ...ending, warnings: await warningsOf(context, run, ending, steps) });
}
