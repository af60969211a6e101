// A rerun, or a retry: the plan of a new pipeline, with all that is certain to be as before taken from the old one.
// A step that depends on one that runs again is left to `findReusable`, when its turn comes.
import { getOrAdd } from '../collections';
import type { Limits } from '../config/limits';
import { newId } from '../host/ids';
import { stableJson } from '../json';
import { asLaunched } from '../runs/fallback';
import { contestedStep, finalRole } from '../runs/origin';
import { type NewRun, newRun, type Place, type RunPlan } from '../runs/plan';
import { copyOf, groupBelow, isFreshBudget } from '../runs/repeat';
import { labelOf, type RunRecord } from '../runs/run';
import type { Rerun } from '../runs/step';
import { listed } from '../text';
import { type Family, type Gate, requiredGates } from '../verdicts/gates';
import { changeBetween } from './changes';
import { aroundOrders, forecastInside, savedBy } from './forecast-inside';
import { withInputs } from './gate-inputs';
import type { Inputs } from './inputs';
import { requestOf, rerunOf } from './runs';
import type { StepProgram, StepTemplate } from './template';

/** Why a retry runs a step that had succeeded. */
const COMES_AFTER = 'it comes after';

export interface EndedPipeline {
  root: RunRecord;
  /** Its own steps, each with the size of its budget even if it drew on that of an earlier try. */
  steps: (RunRecord & { prompt?: string; program?: StepProgram })[];
  /** Its steps and those inside them, each after its parent. */
  within: RunRecord[];
  family: Family;
  merges: boolean;
}

export interface Orders {
  /** Ids of old runs, or names of steps that are new. */
  from: ReadonlySet<string>;
  use: ReadonlyMap<string, string>;
  /** For old steps that failed: the follow-up that has succeeded since. */
  mends: ReadonlyMap<string, string>;
  /** A retry runs all that comes after a step that runs, and checks the result again. */
  isRetry: boolean;
}

export interface Forecast {
  step: string;
  action: 'reuse' | 'use' | 'run' | 'maybe';
  why: string;
  /** For a step that is reused: what it cost, and how long it took. */
  costUsd?: number;
  seconds?: number;
  /** For a step that runs in part: the items, rounds and steps inside it, by their paths, where that can be told. */
  inside?: Forecast[];
}

type Step = Pick<
  NewRun,
  'id' | 'spawnKey' | 'after' | 'source' | 'origin' | 'harness' | 'definition' | 'budgetUsd' | 'prompt' | 'program'
> &
  Pick<RunRecord, 'switches'>;

/** A step with no logic has no stored template, as its row says it all. */
function templateOf(step: Step, names: ReadonlyMap<string, string>): StepTemplate {
  const { harness, prompt, definition, origin, budgetUsd, source } = asLaunched(step);
  const after = step.after.map((id) => names.get(id) as string);
  return (
    step.program?.template ?? {
      id: labelOf(step),
      after,
      harness,
      prompt,
      definition,
      origin,
      budgetUsd,
      repo: source?.name,
    }
  );
}

function namesOf(steps: readonly Step[]): Map<string, string> {
  return new Map(steps.map((step) => [step.id, labelOf(step)]));
}

/** Plans the same pipeline again, with nothing reused yet. `inputs` replace the old ones. */
export function planAgain(old: EndedPipeline, place: Place, budgetUsd?: number, inputs?: Inputs): RunPlan {
  const hasFreshBudget = isFreshBudget(place, budgetUsd);
  const { definition } = old.root;
  const root = newRun(place, {
    ...copyOf(old.root),
    definition: inputs ? withInputs(definition, inputs) : definition,
    budgetUsd,
    spawnGroupId: groupBelow(place),
  });
  const names = namesOf(old.steps);
  const runIds = new Map(old.steps.map((step) => [labelOf(step), newId('run')]));
  const spawnGroupId = newId('spawn');
  const steps = old.steps.map((step) => {
    const scope = { inputs: inputs ?? step.program?.scope.inputs ?? {}, steps: {} };
    return newRun(
      { ...place, parent: root },
      {
        ...requestOf({ template: templateOf(step, names), scope }, runIds),
        ...{ source: step.source, originRunId: step.id, spawnGroupId },
        inherited: { ...step.inherited, gates: undefined },
        budgetUsd: hasFreshBudget ? step.budgetUsd : undefined,
      },
    );
  });
  return { ...place, runs: [root, ...steps], detachedGroupId: old.merges ? undefined : spawnGroupId, hasFreshBudget };
}

function changedInput(before: Step, step: Step): string | undefined {
  const [inputs = {}, oldInputs = {}] = [step, before].map(({ program }) => program?.scope.inputs);
  return Object.keys(inputs).find((key) => stableJson(inputs[key]) !== stableJson(oldInputs[key]));
}

/** Says for each step of `plan` whether it is reused, and why not. */
export function forecast(plan: RunPlan, old: EndedPipeline, orders: Orders): Forecast[] {
  const steps = plan.runs.slice(1);
  const [names, oldNames] = [namesOf(steps), namesOf(old.steps)];
  const olds = new Map(old.steps.map((step) => [labelOf(step), step]));
  const withOrdersInside = aroundOrders(old.within, orders);
  // With `allowFailures`, a step succeeds around an item that failed.
  const forgiving = new Set(old.within.flatMap(({ id, step }) => (step?.allowFailures ? id : [])));
  const mendedItems = old.within.filter(
    ({ id, ancestors }) => orders.mends.has(id) && ancestors.some((above) => forgiving.has(above)),
  );
  const withMendsInside = new Set(mendedItems.flatMap(({ ancestors }) => ancestors));
  const forecasts = new Map<string, Forecast>();

  const decide = (step: NewRun, name: string): Omit<Forecast, 'step'> => {
    const before = olds.get(name);
    const standIn = orders.use.get(before?.id ?? name);
    if (standIn) return { action: 'use', why: `${standIn} stands in for it` };
    if (!before) return { action: 'run', why: 'it is new' };
    if (orders.from.has(before.id)) return { action: 'run', why: 'you asked for it' };
    const change = changeBetween(templateOf(before, oldNames), templateOf(step, names));
    const input = changedInput(before, step);
    const inPart =
      step.step?.construct && step.step.construct !== 'approval' ? '; what is unchanged inside it is reused' : '';
    if (change) return { action: 'run', why: `its ${change} has changed${inPart}` };
    if (input) return { action: 'run', why: `input ${input} has changed${inPart}` };
    if (withOrdersInside.has(before.id)) return { action: 'run', why: `you named a step inside it${inPart}` };

    const open = step.after.flatMap((id) => (forecasts.get(id)?.action === 'reuse' ? [] : (names.get(id) as string)));
    const isDecided = olds.get(contestedStep(before.origin) ?? '')?.status === 'succeeded';
    const mend = orders.mends.get(before.id);
    if (mend && open.length === 0) return { action: 'use', why: `its follow-up ${mend} stands in for it` };
    if (before.status !== 'succeeded' && !before.skipped && !isDecided && !mend)
      return { action: 'run', why: before.startedAt ? `it ended as ${before.status}${inPart}` : 'it never started' };
    if (!mend && withMendsInside.has(before.id))
      return { action: 'run', why: `a follow-up has mended an item${inPart}` };
    if (open.length && orders.isRetry && !mend) return { action: 'run', why: `${COMES_AFTER} ${listed(open, 3)}` };
    if (open.length) return { action: 'maybe', why: `it is reused unless ${listed(open, 3)} gives it something new` };
    return { action: 'reuse', why: 'nothing has changed', ...savedBy(before) };
  };
  const lookInside = forecastInside(old.within, orders);
  for (const step of steps) {
    const [name, before] = [labelOf(step), olds.get(labelOf(step))];
    const decision = decide(step, name);
    const startsAsBefore =
      before &&
      !orders.from.has(before.id) &&
      !changedInput(before, step) &&
      step.after.every((id) => forecasts.get(id)?.action === 'reuse');
    const inside =
      startsAsBefore && decision.action === 'run'
        ? lookInside(before, templateOf(before, oldNames), templateOf(step, names))
        : [];
    forecasts.set(step.id, { step: name, ...decision, inside: inside.length ? inside : undefined });
  }
  return [...forecasts.values()];
}

/** A step is reused without the children that it spawned, whose checks it stands for if it has none. */
export function gatesToKeep(step: RunRecord, family: Family, limits: Limits): Gate[] | undefined {
  if (step.kind !== 'job' || step.definition.check) return step.inherited.gates;
  const gates = requiredGates({ ...step, after: [], parentRunId: undefined }, family, limits);
  return gates.length ? gates : undefined;
}

/** Makes `plan` start where the old pipeline did, and take from it what `forecasts` say. */
export function withReuse(
  plan: RunPlan,
  old: EndedPipeline,
  orders: Orders,
  forecasts: readonly Forecast[],
  limits: Limits,
): RunPlan {
  // A snapshot gets one copy, as a step with candidates knows its winner by their common snapshot.
  const snapshotCopies = new Map<string, string>();
  const copy = (id: string | undefined): string | undefined => id && getOrAdd(snapshotCopies, id, () => newId('snap'));
  const fromOldStart = (run: NewRun): NewRun => {
    const snapshotId = run.source?.url === old.root.source?.url ? copy(old.root.inherited.snapshotId) : undefined;
    return { ...run, snapshotId, inherited: { ...run.inherited, snapshotId } };
  };
  const children = new Map<string | undefined, RunRecord[]>();
  for (const run of old.within) getOrAdd(children, run.parentRunId, () => []).push(run);
  const spawners = new Set(old.family.runs.map(({ parentRunId }) => parentRunId));

  const reused = (
    before: RunRecord,
    place: Pick<NewRun, 'id' | 'spawnGroupId' | 'after' | 'program' | 'budgetUsd'>,
    parent: NewRun,
  ): NewRun[] => {
    const { spawnKey, origin, step } = before;
    const gates = spawners.has(before.id) ? gatesToKeep(before, old.family, limits) : before.inherited.gates;
    const run = newRun(
      { ...plan, parent },
      {
        ...{ ...copyOf(before), ...place, spawnKey, origin },
        inherited: {
          ...before.inherited,
          snapshotId: copy(before.inherited.snapshotId),
          gates,
        },
        step: { ...step, nesting: undefined, rerun: undefined, reusedFrom: step?.reusedFrom ?? before.id },
        snapshotId: copy(before.snapshotId),
        keepsConversation: before.kind === 'job' && before.harness !== 'shell',
        reuse: { startSnapshotId: copy(before.startSnapshotId) },
      },
    );
    const inside = children.get(before.id) ?? [];
    const ids = new Map(inside.map(({ id }) => [id, newId('run')]));
    const spawnGroupId = newId('spawn');
    const placeOf = ({ id, after }: RunRecord): typeof place => ({
      ...{ id: ids.get(id) as string, spawnGroupId },
      after: after.map((other) => ids.get(other) as string),
    });
    return [run, ...inside.flatMap((each) => reused(each, placeOf(each), run))];
  };

  const [first, ...steps] = plan.runs;
  const root = {
    ...fromOldStart(first),
    originRunId: old.root.id,
    step: orders.isRetry ? undefined : { isRerun: true },
  };
  const olds = new Map(old.steps.map((step) => [labelOf(step), step]));
  const rerun: Rerun = { from: [...orders.from], use: Object.fromEntries(orders.use) };
  const runs = steps.flatMap((step, index) => {
    const before = olds.get(labelOf(step));
    const { action, why } = forecasts[index] as Forecast;
    const { id, spawnGroupId, after, program, budgetUsd } = step;
    if (before && action === 'reuse') return reused(before, { id, spawnGroupId, after, program, budgetUsd }, root);
    const standIn = orders.use.get(labelOf(step));
    const isForced = orders.isRetry && why.startsWith(COMES_AFTER);
    const own = standIn ? { standIn } : isForced ? undefined : rerunOf(before, rerun);
    return { ...fromOldStart(step), step: { ...step.step, rerun: own, unprepared: !!own || step.step?.unprepared } };
  });

  // The merged result is then the same too, with any repair that it needed.
  const isSame = steps.length === old.steps.length && forecasts.every(({ action }) => action === 'reuse');
  const finals = old.family.runs.filter(({ parentRunId, origin }) => parentRunId === old.root.id && finalRole(origin));
  const keptFinals = isSame && old.root.status === 'succeeded' ? finals : [];
  return {
    ...plan,
    runs: [root, ...runs, ...keptFinals.flatMap((final) => reused(final, { id: newId('run'), after: [] }, root))],
    snapshotCopies,
  };
}
