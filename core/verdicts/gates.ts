import { getOrAdd } from '../collections';
import type { Limits } from '../config/limits';
import { type ClosedNetwork, networkOfWork } from '../network/network';
import { hasStartedOn, resultSteps, stepsToTakeIn, winnerOf } from '../runs/contributors';
import { type Asset, DEFAULT_DEFINITION, pickFields, type StepDefinition } from '../runs/definition';
import { finalRole } from '../runs/origin';
import type { RunRequest } from '../runs/plan';
import { type RunRecord, sameSource } from '../runs/run';
import { shellQuote } from '../text';

/** Checks, and all that decides how they run. A verdict is for one gate and one tree. */
export interface Gate extends Pick<StepDefinition, 'setupCache' | 'services' | 'copy' | 'image' | 'packages'> {
  checks: string[];
  checkSeconds: number;
  setup?: string;
  setupSeconds?: number;
  /** As in a run's definition. */
  setupHosts?: string[];
  env: Record<string, string>;
  secrets: string[];
  /** Globs of paths that are put back, as they were at the base, for the verdict. */
  protect?: string[];
  assets?: Asset[];
  /** Where runs are pods and there is no `image`, this harness's image has the tools that the checks need. */
  harness?: string;
}

/** The fields that say how a workspace is made ready, which a gate shares with a definition and a repo. */
export const SETUP_FIELDS = ['setup', 'setupSeconds', 'setupCache', 'services', 'copy', 'image'] as const;

const STEP_NAME = 'METAPROMPT_SPAWN_KEY';

type Checked = Pick<RunRecord, 'definition' | 'harness' | 'spawnKey' | 'after' | 'startSnapshotId'>;

/** The gate of a run's own `check`. */
export function gateOf({ definition, harness, spawnKey, after, startSnapshotId }: Checked, limits: Limits): Gate {
  const { check, checkSeconds = limits.checkSeconds, setup, secrets, assets } = definition;
  const isFromBase = !startSnapshotId && after.length === 0;
  const protect = [...(definition.protect ?? []), ...((isFromBase && definition.protectFromStart) || [])];
  // Steps can share a check that goes by their names, and it must mean the same in another run.
  const env =
    spawnKey && `${setup} ${check}`.includes(STEP_NAME) ? { ...definition.env, [STEP_NAME]: spawnKey } : definition.env;
  return {
    ...{ checks: check ? [check] : [], checkSeconds, env, secrets, harness },
    ...pickFields(definition, [...SETUP_FIELDS, 'packages']),
    setupHosts: definition.setupHosts,
    protect: protect.length ? [...new Set(protect)] : undefined,
    assets: assets.length ? assets : undefined,
  };
}

/** Equal for gates that would give the same verdict. */
export function gateKey(gate: Gate): string {
  const { checks, setup, env, secrets, protect = [], services = {}, copy = [], image, packages = [] } = gate;
  const servers = Object.entries(services).map(([name, { run, ready, image, env = {} }]) => [
    ...[name, run, ready, image],
    Object.entries(env).sort(),
  ]);
  const beside = [...servers, ...copy, ...(image ? [['image', image, ...packages]] : [])].sort();
  return JSON.stringify([
    checks,
    setup ?? '',
    Object.entries(env).sort(),
    secrets.toSorted(),
    protect.toSorted(),
    ...beside,
  ]);
}

/** Equal for gates that are set up alike. */
export function setupKey({ setup, env, secrets }: Pick<Gate, 'setup' | 'env' | 'secrets'>): string {
  return gateKey({ checks: [], checkSeconds: 0, setup, env, secrets });
}

/** Equal for gates that one attempt can run. */
export function imageKey({ image, packages = [] }: Pick<Gate, 'image' | 'packages'>): string {
  return image ? [image, ...packages].join() : '';
}

export function distinctGates(gates: readonly Gate[]): Gate[] {
  return [...new Map(gates.map((gate) => [gateKey(gate), gate])).values()];
}

/** A run's descendants, and the spawn groups of all of them. */
export interface Family {
  runs: readonly RunRecord[];
  groups: readonly { id: string; merges: boolean }[];
}

/**
 * The gates that the result of `top` must pass. A run with a check has that one. Any other stands for
 * the last steps that it took in, and for the steps that it came after.
 */
export function requiredGates(top: RunRecord, { runs, groups }: Family, limits: Limits): Gate[] {
  const byId = new Map(runs.map((run) => [run.id, run]));
  const children = new Map<string | undefined, RunRecord[]>();
  for (const run of runs.filter(({ origin }) => !finalRole(origin)))
    getOrAdd(children, run.parentRunId, () => []).push(run);

  const gates: Gate[] = [];
  const visiting = new Set([top]);
  for (const run of visiting) {
    const { check, finalGate } = run.definition;
    const worked = run === top || hasStartedOn(run, top.source);
    // The check of a step that only reads is one more gate, as it may have passed on changes that were then dropped.
    const isPassedOver = run !== top && run.definition.readOnly;
    if (worked) gates.push(...(run.inherited.gates ?? []));
    if (worked && (finalGate || check)) {
      gates.push(finalGate ?? gateOf(run, limits));
      if (!isPassedOver) continue;
    }
    const own = children.get(run.id) ?? [];
    const merges = groups.some(({ id, merges }) => merges && id === own[0]?.spawnGroupId);
    const takenIn = run.kind === 'pipeline' ? (merges ? resultSteps(run, own) : []) : stepsToTakeIn(own, groups);
    // The first steps inside a construct lead on to what it came after.
    const isOpened = run.step?.construct && worked && takenIn.length > 0 && !isPassedOver;
    const before = isOpened ? [] : stepsBefore(run, byId);
    const winner = run.origin.kind === 'choice' && winnerOf(run, before);
    const looksInside = worked && (!isPassedOver || run.step?.construct === 'forEach');
    for (const next of [...(looksInside ? takenIn : []), ...(winner ? [winner] : before)]) visiting.add(next);
  }
  const { fallbackGate } = top.definition;
  return gates.length === 0 && fallbackGate ? [fallbackGate] : distinctGates(gates);
}

function stepsBefore(run: RunRecord, byId: ReadonlyMap<string, RunRecord>): RunRecord[] {
  const parent = run.after.length || finalRole(run.origin) ? undefined : byId.get(run.parentRunId ?? '');
  return parent?.step?.construct ? stepsBefore(parent, byId) : run.after.flatMap((id) => byId.get(id) ?? []);
}

/** The network of a run that checks the result of `top`, and so runs the code of those who made it. */
export function networkOfResult(top: RunRecord, { runs, groups }: Family): ClosedNetwork | undefined {
  const detached = new Set(groups.flatMap(({ id, merges }) => (merges ? [] : id)));
  const makers = runs.filter(
    ({ source, snapshotId, spawnGroupId = '' }) =>
      snapshotId && sameSource(source, top.source) && !detached.has(spawnGroupId),
  );
  return networkOfWork([top, ...makers].map(({ definition }) => definition.network));
}

/** What a run that handles the work of others must keep to. */
export interface Confinement extends Pick<RunRecord['inherited'], 'setupBase' | 'trigger'> {
  network?: ClosedNetwork;
}

/** A run that only gives a verdict on the snapshot that it starts from, which holds the work of `checked`. */
export function verdictRun(
  gates: readonly Gate[],
  checked: RunRecord,
  { network, setupBase, trigger }: Confinement,
): RunRequest {
  return {
    harness: 'shell',
    // For people to read. The runner goes by `gates`.
    prompt:
      gates.flatMap(({ checks }) => checks.map((check) => `bash -ec ${shellQuote(check)}`)).join(' &&\n') || 'true',
    inherited: { setupBase, trigger },
    definition: {
      ...DEFAULT_DEFINITION,
      prefixHash: checked.definition.prefixHash,
      network,
      secrets: [...new Set(gates.flatMap(({ secrets }) => secrets))],
      assets: [...new Map(gates.flatMap(({ assets = [] }) => assets).map((asset) => [asset.name, asset])).values()],
      ...pickFields(gates.find(({ checks }) => checks.length) ?? ({} as Gate), ['image', 'packages']),
      gates: [...gates],
    },
  };
}
