// Follow-ups, retries and repairs: new runs that repeat or continue one that has ended.
import { isCapReason } from '../budgets/budget';
import { Refusal } from '../errors';
import { newId } from '../host/ids';
import { narrowest } from '../network/network';
import type { Confinement } from '../verdicts/gates';
import { NO_APPROVAL } from './definition';
import { newRun, type Place, type RunPlan, type RunRequest } from './plan';
import { labelOf, type RunRecord } from './run';

export function refuseUnlessEnded({ id, status, reason, endedAt }: RunRecord, advice: string): void {
  if (!endedAt && isCapReason(reason)) throw new Refusal(409, `run ${id} is still ${status}: ${reason}`);
  if (!endedAt) throw new Refusal(409, `run ${id} is still ${status}; wait for it to end, ${advice}`);
}

/** Why a run that has ended cannot be followed up, if it cannot. `inPipeline` says that it is a step of one. */
export function whyNoFollowUp(run: RunRecord, inPipeline: boolean): string | undefined {
  const { id, kind, definition, origin, startedAt, after } = run;
  if (origin.kind === 'choice')
    return `run ${id} only picked among candidates; follow up one of those, as its reason names them`;
  if (kind === 'pipeline')
    return 'a pipeline has no agent of its own; follow up one of its steps, use pipeline.retry, or fetch its work with "metaprompt apply"';
  if (kind === 'session') return 'a session cannot be followed up; start another';
  if (definition.gates)
    return `run ${id} only ran checks on the work of others; follow up the run that made that work, or use pipeline.retry`;
  if (!startedAt && (after.length > 0 || run.step?.nesting || run.skipped || (inPipeline && definition.approval)))
    return `step ${labelOf(run)} never started, and a follow-up would skip what it waited for; ${
      inPipeline ? 'use pipeline.retry, or "metaprompt retry", which waits again' : 'spawn its steps again'
    }`;
  return undefined;
}

export function copyOf({ id, kind, harness, source, definition, inherited, delivery }: RunRecord): RunRequest {
  return { kind, harness, source, definition, inherited, delivery, originRunId: id };
}

/** The first run of a follow-up or a retry is a root, or a child of the run that asks for it. */
export function groupBelow({ parent }: Place): string | undefined {
  return parent && newId('spawn');
}

/**
 * Plans a run that goes on from the files and the conversation of `old`. An approval that was never given
 * is asked for again, and so is one that a run, which cannot give any, would reuse.
 */
export function planFollowUpOf(old: RunRecord, place: Place, prompt: string, budgetUsd?: number): RunPlan {
  const isApproved = old.startedAt !== undefined && !place.parent;
  const snapshotCopies = new Map(old.snapshotId ? [[old.snapshotId, newId('snap')]] : []);
  const run = newRun(place, {
    ...copyOf(old),
    definition: { ...old.definition, ...(isApproved && NO_APPROVAL), when: 'success' },
    delivery: { ...old.delivery, quiet: undefined },
    prompt,
    budgetUsd,
    spawnGroupId: groupBelow(place),
    snapshotId: old.snapshotId && snapshotCopies.get(old.snapshotId),
    keepsConversation: true,
  });
  return { ...place, runs: [run], snapshotCopies, hasFreshBudget: isFreshBudget(place, budgetUsd) };
}

/** Only a person can give new money. A budget that a run gives is one more cap. */
export function isFreshBudget({ parent }: Place, budgetUsd?: number): boolean {
  return budgetUsd !== undefined && !parent;
}

/** The run in which an author repairs its work. It keeps to the author's rules, and to those of the check that failed. */
export function repairBy(author: RunRecord, { network, setupBase }: Confinement): RunRequest {
  const { harness, definition, inherited } = author;
  return {
    harness,
    // No step reads a repair's output, so it owes none.
    definition: {
      ...definition,
      ...NO_APPROVAL,
      when: 'success',
      outputSchema: undefined,
      // A queue's repair starts on another commit.
      repoFileCommit: definition.repoFileCommit ?? author.source?.sha,
      network: narrowest(definition.network, network),
    },
    inherited: { writer: inherited.writer, trigger: inherited.trigger, setupBase },
    originRunId: author.id,
    keepsConversation: true,
  };
}
