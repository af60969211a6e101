import type { Config } from '../../../core/config';
import { Refusal } from '../../../core/errors';
import type { PullRequestJob } from '../../../core/github/pull-request';
import { authorsOf } from '../../../core/github/pull-request-text';
import { asData, EVENT_VARIABLE, promptWithEvent, type ReviewEvent } from '../../../core/github/trigger-event';
import { MAX } from '../../../core/limits';
import { contestedStep } from '../../../core/runs/origin';
import type { RunRecord } from '../../../core/runs/run';
import { type Gate, gateKey, gateOf } from '../../../core/verdicts/gates';
import { openAuditEntry } from '../../../store/access/audit';
import { lock } from '../../../store/database';
import { getPullRequestJob } from '../../../store/github/pull-request-jobs';
import { findWaiting, isBeingRevised, type StoredEvent, settle } from '../../../store/github/trigger-events';
import { findStepsWithin } from '../../../store/pipelines/programs';
import { findGates } from '../../../store/runs/gates';
import { getPrompt, getRun } from '../../../store/runs/runs';
import { currentRights } from '../../access/rights';
import type { Call, ServiceContext } from '../../context';
import { withKnownContents } from '../../repos/contents';
import { resolveSource } from '../../repos/repos';
import { planFollowUp } from '../../runs/launch/follow-up';
import { storeRuns } from '../../runs/store';
import { writableOnGitHub } from '../calls';
import { branchesOfPull, Overtaken, readerOf, repoOfEvent } from './shared';

const TASK =
  'Your pull request has review comments. Your checkout is now at its head. Make the changes that they ask for, and say what you did.';

function stepToFollowUp(config: Config, steps: RunRecord[], { plan }: PullRequestJob): RunRecord {
  const step =
    steps.find(({ spawnKey, origin }) => plan.followUp && [spawnKey, contestedStep(origin)].includes(plan.followUp)) ??
    steps.find(({ harness }) => readerOf(config, harness) !== 'script') ??
    steps[0];
  if (!step) throw new Refusal(409, 'no step of the pipeline ran, so there is none to follow up');
  return step;
}

/**
 * A revision passes every gate that the first version passed. Those that are set up as its step is become its own
 * check, so that its agent hears of a failure. The others are run on the head before that is pushed.
 */
function splitGates(gates: readonly Gate[], own: Gate): { check?: string; others: Gate[] } {
  const isAlike = (gate: Gate): boolean => gateKey({ ...gate, checks: [] }) === gateKey({ ...own, checks: [] });
  const checks = [...new Set(gates.filter(isAlike).flatMap(({ checks }) => checks))];
  return {
    // On lines of their own, since a shell does not stop at a failing command in a subshell that `&&` follows.
    check: checks.length > 1 ? checks.map((check) => `(\n${check}\n)`).join('\n') : checks[0],
    others: gates.filter((gate) => !isAlike(gate)),
  };
}

/** The oldest that fit in one event. The rest go to the next follow-up. */
function batchOf(waiting: StoredEvent[]): StoredEvent[] {
  let bytes = 0;
  return waiting.filter(({ event }, index) => {
    bytes += Buffer.byteLength(asData(event)) + 100;
    return index === 0 || bytes < MAX.triggerEventBytes;
  });
}

/** Answers the review comments that wait with one follow-up, from the pull request's present head. */
export async function revise(context: ServiceContext, stored: StoredEvent, jobId: string): Promise<void> {
  const { config, database } = context;
  const { number } = stored.event as ReviewEvent;
  const job = await getPullRequestJob(database, jobId);
  const run = await getRun(database, job.runId);
  const repo = await repoOfEvent(context, stored);
  const batch = batchOf(await findWaiting(database, jobId));
  const ids = batch.map(({ id }) => id);
  if (!ids.includes(stored.id)) throw new Overtaken();
  const caller = await currentRights(context, run.owner, job.plan.via);
  const call: Call = { ...context, signal: context.draining, caller };
  await writableOnGitHub(call, repo.name);

  const { ref } = (await branchesOfPull(config, repo, number)).head;
  const steps = authorsOf(run.kind === 'pipeline' ? await findStepsWithin(database, run.id) : [run]).filter(
    ({ source, kind, skipped, definition }) =>
      source?.name === repo.name && kind === 'job' && !skipped && !definition.readOnly,
  );
  const step = stepToFollowUp(config, steps, job);
  const reader = readerOf(config, step.harness);
  const data = asData({ kind: 'review', number, comments: batch.map(({ event }) => event) });
  const task = reader === 'script' ? ((await getPrompt(database, step.id)) ?? '') : TASK;
  const { check, others } = splitGates(await findGates(database, run, config.limits), gateOf(step, config.limits));
  const head = await resolveSource(context, { ...repo, ref: `refs/heads/${ref}` });
  const atHead: RunRecord = {
    ...step,
    source: await withKnownContents(context, head, step.source ?? head),
    snapshotId: undefined,
    definition: { ...step.definition, check, env: { ...step.definition.env, [EVENT_VARIABLE]: data } },
    inherited: { trigger: step.inherited.trigger, setupBase: step.inherited.setupBase ?? step.source?.sha },
    delivery: { ...step.delivery, land: undefined, pr: { ...job.plan, number, gates: others } },
  };
  const plan = await planFollowUp(call, atHead, promptWithEvent(task, reader, data));
  await database.transaction(async (transaction) => {
    await lock(transaction, `review ${jobId}`);
    if (await isBeingRevised(transaction, jobId)) throw new Overtaken();
    const runId = plan.runs[0].id;
    if ((await settle(transaction, ids, { state: 'started', runId })) < ids.length) throw new Overtaken();
    await openAuditEntry(transaction, { ...caller, via: 'trigger' }, 'trigger.review', { repo: repo.name, runId }, 200);
    await storeRuns(transaction, plan, config.limits);
  });
}
