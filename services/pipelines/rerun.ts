// `pipeline.rerun` and `pipeline.retry`.
import { Refusal } from '../../core/errors';
import { compileSchema } from '../../core/json-schema';
import { type Inputs, readTyped, resolveInputs } from '../../core/pipelines/inputs';
import {
  type EndedPipeline,
  type Forecast,
  forecast,
  type Orders,
  planAgain,
  withReuse,
} from '../../core/pipelines/rerun';
import { stepPaths, stepsNamed } from '../../core/pipelines/step-paths';
import type { PipelineArguments } from '../../core/runs/launch';
import type { Place, RunPlan } from '../../core/runs/plan';
import { isFreshBudget, refuseUnlessEnded } from '../../core/runs/repeat';
import { labelOf, type RunRecord, sameSource } from '../../core/runs/run';
import { refusalAt } from '../../core/schema';
import { unknownName } from '../../core/suggest';
import { requiredGates } from '../../core/verdicts/gates';
import { findDrawnBudgets } from '../../store/budgets/shared-budgets';
import { findMends, findStepsWithin, findTexts } from '../../store/pipelines/programs';
import { findFamily } from '../../store/runs/gates';
import { findOutputs } from '../../store/runs/runs';
import { findGroupsOf } from '../../store/runs/spawn-groups';
import { controlledRun } from '../access/guards';
import type { Call } from '../context';
import { idempotently } from '../idempotency';
import { type Launched, planLaunch } from '../runs/launch';
import { launchedAs, pipelineAbove, placeOfRepeat, type Repeated, recheck, startRepeat } from '../runs/launch/repeat';
import { refuseUnlessRoom, storeRuns } from '../runs/store';

export interface RerunArguments {
  runId: string;
  from?: string[];
  use?: Record<string, string>;
  pipeline?: PipelineArguments;
  with?: Inputs;
  budgetUsd?: number;
}

/** Starts a new pipeline that reuses the steps which succeeded, unless they came after one that must run again. */
export function retryPipeline(call: Call, runId: string, budgetUsd?: number): Promise<Repeated> {
  return startRepeat(call, async () => (await planRerun(call, { runId, budgetUsd }, true)).plan);
}

/** Starts a new pipeline that reuses each step whose definition, inputs and starting files are as they were. */
export function rerunPipeline(call: Call, args: RerunArguments): Promise<Launched & { steps: Forecast[] }> {
  return idempotently(
    call,
    () => planRerun(call, args, false),
    async (transaction, { plan, steps }) => {
      await storeRuns(transaction, plan, call.config.limits);
      return { ...launchedAs(plan.runs[0], plan.runs), steps };
    },
  );
}

/** Refuses whatever `rerunPipeline` would, but starts nothing. */
export async function forecastRerun(call: Call, args: RerunArguments): Promise<Forecast[]> {
  const { plan, steps } = await planRerun(call, args, false);
  await call.database.transaction((transaction) => refuseUnlessRoom(transaction, plan, call.config.limits));
  return steps;
}

async function planRerun(
  call: Call,
  args: RerunArguments,
  isRetry: boolean,
): Promise<{ plan: RunPlan; steps: Forecast[] }> {
  const { limits } = call.config;
  const old = await loadEnded(call, args.runId, isRetry ? 'retry' : 'rerun');
  const place = await placeOfRepeat(call, old.root);
  const fresh = args.pipeline ? await planEdited(call, old, place, args) : planUnedited(old, place, args);
  const orders = await ordersOf(call, old, fresh, args, isRetry);
  const steps = forecast(fresh, old, orders);
  // If the root failed with no step to repeat, it was the merge or the final check, and those are always done again.
  if (isRetry && old.root.status === 'succeeded' && steps.every(({ action }) => action === 'reuse'))
    throw new Refusal(409, `no step of ${old.root.id} failed or was cancelled, so there is nothing to retry`);
  const gates = args.pipeline ? [] : requiredGates(old.root, old.family, limits);
  return { plan: await recheck(call, withReuse(fresh, old, orders, steps, limits), gates), steps };
}

async function loadEnded(call: Call, runId: string, verb: string): Promise<EndedPipeline> {
  const { database } = call;
  const named = await controlledRun(call, runId, `follow up or ${verb}`);
  // A step stands for its pipeline, since on its own it would skip what it waits for.
  let top: RunRecord | undefined = (await pipelineAbove(call, named)) ?? named;
  while (top?.step?.construct) top = await pipelineAbove(call, top);
  if (top?.kind !== 'pipeline' || top.origin.kind === 'choice')
    throw new Refusal(409, `run ${runId} is not a pipeline or a step of one; use run.followup`);
  const root = top === named ? named : await controlledRun(call, top.id, verb);
  refuseUnlessEnded(root, `and then ${verb} it`);

  const [within, texts, family, [group]] = await Promise.all([
    findStepsWithin(database, root.id),
    findTexts(database, root.id),
    findFamily(database, root),
    findGroupsOf(database, root.id),
  ]);
  const drawn = await findDrawnBudgets(database, [...texts.keys()]);
  const steps = within
    .filter(({ parentRunId }) => parentRunId === root.id)
    .map((step) => ({
      ...step,
      ...texts.get(step.id),
      budgetUsd: step.budgetUsd ?? drawn.get(step.id)?.at(-1)?.budgetUsd,
    }));
  return { root, steps, within, family, merges: group?.merges ?? true };
}

function planUnedited(old: EndedPipeline, place: Place, { with: given, budgetUsd }: RerunArguments): RunPlan {
  if (!given) return planAgain(old, place, budgetUsd);
  const { definition } = old.root;
  const { inputs: schemas = {}, with: earlier } = definition.launch ?? {};
  const launch = { ...definition.launch, with: { ...earlier, ...given } };
  const inputs = resolveInputs(schemas, readTyped(schemas, launch.with));
  return planAgain({ ...old, root: { ...old.root, definition: { ...definition, launch } } }, place, budgetUsd, inputs);
}

/** The edited definition starts from the old one's commits, and with those of its arguments that it does not replace. */
async function planEdited(call: Call, old: EndedPipeline, place: Place, args: RerunArguments): Promise<RunPlan> {
  const { root } = old;
  const { pipeline = {}, budgetUsd } = args;
  if (root.inherited.trigger)
    throw refusalAt(
      ['pipeline'],
      `trigger ${root.inherited.trigger.name} started this run; edit the trigger's pipeline`,
      409,
    );
  if (pipeline.repo && root.source && pipeline.repo !== root.source.name)
    throw refusalAt(['pipeline', 'repo'], `the run was on ${root.source.name}; start a new pipeline for another repo`);
  const { inputs: _, with: earlier = {}, model, ...kept } = root.definition.launch ?? {};
  const stillAsked = Object.entries(earlier).filter(
    ([name]) => pipeline.uses || Object.hasOwn(pipeline.inputs ?? {}, name),
  );
  const edited = {
    ...{ ...kept, name: root.definition.name, repo: root.source?.name, notify: root.delivery.notify },
    model: !pipeline.harness || pipeline.harness === kept.harness ? model : undefined,
    ...pipeline,
    ...{ ref: undefined, sha: undefined, uncommitted: undefined, dryRun: false },
    with: { ...Object.fromEntries(stillAsked), ...pipeline.with, ...args.with },
    budgetUsd: budgetUsd ?? pipeline.budgetUsd,
  };
  const sources = [root, ...old.steps].flatMap(({ source }) => source ?? []);
  const plan = await planLaunch(call, 'pipeline', edited, { sources, party: place.party }).catch((error) => {
    throw error instanceof Refusal && error.path
      ? new Refusal(error.status, error.message, ['pipeline', ...error.path])
      : error;
  });
  return { ...plan, hasFreshBudget: isFreshBudget(place, budgetUsd) };
}

async function ordersOf(
  call: Call,
  old: EndedPipeline,
  fresh: RunPlan,
  args: RerunArguments,
  isRetry: boolean,
): Promise<Orders> {
  const planned = new Map(fresh.runs.slice(1).map((step) => [labelOf(step), step]));
  const find = (name: string, path: (string | number)[]): RunRecord[] => {
    const found = stepsNamed(old.within, name);
    if (found.length || planned.has(name)) return found;
    throw refusalAt(path, unknownName('step', name, [...new Set([...planned.keys(), ...stepPaths(old.within)])]));
  };
  const named = (args.from ?? []).flatMap((name, index) => find(name, ['from', index]));
  // A step with candidates is only their judge, so to run it again is to run them again.
  const candidates = old.within.filter(({ id }) =>
    named.some(({ origin, after }) => origin.kind === 'choice' && after.includes(id)),
  );
  const from = new Set([...named, ...candidates].map(({ id }) => id));

  const use = new Map<string, string>();
  for (const [name, runId] of Object.entries(args.use ?? {})) {
    const path = ['use', name];
    const [before, ...others] = find(name, path);
    if (others.length)
      throw refusalAt(path, `stands for ${others.length + 1} runs; name one by its run id, or as in "loop.2/step"`);
    if (before && from.has(before.id)) throw refusalAt(path, 'is in from too; a step is either run or replaced');
    const step = (!before?.step?.nesting && planned.get(before ? labelOf(before) : name)) || (before as RunRecord);
    if (step.step?.construct && step.step.construct !== 'approval')
      throw refusalAt(
        path,
        'has steps inside it, with checks and outputs of their own; name one of those, or follow this one up',
      );
    await checkStandIn(call, step, runId, path);
    use.set(before?.id ?? name, runId);
  }
  const failed = old.within.filter(({ status, startedAt }) => status !== 'succeeded' && startedAt);
  return {
    from,
    use,
    isRetry,
    mends: await findMends(
      call.database,
      failed.map(({ id }) => id),
    ),
  };
}

async function checkStandIn(
  call: Call,
  { source, definition }: Pick<RunRecord, 'source' | 'definition'>,
  runId: string,
  path: string[],
): Promise<void> {
  const standIn = await controlledRun(call, runId, 'use');
  if (standIn.status !== 'succeeded')
    throw refusalAt(path, `run ${runId} is ${standIn.status}; only one that has succeeded can stand in`, 409);
  if (!sameSource(standIn.source, source))
    throw refusalAt(
      path,
      `run ${runId} started from another repo or commit than the step; follow up the step instead`,
      409,
    );
  const output = (await findOutputs(call.database, [runId])).get(runId);
  if (definition.outputSchema && (output === undefined || !compileSchema(JSON.parse(definition.outputSchema))(output)))
    throw refusalAt(
      path,
      `run ${runId} has no output that matches the step's outputSchema; follow up the step instead`,
      409,
    );
}
