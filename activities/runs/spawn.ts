import { KeyedLimit } from '../../core/host/keyed-limit';
import { pipelineName } from '../../core/protocol/messages';
import type { Cancellation, GraphNode, GraphState } from '../../core/runs/graph-state';
import { isFinal, labelOf, PIPELINE, type RunRecord } from '../../core/runs/run';
import { endRun, requestKill, startOf, stepEndOf } from '../../store/runs/changes';
import { findRuns, getRun } from '../../store/runs/runs';
import { wakeSleepers } from '../../store/runs/sleepers';
import { endGroup, findSteps, watchSteps, withPredecessors } from '../../store/runs/spawn-groups';
import type { ActivityContext } from '../context';
import { byId } from './work';

export interface Graph extends GraphState {
  owner: string;
  rootRunId: string;
  /** The histories of releases before 0.2 lack these two. */
  parentRunId?: string;
  pipeline?: string;
}

export async function loadGraph({ database, config }: ActivityContext, groupId: string): Promise<Graph> {
  const steps = await findSteps(database, groupId);
  const own = byId(steps);
  let outsideIds = [...new Set(steps.flatMap(({ after }) => after))].filter((id) => !own.has(id));
  // A step that goes on past a cancelled one must also wait for those before that.
  if (outsideIds.length && steps.some(({ definition }) => definition.when !== 'success')) {
    outsideIds = await withPredecessors(database, outsideIds);
    await watchSteps(database, groupId, outsideIds);
  }
  const runs = [...(await findRuns(database, outsideIds)), ...steps];
  const indexes = new Map(runs.map(({ id }, index) => [id, index]));
  const nodes = runs.map((run) => ({
    ...nodeOf(run),
    after: run.after.flatMap((id) => indexes.get(id) ?? []),
    outside: own.has(run.id) ? undefined : true,
  }));
  const { owner, rootRunId, parentRunId } = steps[0] as RunRecord;
  const parent = await getRun(database, parentRunId as string);
  const { construct, maxParallel } = parent.step ?? {};
  // Slots hold back the items that are runs, but not those that only stand for others.
  const window =
    construct === 'forEach' && steps[0]?.kind === PIPELINE ? config.limits.maxParallelPerParent : undefined;
  return {
    ...{ owner, rootRunId, parentRunId, nodes, pipeline: pipelineName(parent, steps) },
    maxParallel: maxParallel && window ? Math.min(maxParallel, window) : (maxParallel ?? window),
    isLoop: construct === 'loop' || undefined,
  };
}

export function nodeOf(run: RunRecord): GraphNode {
  return {
    runId: run.id,
    name: labelOf(run),
    harness: run.harness,
    repo: run.source?.name,
    after: [],
    when: run.definition.when,
    judge: run.origin.kind === 'judge' || undefined,
    unprepared: run.step?.unprepared,
    state: isFinal(run.status) ? stepEndOf({ ...run, status: run.status }) : 'waiting',
  };
}

/** Temporal takes requests in the order in which they come, so many starts sent together would hold up everyone's runs. */
const batches = new KeyedLimit(1);

export async function startSteps(context: ActivityContext, runIds: string[], pipeline?: string): Promise<void> {
  const steps = await findRuns(context.database, runIds);
  await batches.run((steps[0] as RunRecord).owner, async () => {
    for (const step of steps) await context.deliver({ workflowId: step.id, start: startOf(step, pipeline) });
  });
}

/** Ends steps that will never start, and so have no workflow of their own. */
export async function cancelSteps(
  { database }: ActivityContext,
  groupId: string,
  cancellations: Cancellation[],
): Promise<void> {
  const runs = byId(
    await findRuns(
      database,
      cancellations.flatMap(({ runId, causeRunId }) => [runId, causeRunId]),
    ),
  );
  await database.transaction(async (transaction) => {
    for (const { runId, causeRunId, skipped } of cancellations) {
      const cause = runs.get(causeRunId) as RunRecord;
      const verb = cause.status === 'cancelled' ? 'was cancelled' : cause.status;
      const reason =
        runs.get(runId)?.killReason ?? `${skipped ? 'not needed' : 'not started'}: step ${labelOf(cause)} ${verb}`;
      await endRun(transaction, runId, { status: 'cancelled', reason, skipped }, groupId);
      await wakeSleepers(transaction, runId);
    }
  });
}

export async function killSteps({ database }: ActivityContext, groupId: string): Promise<void> {
  const unfinished = (await findSteps(database, groupId)).filter(({ endedAt }) => !endedAt);
  await database.transaction(async (transaction) => {
    for (const step of unfinished)
      await requestKill(transaction, step, 'the workflow of its graph was ended in Temporal', false);
  });
}

export function endGraph({ database }: ActivityContext, groupId: string): Promise<void> {
  return database.transaction((transaction) => endGroup(transaction, groupId));
}
