import { continueAsNew, setHandler } from '@temporalio/workflow';
import type { Graph } from '../activities/runs/spawn';
import { describeRun, type Signals } from '../core/protocol/messages';
import { addRound, advance, type GraphNode, isDone, recordEnd } from '../core/runs/graph-state';
import { counted, listed } from '../core/text';
import { graphQuery, stepEndedSignal } from './messages';
import { report, waitFor, withSummaries } from './status';
import { activities as local, startAsChild, untilDone } from './support';

const activities = withSummaries(local, {
  loadGraph: 'Read the steps',
  prepareSteps: (_groupId, runIds) => `Fill in, skip or reuse ${counted(runIds.length, 'step')}`,
  nextRound: 'Decide on another round',
  startSteps: (runIds) => `Start ${counted(runIds.length, 'step')}`,
  cancelSteps: (_groupId, steps) => `Cancel ${counted(steps.length, 'step')} that will not start`,
  killSteps: 'Kill the steps',
  endGraph: 'Record that all steps have ended',
});

const SHOWN_STATES = ['started', 'waiting', 'succeeded', 'failed', 'cancelled', 'skipped'] as const;
const START_BATCH = 50;
/** A worker replays a history that has left its cache, so one history hears of no more ends than this. */
const ENDS_IN_A_HISTORY = 100;

/** Releases the children of one spawn along their `after` edges. It outlives their parent. */
export async function spawn(groupId: string, carried?: Graph): Promise<string> {
  report({ status: 'starting' });
  let outcome = '';
  await untilDone(async (killed) => {
    const ends: Signals['stepEnded'][] = [];
    setHandler(stepEndedSignal, (end) => void ends.push(end));
    const graph = carried ?? (await activities.loadGraph(groupId));
    setHandler(graphQuery, () => graph.nodes);
    report({ status: 'running', page: `runs/${graph.parentRunId ?? graph.rootRunId}` });

    let endsHeard = 0;
    let killPassedOn = false;
    const killIsNews = (): boolean => killed() && !killPassedOn;
    for (;;) {
      if (killIsNews()) {
        killPassedOn = true;
        await activities.killSteps(groupId);
      }
      endsHeard += ends.length;
      for (const { runId, end } of ends.splice(0)) recordEnd(graph, runId, end);
      if (endsHeard > ENDS_IN_A_HISTORY) await continueAsNew<typeof spawn>(groupId, graph);
      const { start, cancel } = advance(graph, START_BATCH);
      report({ facts: Object.fromEntries(SHOWN_STATES.map((state) => [`Steps ${state}`, namesOf(graph, state)])) });
      const awaited = `${namesOf(graph, 'started') ?? 'steps of an earlier spawn'} to end`;
      if (cancel.length) await activities.cancelSteps(groupId, cancel);
      const unprepared = start.flatMap((node) => (node.unprepared ? node.runId : []));
      const settled = unprepared.length ? await activities.prepareSteps(groupId, unprepared) : [];
      ends.push(...settled);
      const toRun = start.filter((node) => !settled.some(({ runId }) => runId === node.runId));
      if (toRun.length) await release(graph, toRun);
      if (isDone(graph)) {
        const round = graph.isLoop && (await activities.nextRound((graph.nodes.at(-1) as GraphNode).runId));
        if (!round) break;
        addRound(graph, round);
      } else if (start.length < START_BATCH) await waitFor(awaited, () => ends.length > 0 || killIsNews());
    }
    await activities.endGraph(groupId);
    report({ status: 'ended' });
    outcome = SHOWN_STATES.flatMap((state) => namesOf(graph, state)?.concat(` ${state}`) ?? []).join('; ');
    return undefined;
  });
  return outcome;
}

function namesOf({ nodes }: Graph, state: GraphNode['state']): string | undefined {
  return listed(nodes.flatMap((node) => (node.state === state && !node.outside ? node.name : []))) || undefined;
}

async function release(graph: Graph, steps: GraphNode[]): Promise<unknown> {
  const runIds = steps.map(({ runId }) => runId);
  // Each child costs its parent workflow tasks, and Temporal refuses a continue-as-new that a child's end overtakes.
  if (graph.nodes.length > START_BATCH) return activities.startSteps(runIds, graph.pipeline);
  return Promise.all(
    steps.map((step) => startAsChild(step.runId, describeRun({ ...graph, ...step, step: step.name }))),
  );
}
