// Turns templates into runs.
import { getOrAdd } from '../collections';
import { newId } from '../host/ids';
import { narrowest } from '../network/network';
import { type NewRun, newRun, type Place, type RunRequest } from '../runs/plan';
import { labelOf, PIPELINE, type RunRecord } from '../runs/run';
import type { Rerun, StepFacts } from '../runs/step';
import { truncate } from '../text';
import type { Instance } from './expand';
import type { Scope, StepTemplate } from './template';

const PLACED_ITEM_BYTES = 60;

/** A run keeps only the values that it reads. */
export function scopeFor({ logic }: StepTemplate, scope: Scope, runIds: ReadonlyMap<string, string>): Scope {
  const { inputs = [], steps = [] } = logic?.reads ?? {};
  return {
    ...scope,
    inputs: Object.fromEntries(inputs.map((name) => [name, scope.inputs[name]])),
    steps: Object.fromEntries(steps.map((name) => [name, (runIds.get(name) ?? scope.steps[name]) as string])),
  };
}

/** `runIds` has, by name, the steps themselves and any others that they come after. */
export function requestOf(
  { template, scope, facts }: Instance,
  runIds: ReadonlyMap<string, string>,
): RunRequest & { step: StepFacts } {
  const { id, after, logic, repo: _, ...planned } = template;
  const construct = logic?.construct;
  const { maxParallel, allowFailures } = construct?.kind === 'forEach' ? construct : ({} as StepFacts);
  return {
    ...planned,
    id: runIds.get(id),
    kind: planned.harness === PIPELINE ? PIPELINE : 'job',
    spawnKey: id,
    after: after.map((name) => runIds.get(name) as string),
    program: logic && { template, scope: scopeFor(template, scope, runIds) },
    step: { ...facts, construct: construct?.kind, maxParallel, allowFailures, unprepared: logic && true },
  };
}

/** What the runs inside a construct take from outside it. */
export interface Surroundings {
  spawnGroupId: string;
  /** The work that they start from. */
  snapshotId?: string;
  /** For a round: the one before it. */
  after?: string[];
  /** For the runs that come after none of the others. */
  first: Pick<StepFacts, 'toldOf' | 'notes'>;
  /** The runs that were in this place in the last round. */
  lastRound: readonly RunRecord[];
  /** The runs that were in this place in the pipeline that this one reruns. */
  lastTry: readonly RunRecord[];
}

/** Finds a run's counterpart: an item goes by its value, so that a list can gain or lose some. */
function matcher(others: readonly RunRecord[]): (instance: Instance) => RunRecord | undefined {
  const waiting = new Map<string, RunRecord[]>();
  for (const other of others.toReversed())
    getOrAdd(waiting, other.step?.itemKey ?? labelOf(other), () => []).push(other);
  return ({ template, facts }) => waiting.get(facts?.itemKey ?? template.id)?.pop();
}

/** What a rerun is to do with a run whose counterpart is `old`. */
export function rerunOf(old: Pick<RunRecord, 'id' | 'kind'> | undefined, orders: Rerun | undefined): Rerun | undefined {
  if (!old || !orders || orders.from?.includes(old.id)) return undefined;
  const { from, use } = old.kind === PIPELINE ? orders : ({} as Rerun);
  return { of: old.id, standIn: orders.use?.[old.id], from, use };
}

/** An item's name has that of its `forEach`, so that one adds nothing. */
function placeInside(parent: RunRecord): string | undefined {
  const { place, construct, item, round } = parent.step ?? {};
  if (construct === 'forEach') return place;
  const name = labelOf(parent);
  const asItem = item !== undefined && `${name.replace(/\.\d+$/, '')}: ${truncate(item, PLACED_ITEM_BYTES)}`;
  const own = construct === 'round' ? `round ${round}` : asItem || name;
  return place ? `${place}, ${own}` : own;
}

export function planInside(
  parent: RunRecord,
  instances: readonly Instance[],
  around: Surroundings,
): Place & { runs: NewRun[] } {
  const place = { owner: parent.owner, party: { id: parent.partyId, isNew: false }, parent };
  const runIds = new Map(instances.map(({ template }) => [template.id, newId('run')]));
  const [inLastRound, inLastTry] = [matcher(around.lastRound), matcher(around.lastTry)];
  const { spawnGroupId, snapshotId } = around;
  const runs = instances.map((instance) => {
    const request = requestOf(instance, runIds);
    const { definition, harness } = request;
    // A round continues the one before, whose name is another.
    const last = request.step.construct === 'round' ? around.lastRound.at(-1) : inLastRound(instance);
    const lastAtWork = last?.startedAt ? last.id : last?.step?.continues;
    const step: StepFacts = {
      ...request.step,
      place: placeInside(parent),
      ...(instance.template.after.length === 0 && around.first),
      continues: definition.fresh || harness === 'shell' ? undefined : lastAtWork,
      rerun: rerunOf(inLastTry(instance), parent.step?.rerun),
    };
    step.unprepared ||= !!(step.continues || step.notes || step.rerun) || undefined;
    return newRun(place, {
      ...{ ...request, step, spawnGroupId, snapshotId, source: parent.source },
      after: around.after ?? request.after,
      definition: { ...definition, network: narrowest(definition.network, parent.definition.network) },
      inherited: { ...parent.inherited, gates: undefined, snapshotId },
    });
  });
  return { ...place, runs };
}
