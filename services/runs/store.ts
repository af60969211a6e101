import { getOrAdd } from '../../core/collections';
import type { Limits } from '../../core/config/limits';
import { Refusal } from '../../core/errors';
import { newId } from '../../core/host/ids';
import type { Member } from '../../core/parties/party';
import { pipelineName } from '../../core/protocol/messages';
import { finalRole } from '../../core/runs/origin';
import type { NewRun, RunPlan } from '../../core/runs/plan';
import { PIPELINE } from '../../core/runs/run';
import { drawOnOrigins } from '../../store/budgets/shared-budgets';
import type { Transaction } from '../../store/database';
import { addMembers, insertParty } from '../../store/parties/parties';
import { copySnapshot, insertSnapshot } from '../../store/repos/snapshots';
import { lockTree, spawnStartOf, startOf } from '../../store/runs/changes';
import { copyConversation } from '../../store/runs/checkpoints';
import { countTree, getRun, insertRuns, reuseRun } from '../../store/runs/runs';
import { insertGroup } from '../../store/runs/spawn-groups';
import { topics } from '../../store/wakeups';

/** The one way to make runs. They start when the caller's transaction commits. */
export async function storeRuns(transaction: Transaction, plan: RunPlan, limits: Limits): Promise<void> {
  const [first, ...others] = plan.runs;
  // A full tree must still get its verdict.
  if (!finalRole(first.origin)) await refuseUnlessRoom(transaction, plan, limits);
  await joinParty(transaction, plan);
  if (!first.spawnGroupId)
    transaction.send({ workflowId: first.id, start: startOf(first, pipelineName(first, others)) });
  await openGroups(transaction, plan);

  const isNewRoot = !first.parentRunId && !first.originRunId;
  const budgetUsd = first.budgetUsd ?? (isNewRoot ? limits.defaultBudgetUsd : undefined);
  await insertRuns(transaction, [{ ...first, budgetUsd }, ...others]);
  await carryOver(transaction, plan);
  if (first.originRunId && !plan.hasFreshBudget) {
    // The root goes first, so that its steps draw only on the budgets that it does not.
    for (const ids of [[first.id], others.map(({ id }) => id)])
      if (ids.length) await drawOnOrigins(transaction, ids, limits.defaultBudgetUsd);
  }
}

export async function refuseUnlessRoom(
  transaction: Transaction,
  { parent, runs }: RunPlan,
  { maxRunsPerTree }: Limits,
): Promise<void> {
  if (parent) {
    await lockTree(transaction, parent.rootRunId);
    const { killReason, endedAt } = await getRun(transaction, parent.id);
    if (killReason !== undefined || endedAt) throw new Refusal(409, `run ${parent.id} is ending, so it cannot spawn`);
  }
  const total = runs.length + (parent ? await countTree(transaction, parent.rootRunId) : 0);
  if (total > maxRunsPerTree)
    throw new Refusal(
      400,
      `the tree would have ${total} runs, and limits.maxRunsPerTree is ${maxRunsPerTree}; start fewer, or raise the limit`,
    );
}

/** In a new party the first run coordinates, and a parent observes. */
async function joinParty(transaction: Transaction, { owner, party, parent, runs }: RunPlan): Promise<void> {
  const members = runs.map(
    ({ id }, index): Member => ({ subject: `run:${id}`, role: party.isNew && index === 0 ? 'coordinator' : 'member' }),
  );
  if (party.isNew) {
    const openers = parent ? [...parent.ancestors, parent.id] : [];
    await insertParty(transaction, { id: party.id, owner, parentPartyId: parent?.partyId, openers });
    members.unshift(
      parent ? { subject: `run:${parent.id}`, role: 'observer' } : { subject: `user:${owner}`, role: 'coordinator' },
    );
  }
  await addMembers(transaction, party.id, members);
}

/** Each spawn group gets a workflow, which starts the group's runs in their order. */
async function openGroups(transaction: Transaction, plan: RunPlan): Promise<void> {
  const { party, runs, detachedGroupId, openGroupId } = plan;
  const planned = new Map(runs.map((run) => [run.id, run]));
  const groups = new Map<string | undefined, NewRun[]>();
  for (const run of runs) getOrAdd(groups, run.spawnGroupId, () => []).push(run);
  for (const [id, steps] of groups) {
    const parentRunId = steps[0]?.parentRunId;
    if (!id || !parentRunId || id === openGroupId) continue;
    const parent = planned.get(parentRunId);
    const earlierSteps = [...new Set(steps.flatMap(({ after }) => after))].filter((step) => !planned.has(step));
    const group = { id, parentRunId, partyId: party.id, merges: id !== detachedGroupId, ended: !!parent?.reuse };
    await insertGroup(transaction, group, earlierSteps);
    const start = spawnStartOf({ ...runs[0], id: parentRunId });
    // A pipeline starts its graph as a child workflow, so that the Temporal UI leads from it to its steps.
    if ((parent ?? plan.parent)?.kind !== PIPELINE) transaction.send({ workflowId: id, start });
    transaction.notify(topics.run(parentRunId));
  }
}

/** Gives the new runs the files, conversations and results that they take from earlier ones. */
async function carryOver(transaction: Transaction, { runs, snapshot, snapshotCopies }: RunPlan): Promise<void> {
  if (snapshot) await insertSnapshot(transaction, snapshot);
  for (const [id, copyId] of snapshotCopies ?? []) await copySnapshot(transaction, id, copyId, runs[0].rootRunId);
  for (const { id, originRunId, reuse, keepsConversation, conversationOf, conversation } of runs) {
    if (originRunId && reuse) await reuseRun(transaction, originRunId, id, reuse.startSnapshotId);
    if (originRunId && keepsConversation)
      await copyConversation(transaction, conversationOf ?? originRunId, id, newId('conv'), conversation);
  }
}
