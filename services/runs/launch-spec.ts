import { whyNetworkIsOpen } from '../../core/config/network';
import { ledgerTokenFor } from '../../core/host/ids';
import { type LaunchSpec, PROTOCOL, RUNNER_FIELDS, type Snapshot } from '../../core/protocol/runner';
import type { Attempt } from '../../core/runs/attempt';
import { pickFields } from '../../core/runs/definition';
import { fallbacksLeft } from '../../core/runs/fallback';
import { finalRole } from '../../core/runs/origin';
import { briefingOf } from '../../core/runs/rollup';
import { labelOf, type RunRecord } from '../../core/runs/run';
import { findSecrets, mayHoldSecrets, recordConfiguredSecrets } from '../../store/access/run-secrets';
import { findToldOf } from '../../store/pipelines/programs';
import { findSnapshot } from '../../store/repos/snapshots';
import { activeMsOf, findAttempts } from '../../store/runs/attempts';
import { findProgress } from '../../store/runs/checkpoints';
import { getLogCursor } from '../../store/runs/logs';
import { findMessages } from '../../store/runs/messages';
import { findRuns, getPrompt } from '../../store/runs/runs';
import type { ServiceContext } from '../context';
import { readCopies } from '../repos/copies';
import { repoSpecOf } from '../repos/repo-spec';
import { handoverOf } from './fallback';
import { harnessSpecOf } from './harness-spec';
import { networkSpecOf } from './network-spec';
import { secretValues } from './secrets';

const DEFAULT_CHECK_ATTEMPTS = 3;
/** These ends of an attempt say nothing of how far the harness got. */
const INTERRUPTIONS = ['lost', 'paused', 'stopped'];

/** All that a runner needs for one attempt. It is the only way that prompts and secrets reach one. */
export async function launchSpecOf(context: ServiceContext, run: RunRecord, attempt: Attempt): Promise<LaunchSpec> {
  const { config, database, vcs, launchSecret } = context;
  const { definition, inherited, source } = run;
  const isFirst = attempt.attempt === 1;
  const [prompt, { before, outputs }, [snapshot, checkpoint], log, attempts, messages, progress, repo] =
    await Promise.all([
      getPrompt(database, run.id),
      findToldOf(database, run),
      Promise.all([run.snapshotId, run.checkpointId].map((id) => snapshotOf(database, id))),
      getLogCursor(database, run.id),
      isFirst ? [] : findAttempts(database, run.id),
      isFirst && !definition.approval && !run.step?.notes ? [] : findMessages(database, run.id),
      isFirst && !run.originRunId && !run.step?.continues ? undefined : findProgress(database, run.id),
      vcs.tree(run),
    ]);
  // A follow-up is briefed on the run that it continues, in case that run's conversation is gone.
  const followed = run.originRunId && !run.spawnKey ? await findRuns(database, [run.originRunId]) : [];
  const continued = inherited.authorRunId ?? (finalRole(run.origin) ? run.originRunId : followed[0]?.id);
  const earlierTask = continued && (await getPrompt(database, continued));
  const started = run.startSnapshotId === run.snapshotId ? snapshot : await snapshotOf(database, run.startSnapshotId);
  const start = started?.head ?? repo.base;
  const last = attempts.findLast(
    (other) => other.outcome && (other.takenOver || !INTERRUPTIONS.includes(other.outcome.kind)),
  );
  const harnessSpec = harnessSpecOf(config, run);
  // Since a person finished, an interrupted attempt may have left the agent halfway through an instruction.
  const isReopened =
    harnessSpec.harness.agent && last?.takenOver && last.attempt < attempt.attempt - 1 && messages.length > 0;
  const finished = isReopened ? undefined : last?.outcome;
  const unenforced = definition.network && whyNetworkIsOpen(config);
  await repo.loadBase();
  const holdsSecrets = mayHoldSecrets(config, run);
  if (holdsSecrets) await recordConfiguredSecrets(database, config, run);
  const copies = attempt.salvage ? [] : await readCopies(context, run);
  // Work that has succeeded has been searched already.
  const startsUnsearched = !!run.originRunId || before.some(({ status }) => status !== 'succeeded');
  const deadlineSeconds = attempt.takenOver ? undefined : definition.activeDeadlineSeconds;
  return {
    protocol: PROTOCOL,
    label: labelOf(run),
    identity: identityOf(run, attempt),
    ...harnessSpec,
    prompt,
    earlierTask,
    isSession: run.kind === 'session',
    takeover: attempt.takenOver
      ? { by: run.takeover?.by ?? run.owner, hasTask: run.origin.kind !== 'takeover' }
      : undefined,
    followsTakeover: last?.takenOver,
    hasFallback: fallbacksLeft(run).length > 0 || undefined,
    handover: await handoverOf(database, run),
    // How a forked run ended is no part of the fork's past.
    briefing: briefingOf([...(run.origin.kind === 'fork' ? [] : followed), ...before], config.limits.maxRollupBytes),
    inputs: Object.fromEntries(
      before.map((step) => [
        labelOf(step),
        { runId: step.id, status: step.status, summary: step.summary, output: outputs.get(step.id) },
      ]),
    ),
    messages,
    conversation: progress?.conversation,
    ...pickFields(definition, RUNNER_FIELDS),
    checkAttempts: definition.checkAttempts ?? DEFAULT_CHECK_ATTEMPTS,
    outputSchema: definition.outputSchema && JSON.parse(definition.outputSchema),
    network: definition.network && !unenforced ? await networkSpecOf(context, run) : undefined,
    whyNetworkIsOpen: unenforced,
    setupSeconds: definition.setupSeconds ?? config.limits.setupSeconds,
    checkSeconds: definition.checkSeconds ?? config.limits.checkSeconds,
    protect: [
      { globs: definition.protect ?? [], commit: repo.base },
      { globs: definition.protectFromStart ?? [], commit: inherited.protectCommit ?? start },
    ],
    finished: finished?.finished
      ? { summary: finished.summary, answer: finished.answer, output: finished.output }
      : undefined,
    start,
    secrets: attempt.salvage ? {} : secretValues(config, definition.secrets),
    copies,
    searchesSecrets:
      holdsSecrets ||
      !!definition.copy?.length ||
      (startsUnsearched && (await findSecrets(database, config, run)).length > 0),
    repo: source && (await repoSpecOf(source, repo.mirror)),
    base: repo.base,
    snapshot,
    checkpoint,
    ledgerToken: attempt.remoteProxy ? undefined : ledgerTokenFor(launchSecret, run.id, attempt.attempt),
    deadlineMs: deadlineSeconds && deadlineSeconds * 1000 - activeMsOf(attempts),
    salvage: attempt.salvage || attempt.stopping || run.killReason !== undefined,
    previous: attempts.find((other) => other.attempt === attempt.attempt - 1)?.outcome?.kind,
    log,
    limits: config.limits,
    traced: database.events.listenerCount('phasesReported') > 0,
  };
}

async function snapshotOf(database: ServiceContext['database'], id: string | undefined): Promise<Snapshot | undefined> {
  const stored = await findSnapshot(database, id);
  return stored && { id: stored.id, head: stored.head, conflicts: stored.conflicts };
}

function identityOf(run: RunRecord, { attempt }: Attempt): Record<string, string> {
  const facts = {
    RUN_ID: run.id,
    ATTEMPT: attempt,
    OWNER: run.owner,
    HARNESS: run.harness,
    KIND: run.kind,
    STORAGE: run.definition.storage,
    PARTY_ID: run.partyId,
    PARENT_RUN_ID: run.parentRunId,
    ROOT_RUN_ID: run.rootRunId,
    DEPTH: run.ancestors.length,
    SPAWN_KEY: run.spawnKey,
    SPAWN_GROUP: run.spawnGroupId,
    REPO: run.source?.name,
    SHA: run.source?.sha,
    MODEL: run.definition.model?.id,
    PREFIX_HASH: run.definition.prefixHash,
  };
  return Object.fromEntries(Object.entries(facts).map(([name, value]) => [`METAPROMPT_${name}`, String(value ?? '')]));
}
