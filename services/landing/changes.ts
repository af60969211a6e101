import { ownSubject } from '../../core/access/callers';
import { Refusal } from '../../core/errors';
import { type Landing, type LandRequest, targetOf, unmetFields } from '../../core/landing/landing';
import { nameConflicts } from '../../core/repos/conflicts';
import { type RunRecord, type Source, sameSource } from '../../core/runs/run';
import { enqueue, findLanding, lockQueue, queueIdOf } from '../../store/landing/landings';
import { withdraw } from '../../store/landing/withdraw';
import { findStepsWithin } from '../../store/pipelines/programs';
import { findSnapshot } from '../../store/repos/snapshots';
import { findGates } from '../../store/runs/gates';
import { findRun } from '../../store/runs/runs';
import { controlledRun } from '../access/guards';
import type { Call } from '../context';
import { settingsOfRun } from '../repos/repo-file';
import { readableRepo } from '../repos/repos';
import { planLanding } from '../runs/launch/land';
import { followRemote } from './remote';

/** `noEffect` says why a call changed nothing. */
export type ChangedLanding = Landing & { noEffect?: string };

export async function landRun(call: Call, runId: string, request: LandRequest): Promise<ChangedLanding> {
  const { database } = call;
  const run = await controlledRun(call, runId, 'land');
  const nextStep =
    run.kind === 'pipeline'
      ? 'use pipeline.retry, or fetch its work with "metaprompt apply"'
      : 'finish its work with run.followup';
  // A session always ends as cancelled.
  if (!run.endedAt || (run.status !== 'succeeded' && run.kind !== 'session'))
    throw new Refusal(
      409,
      `run ${runId} is ${run.status}, and only one that has succeeded can be landed; ${run.endedAt ? nextStep : 'wait for it'}`,
    );
  const { conflicts = [] } = (await findSnapshot(database, run.snapshotId)) ?? {};
  if (conflicts.length) throw new Refusal(409, `the work has conflicts in ${nameConflicts(conflicts)}`);
  const steps = run.kind === 'pipeline' ? await findStepsWithin(database, runId) : [];
  const like =
    steps.findLast(
      (step) =>
        step.kind === 'job' &&
        step.origin.kind !== 'judge' &&
        !step.definition.readOnly &&
        sameSource(step.source, run.source),
    ) ?? run;
  const landed = {
    ...{ source: run.source, definition: run.definition, like },
    settings: await settingsOfRun(call, run),
    isPersons: !call.caller.run && (await isPersons(call, like)),
    isChecked: (await findGates(database, run, call.config.limits)).length > 0,
  };
  const plan = await planLanding(call, request, landed, []);
  return database.transaction(async (transaction) => {
    // Taken before the landing's row is, as everywhere else.
    if (plan.remote) await lockQueue(transaction, queueIdOf((run.source as Source).url, plan.branch, plan.remote));
    const landing = await enqueue(transaction, run, plan);
    if (landing.isNew) return landing;
    refuseUnlessMet(landing, unmetFields(landing, request, plan));
    if (plan.remote && !landing.endedAt) return followRemote(call, transaction, landing, plan.remote);
    const already = landing.endedAt ? 'has landed on' : 'is in the queue of';
    return { ...landing, noEffect: `run ${runId} ${already} ${targetOf(landing)} already` };
  });
}

export async function dequeue(call: Call, id: string): Promise<ChangedLanding> {
  const landing = await readableLanding(call, id);
  await controlledRun(call, landing.runId, 'dequeue');
  const reason = `taken out of the queue by ${ownSubject(call.caller)}`;
  if (!(await call.database.transaction((transaction) => withdraw(transaction, landing, reason))))
    throw new Refusal(409, `landing ${id} has passed its check and is being pushed, or has just moved on; call again`);
  const now = await readableLanding(call, id);
  const isTakenOut = !landing.endedAt && now.reason === reason;
  const end = now.state === 'landed' ? `has landed on ${now.branch}` : `has left the queue (${now.reason})`;
  return { ...now, noEffect: isTakenOut ? undefined : `the change ${end} already` };
}

export async function readableLanding(call: Call, landingId: string): Promise<Landing> {
  const landing = await findLanding(call.database, landingId);
  if (!landing) throw new Refusal(404, `landing ${landingId} not found; repo.queue lists them`);
  await readableRepo(call, call.caller, landing.repo, []);
  return landing;
}

/** Whether a person chose a run's settings, and not an agent that launched it or the run that it repeats. */
async function isPersons(call: Call, run: RunRecord): Promise<boolean> {
  const [root, origin] = await Promise.all(
    [run.parentRunId, run.inherited.authorRunId ?? run.originRunId].map((id) =>
      id ? findRun(call.database, id) : undefined,
    ),
  );
  if (root?.step?.construct) return (await isPersons(call, root)) && (!origin || isPersons(call, origin));
  if (root && (root.kind !== 'pipeline' || root.parentRunId)) return false;
  return !origin || isPersons(call, origin);
}

function refuseUnlessMet(landing: Landing, unmet: readonly string[]): void {
  if (unmet.length === 0) return;
  const { id, runId, branch, endedAt } = landing;
  const fields = unmet.join(' and ');
  throw new Refusal(
    409,
    endedAt
      ? `run ${runId} has landed on ${branch} already, as ${id}, so this ${fields} would have no effect`
      : `run ${runId} is in the queue of ${branch} already, with another ${fields}; take it out with "metaprompt dequeue ${id}", and land it again`,
  );
}
