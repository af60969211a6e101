// What a follow-up and a retry have in common.

import { canReadRun } from '../../../core/access/callers';
import { canWriteRepo } from '../../../core/access/repo-access';
import { Refusal } from '../../../core/errors';
import { harnessesOf } from '../../../core/harnesses/harnesses';
import { closedBy, narrowest } from '../../../core/network/network';
import { stepsInside, withStepsInside } from '../../../core/pipelines/template';
import type { Effect } from '../../../core/protocol/effect';
import type { NewRun, Place, RunPlan } from '../../../core/runs/plan';
import { PIPELINE, type RunRecord } from '../../../core/runs/run';
import type { Gate } from '../../../core/verdicts/gates';
import type { Queryable } from '../../../store/database';
import { findRepeat } from '../../../store/runs/repeats';
import { findChildren, getRun } from '../../../store/runs/runs';
import { pick } from '../../access/pick';
import type { Call } from '../../context';
import { idempotently } from '../../idempotency';
import { allRepos } from '../../repos/repos';
import { storeRuns } from '../store';
import type { Launched } from '.';
import { allowedRepo, allowedSecrets, keepBundle, refuseTooDeep, refuseUnlessReady } from './checks';
import { resolveAssets } from './extras';
import { refuseUnlessImagesAllowed } from './images';
import { choosePartyAgain } from './party';

export type Repeated = Launched & Effect;

export async function pipelineAbove({ database }: Call, { parentRunId }: RunRecord): Promise<RunRecord | undefined> {
  const parent = parentRunId ? await getRun(database, parentRunId) : undefined;
  return parent?.kind === 'pipeline' ? parent : undefined;
}

/** A new root, or from a run a new child, in the old run's party. */
export async function placeOfRepeat(call: Call, old: RunRecord): Promise<Place> {
  refuseTooDeep(call, old.kind === 'pipeline' ? 2 : 1);
  return { owner: call.caller.user, parent: call.caller.run, party: await choosePartyAgain(call, old.partyId) };
}

/**
 * Holds the copies to the caller's present rights, as those, the repo and the machine may have changed since
 * the first launch. The caller must also have the secrets of `gates`, which the first run's result has to pass.
 */
export async function recheck(call: Call, plan: RunPlan, gates: readonly Gate[] = []): Promise<RunPlan> {
  const { caller, config } = call;
  const repos = await allRepos(call);
  const path = ['runId'];
  const toRun = plan.runs.flatMap((run) => {
    const inside = run.program ? withStepsInside(stepsInside(run.program.template)) : [];
    return run.reuse ? [] : [run, ...inside.map((step) => ({ ...step, source: run.source }))];
  });
  for (const [index, { harness, source, definition }] of toRun.entries()) {
    const secrets = [definition, ...(index === 0 ? gates : [])].flatMap((each) => each.secrets);
    const repo = allowedRepo(call, repos, source?.name, path);
    allowedSecrets(call, repo, secrets, path);
    // Without a list, an image may have been an admin's choice, which whoever continues the run does not make again.
    if (config.images.allow) refuseUnlessImagesAllowed(call, definition, [repo], () => path);
    resolveAssets(call, { assets: definition.assets.map(({ name }) => name) }, () => path);
    if (harness !== PIPELINE)
      refuseUnlessReady(
        call,
        pick('harness', harness, harnessesOf(config), () => true, path),
      );
  }
  for (const digest of new Set(toRun.flatMap(({ definition }) => definition.config ?? [])))
    await keepBundle(call, digest, path);

  const runs = plan.runs.map((run): NewRun => {
    const repo = repos.find(({ name }) => name === run.source?.name);
    const writer = !!repo && canWriteRepo(caller, repo);
    if (run.delivery.land && (!writer || caller.run))
      throw new Refusal(
        403,
        `run ${run.originRunId} lands its work, so only a person who can write its repo can start it again`,
      );
    if (run.delivery.land && call.noLanding) throw call.noLanding;
    const network = narrowest(run.definition.network, closedBy(repo?.network), caller.run?.definition.network);
    return { ...run, definition: { ...run.definition, network }, inherited: { ...run.inherited, writer } };
  });
  return { ...plan, runs: runs as RunPlan['runs'] };
}

/** Starts a follow-up or a retry, unless the same request has started one before. `storeMore` shares its transaction. */
export function startRepeat<Plan extends RunPlan>(
  call: Call,
  makePlan: () => Promise<Plan>,
  storeMore?: (db: Queryable, plan: Plan) => Promise<void>,
): Promise<Repeated> {
  return idempotently(call, makePlan, async (transaction, plan): Promise<Repeated> => {
    const [head, ...steps] = plan.runs;
    const existing = await findRepeat(transaction, head);
    if (existing) return describeExisting(transaction, call, existing);
    await storeRuns(transaction, plan, call.config.limits);
    await storeMore?.(transaction, plan);
    return launchedAs(head, steps);
  });
}

type Named = Pick<RunRecord, 'id' | 'partyId' | 'spawnKey' | 'parentRunId' | 'spawnGroupId'>;

export function launchedAs({ id, partyId }: Named, runs: Named[]): Launched {
  const steps = runs.filter(({ parentRunId, spawnGroupId }) => parentRunId === id && spawnGroupId);
  return { runId: id, partyId, runIds: Object.fromEntries(steps.map((step) => [step.spawnKey, step.id])) };
}

async function describeExisting(db: Queryable, { caller }: Call, existing: RunRecord): Promise<Repeated> {
  const { id, kind, status, originRunId, owner } = existing;
  const isRetry = kind === 'pipeline' && !existing.hasPrompt;
  const known = `${originRunId} ${isRetry ? 'was retried' : 'was followed up with these words'} already, as ${id} (${status})`;
  if (!canReadRun(caller, existing)) throw new Refusal(409, `${known}, by ${owner}; ask them to share it`);
  return {
    ...launchedAs(existing, isRetry ? await findChildren(db, id) : []),
    noEffect: `${known}, so no other run was started; to go on from there, ${isRetry ? 'retry' : 'follow up'} that one`,
  };
}
