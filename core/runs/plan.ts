// Every run begins as part of a `RunPlan`, which `storeRuns` in services/runs/store.ts makes real.
import { newId } from '../host/ids';
import type { StepProgram } from '../pipelines/template';
import type { Conversation } from '../protocol/runner';
import type { StoredSnapshot } from '../repos/snapshots';
import type { RunRecord } from './run';

type Position = Pick<RunRecord, 'owner' | 'partyId' | 'rootRunId' | 'ancestors' | 'parentRunId' | 'status'>;

/** What the maker of a run says of it. */
export interface RunRequest
  extends Pick<RunRecord, 'harness' | 'definition' | 'source' | 'budgetUsd' | 'snapshotId' | 'originRunId'>,
    Pick<RunRecord, 'spawnGroupId' | 'spawnKey' | 'step'>,
    Partial<Pick<RunRecord, 'id' | 'kind' | 'origin' | 'inherited' | 'delivery' | 'after' | 'share'>> {
  prompt?: string;
  program?: StepProgram;
  /** The agent goes on with the conversation of `originRunId`. */
  keepsConversation?: boolean;
  /** The run whose conversation that is, if it is another's. */
  conversationOf?: string;
  /** That conversation as it was at an earlier turn. */
  conversation?: Conversation;
  /** The run does not start, and ends as `originRunId` did. */
  reuse?: { startSnapshotId?: string };
}

export type NewRun = RunRequest &
  Position &
  Pick<RunRecord, 'id' | 'kind' | 'origin' | 'inherited' | 'delivery' | 'after' | 'share'>;

/** Where new runs go. Without a parent, the first is a root. */
export interface Place {
  owner: string;
  party: { id: string; isNew: boolean };
  parent?: Pick<RunRecord, 'id' | 'rootRunId' | 'ancestors' | 'partyId' | 'kind' | 'step'>;
}

export interface RunPlan extends Place {
  /** A parent comes before its steps, and a step after those that it waits for. */
  runs: [NewRun, ...NewRun[]];
  /** The spawn group whose work its parent does not take in. */
  detachedGroupId?: string;
  /** A spawn group that is there already, as a loop's is for its later rounds. */
  openGroupId?: string;
  /** A snapshot whose pack is stored already. */
  snapshot?: StoredSnapshot;
  /** Snapshots of another tree, each with the id of its copy in this one. */
  snapshotCopies?: ReadonlyMap<string, string>;
  /** A person gave new money, so the runs do not draw on the budgets of those that they continue. */
  hasFreshBudget?: boolean;
}

export function newRun({ owner, party, parent }: Place, request: RunRequest): NewRun {
  const { id = newId('run'), kind = 'job', origin = { kind: 'call' }, after = [] } = request;
  const { inherited = {}, delivery = {}, share = [] } = request;
  const nesting = (parent?.step?.nesting ?? 0) + (parent?.step?.construct ? 1 : 0);
  return {
    ...request,
    step: nesting ? { ...request.step, nesting } : request.step,
    ...{ id, kind, origin, after, inherited, delivery, share, owner },
    partyId: party.id,
    rootRunId: parent?.rootRunId ?? id,
    ancestors: parent ? [...parent.ancestors, parent.id] : [],
    parentRunId: parent?.id,
    // Only a spawn workflow unblocks a run.
    status: request.spawnGroupId && after.length ? 'blocked' : 'pending',
  };
}

export function newParty(): Place['party'] {
  return { id: newId('party'), isNew: true };
}

/** Plans a root in a party of its own, on a snapshot that names it as its tree's root. */
export function planOnSnapshot(owner: string, snapshot: StoredSnapshot, request: RunRequest): RunPlan {
  const place = { owner, party: newParty() };
  return { ...place, snapshot, runs: [newRun(place, { ...request, id: snapshot.rootRunId, snapshotId: snapshot.id })] };
}
