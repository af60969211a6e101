// New runs in which the agents that made parts of a result go on from the whole of it.
import type { Limits } from '../config/limits';
import { newId } from '../host/ids';
import type { ClosedNetwork } from '../network/network';
import { DEFAULT_DEFINITION, pickFields } from '../runs/definition';
import { type NewRun, newRun, type Place, type RunPlan, type RunRequest } from '../runs/plan';
import { isFreshBudget, repairBy } from '../runs/repeat';
import { PIPELINE, type RunRecord } from '../runs/run';
import { type Gate, gateKey, gateOf } from '../verdicts/gates';
import { APPROVAL_RULES } from '../verdicts/rules';

export interface Task {
  /** The run whose definition and conversation go on. */
  author: RunRecord;
  firstRunId: string;
  prompt: string;
}

export interface Continuation {
  result: RunRecord;
  /** What the result had to pass, and the network of its checks. */
  gates: Gate[];
  network?: ClosedNetwork;
  /** All that is asked, for the root of several tasks. */
  prompt: string;
  tasks: Task[];
}

/** The author keeps to its own rules and to those of the result. */
function requestOf(work: Continuation, task: Task, limits: Limits, spawnKey?: string): RunRequest {
  const { result, gates, network } = work;
  const { author, firstRunId, prompt } = task;
  const request = repairBy(author, { network, setupBase: result.inherited.setupBase });
  const { check, allow = [], protect = [] } = request.definition;
  // A check such as "the new test fails" was for that step alone, and later work has made it false.
  const gate = gateOf({ ...author, spawnKey, startSnapshotId: result.snapshotId }, limits);
  const isStillDue = gates.some((due) => gateKey(due) === gateKey(gate));
  // What a person let one step do without an approval must not cover the work of all.
  const ownRules = allow.filter((rule) => !APPROVAL_RULES.some((lifted) => lifted === rule));
  return {
    ...request,
    ...{ prompt, spawnKey, source: result.source },
    definition: {
      ...request.definition,
      readOnly: undefined,
      check: isStillDue ? check : undefined,
      allow: [...new Set([...ownRules, ...(result.definition.allow ?? [])])],
      protect: [...new Set([...protect, ...(result.definition.protect ?? [])])],
    },
    inherited: { ...request.inherited, protectCommit: author.inherited.protectCommit, authorRunId: firstRunId },
  };
}

/**
 * One task is one run. Several are a pipeline whose steps take turns, so that their edits cannot conflict. Either way
 * the first run starts from the result, must pass its gates, and is delivered as it would have been.
 */
export function planContinuation(work: Continuation, place: Place, limits: Limits, budgetUsd?: number): RunPlan {
  const { result, gates, tasks } = work;
  const snapshotId = result.snapshotId && newId('snap');
  const { pr } = result.delivery;
  const headOf = (request: RunRequest): NewRun =>
    newRun(place, {
      ...request,
      ...{ budgetUsd, snapshotId, source: result.source, originRunId: result.id },
      inherited: { ...request.inherited, snapshotId, gates: gates.length ? gates : undefined },
      delivery: { ...result.delivery, quiet: undefined, pr: pr && { ...pr, followUp: undefined } },
      spawnGroupId: place.parent && newId('spawn'),
    });
  const planOf = (runs: RunPlan['runs']): RunPlan => ({
    ...{ ...place, runs },
    snapshotCopies: new Map(result.snapshotId && snapshotId ? [[result.snapshotId, snapshotId]] : []),
    hasFreshBudget: isFreshBudget(place, budgetUsd),
  });
  const [only] = tasks;
  if (only && tasks.length === 1)
    return planOf([headOf({ ...requestOf(work, only, limits), conversationOf: only.author.id })]);

  const root = headOf({
    ...{ kind: PIPELINE, harness: PIPELINE, prompt: work.prompt },
    definition: {
      ...DEFAULT_DEFINITION,
      ...pickFields(result.definition, ['prefixHash', 'protect', 'allow', 'setupHosts', 'repoFileCommit']),
      storage: 'tmpfs',
      network: work.network,
    },
    inherited: pickFields(result.inherited, ['trigger', 'setupBase']),
  });
  const spawnGroupId = newId('spawn');
  const steps: NewRun[] = [];
  for (const task of tasks) {
    const name = task.author.spawnKey ?? 'author';
    const isTaken = steps.some(({ spawnKey }) => spawnKey === name);
    const request = requestOf(work, task, limits, isTaken ? `${name}-${steps.length + 1}` : name);
    const inherited = { ...request.inherited, snapshotId };
    const after = steps.slice(-1).map(({ id }) => id);
    steps.push(newRun({ ...place, parent: root }, { ...request, inherited, snapshotId, spawnGroupId, after }));
  }
  return planOf([root, ...steps]);
}
