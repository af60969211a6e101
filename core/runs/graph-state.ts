import type { When } from './launch';
import type { FinalStatus } from './run';

/** `skipped` is a step that was cancelled only because its `when` did not call for it. */
export type StepEnd = FinalStatus | 'skipped';

export interface GraphNode {
  runId: string;
  name: string;
  harness: string;
  repo?: string;
  /** Indexes of earlier nodes. */
  after: number[];
  when: When;
  /** A judge is needed only if there is a choice. */
  judge?: boolean;
  /** It may turn out to be skipped or reused, or its text may not be filled in yet. */
  unprepared?: boolean;
  state: 'waiting' | 'started' | StepEnd;
  /** A step of an earlier spawn, which this graph only watches. */
  outside?: boolean;
  /** For a step cancelled on another's account, the index of the one at fault. */
  fault?: number;
}

/** Nodes are in dependency order. */
export interface GraphState {
  nodes: GraphNode[];
  /** The most of them that may have started and not ended. */
  maxParallel?: number;
  /** The nodes are the rounds of a loop, so the end of the last may bring another. */
  isLoop?: boolean;
}

export interface Cancellation {
  runId: string;
  /** The step whose end is the cause. */
  causeRunId: string;
  skipped: boolean;
}

const hasEnded = ({ state }: GraphNode): boolean => state !== 'waiting' && state !== 'started';
const wentWrong = ({ state }: GraphNode): boolean => state === 'failed' || state === 'cancelled';

export function recordEnd(graph: GraphState, runId: string, end: StepEnd): void {
  const node = graph.nodes.find((candidate) => candidate.runId === runId);
  if (node && !hasEnded(node)) node.state = end;
}

export function isDone(graph: GraphState): boolean {
  return graph.nodes.every((node) => node.outside || hasEnded(node));
}

/** A loop's earlier rounds are dropped, so that its state stays as small in the 200th as in the first. */
export function addRound(graph: GraphState, round: GraphNode): void {
  graph.nodes = [round];
}

/** Marks and returns the steps that can start now (at most `batch`), and those that never will. */
export function advance(graph: GraphState, batch: number): { start: GraphNode[]; cancel: Cancellation[] } {
  const start: GraphNode[] = [];
  const cancel: Cancellation[] = [];
  const running = graph.nodes.filter(({ state }) => state === 'started').length;
  const room = Math.min(batch, (graph.maxParallel ?? Number.POSITIVE_INFINITY) - running);
  const at = (index: number): GraphNode => graph.nodes[index] as GraphNode;
  const drop = (node: GraphNode, cause: number, skipped: boolean): void => {
    node.state = skipped ? 'skipped' : 'cancelled';
    node.fault = at(cause).fault ?? cause;
    cancel.push({ runId: node.runId, causeRunId: at(node.fault).runId, skipped });
  };

  const decide = (node: GraphNode, isDue: boolean): void => {
    const wrong = node.after.find((index) => wentWrong(at(index)));
    if (node.when === 'success' && wrong !== undefined) {
      drop(node, wrong, false);
      return;
    }
    if (!isDue) return;
    const unneeded = {
      success: node.after.find((index) => at(index).state === 'skipped'),
      failure: wrong === undefined ? node.after[0] : undefined,
      always:
        node.judge && node.after.filter((index) => at(index).state === 'succeeded').length < 2
          ? (wrong ?? node.after[0])
          : undefined,
    }[node.when];
    if (unneeded !== undefined) drop(node, unneeded, true);
    else if (start.length < room) {
      node.state = 'started';
      start.push(node);
    }
  };
  // A step can be cancelled while some that it comes after still run, and what follows it must wait for those.
  const settled: boolean[] = [];
  for (const node of graph.nodes) {
    const isDue = node.after.every((index) => settled[index]);
    if (node.state === 'waiting' && !node.outside) decide(node, isDue);
    settled.push(isDue && hasEnded(node));
  }
  return { start, cancel };
}
