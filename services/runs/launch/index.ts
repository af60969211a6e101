import type { PrRequest } from '../../../core/github/pull-request';
import { newId } from '../../../core/host/ids';
import type { LandRequest } from '../../../core/landing/landing';
import { literal } from '../../../core/pipelines/fill';
import type { Inputs } from '../../../core/pipelines/inputs';
import { type OutlinedStep, outlineOf } from '../../../core/pipelines/outline';
import { requestOf } from '../../../core/pipelines/runs';
import { mapTemplate, type StepTemplate, withStepsInside } from '../../../core/pipelines/template';
import { pickFields } from '../../../core/runs/definition';
import { stagesOf } from '../../../core/runs/graph';
import type { GraphArguments } from '../../../core/runs/launch';
import type { RunOrigin } from '../../../core/runs/origin';
import { newRun, type Place, type RunPlan, type RunRequest } from '../../../core/runs/plan';
import { type Delivery, type Inherited, PIPELINE, type Source, sameSource } from '../../../core/runs/run';
import { refusalAt } from '../../../core/schema';
import { findChildren } from '../../../store/runs/runs';
import type { Call } from '../../context';
import { idempotently } from '../../idempotency';
import { checkedWebhooks } from '../../notifications/webhooks';
import { refuseUnlessAgreed } from '../../repos/copies';
import { withFreshSnapshot } from '../ask-runner';
import { refuseUnlessRoom, storeRuns } from '../store';
import { refuseTooDeep } from './checks';
import { type Landed, planLanding } from './land';
import { chooseParty } from './party';
import { type Defaults, type Planned, Planner } from './planner';
import { checkProgram, type Program, readProgram, rootDefinition } from './program';
import { planPullRequest } from './pull-request';
import { findRepoAt, pinSources, readRepoFiles } from './sources';
import { StepPlanner } from './steps';

/** One run, a pipeline (a root with steps below it) or a spawn (steps below the caller). */
type Shape = 'run' | 'session' | 'pipeline' | 'spawn';

export type LaunchArguments = Partial<GraphArguments> & {
  dryRun?: boolean;
  uncommitted?: string;
  finalCheck?: string;
  land?: LandRequest | false;
  pr?: PrRequest;
  notify?: string[];
};

/** What only the plane itself can ask for. */
export interface LaunchOptions extends Pick<Inherited, 'trigger' | 'setupBase'> {
  /** `origin` and `delivery` apply to the single run, or to the pipeline's root. */
  origin?: RunOrigin;
  delivery?: Delivery;
  /** A swarm's, which were checked when it started. */
  environment?: Defaults['environment'];
  /** What to add to each prompt, once it is known which harness will read it. */
  addendum?(harness: string): string;
  /** For a rerun: the commits and the party of the earlier launch. */
  sources?: Source[];
  party?: Place['party'];
}

export interface Launched {
  /** The single run, or the pipeline's root. A spawn has neither. */
  runId?: string;
  partyId: string;
  runIds: Record<string, string>;
  /** Only a dry run has this: the steps, in stages that can run side by side. */
  order?: string[][];
  /** For the dry run of a program, with the name and the inputs that it would go by. */
  outline?: OutlinedStep[];
  name?: string;
  with?: Inputs;
}

interface Draft {
  /** The steps as they were given, and in an order that they can run in. */
  given: StepTemplate[];
  ordered: StepTemplate[];
  /** With those inside them. */
  planned: Planned[];
  head?: Planned;
}

export interface LaunchPlan extends RunPlan {
  /** The answer to the caller. */
  launched: Launched;
}

/** Plans and stores runs. A caller with more to store beside them uses `planLaunch` and `storeRuns` itself. */
export function launch(call: Call, shape: Shape, args: LaunchArguments): Promise<Launched> {
  if (args.dryRun) return checkLaunch(call, shape, args);
  return idempotently(
    call,
    () => planLaunch(call, shape, args),
    async (transaction, plan) => {
      await storeRuns(transaction, plan, call.config.limits);
      return plan.launched;
    },
  );
}

/** Refuses whatever `launch` would, but starts nothing. */
export async function checkLaunch(call: Call, shape: Shape, args: LaunchArguments): Promise<Launched> {
  const plan = await planLaunch(call, shape, { ...args, dryRun: true });
  await call.database.transaction((transaction) => refuseUnlessRoom(transaction, plan, call.config.limits));
  return plan.launched;
}

/** Checks a launch and works out its runs, but stores none. From a run, they are that run's children. */
export async function planLaunch(
  call: Call,
  shape: Shape,
  given: LaunchArguments,
  options: LaunchOptions = {},
): Promise<LaunchPlan> {
  if ((shape === 'pipeline' || shape === 'spawn') && !given.agents && given.uses === undefined)
    throw refusalAt(['agents'], 'is required, unless uses names a saved pipeline');
  // The steps start from the very commit that their files were read from.
  const sources = [...(options.sources ?? [])];
  const program = await readProgram(call, given, async () => {
    const found = await findRepoAt(call, { ...given, ...options, sources });
    if (found) sources.push(found.source);
    return found;
  });
  return planProgram(call, shape, program, { ...options, sources }).catch((error) => {
    throw program.locate(error);
  });
}

async function planProgram(call: Call, shape: Shape, program: Program, options: LaunchOptions): Promise<LaunchPlan> {
  const { caller, database } = call;
  const kind = shape === 'session' ? shape : 'job';
  const siblings = shape === 'spawn' && caller.run ? await findChildren(database, caller.run.id) : [];
  const earlier = new Map(siblings.flatMap((run) => (run.spawnKey ? [[run.spawnKey, run]] : [])));
  const { args, inputs } = checkProgram(program, new Set(earlier.keys()));
  // A pipeline's budget is its root's, and covers the steps.
  const defaults = {
    ...args,
    ...pickFields(options, ['trigger', 'setupBase', 'sources', 'environment']),
    ...(shape === 'pipeline' && { budgetUsd: undefined }),
  };
  const planner = await Planner.create(call, defaults, kind);
  // A swarm's turn is judged by the merge queue, and a child's work by its parent's check.
  const isResult = shape === 'run' && !caller.run && !(options.origin && 'swarmId' in options.origin);
  const draftWith = (using: Planner): Draft => {
    const steps = new StepPlanner(using, program.used).plan(args.agents ?? [], program.level, new Set(earlier.keys()));
    const draft = { ...steps, planned: withStepsInside(steps.ordered) };
    if (shape === 'spawn') return draft;
    if (shape !== 'pipeline') return { ...draft, head: isResult ? using.planResult() : using.plan() };
    const root = using.planRoot(draft.ordered, args.finalCheck);
    return {
      ...draft,
      head: { ...root, definition: rootDefinition(root, program, inputs), budgetUsd: args.budgetUsd },
    };
  };
  // The arguments are checked before any repo is fetched, and planned again if a repo's file has more to say.
  const draft = draftWith(planner);
  const runIds = new Map(draft.given.map(({ id }) => [id, newId('run')]));
  const awaited = draft.ordered.flatMap(({ after }) => after).find((key) => !runIds.has(key));

  refuseTooDeep(call, shape === 'pipeline' ? 2 : 1);
  const party = options.party ?? (await chooseParty(call, args, awaited && earlier.get(awaited)?.partyId));
  await planner.refuseUnlessRunnable();
  const repoNames = new Set([draft.head, ...draft.planned].flatMap((each) => each?.repo ?? []));
  const pinned = await pinSources(call, planner.repos, repoNames, defaults);
  const trigger = caller.run?.inherited.trigger ?? options.trigger;
  const repos = await readRepoFiles(call, planner.repos, pinned, !!trigger);
  const hasFiles = repos.some((repo, index) => repo !== planner.repos[index]);
  const { ordered, planned, head } = hasFiles ? draftWith(planner.withRepos(repos)) : draft;
  // Nobody is there to ask at a cron's tick or a swarm's turn, which go without a file that is new.
  for (const repo of options.origin ? [] : repos) if (repoNames.has(repo.name)) await refuseUnlessAgreed(call, repo);
  const source = pinned.get(head?.repo)?.source;
  const settings = repos.find(({ name }) => name === head?.repo);
  const delivery = head && (await planDelivery(call, args, { ...head, source, settings }, planned, [...runIds.keys()]));
  const parent = caller.run && (args.dryRun ? caller.run : await withFreshSnapshot(call, caller.run));

  const completed = <Step extends Planned & { logic?: unknown }>(step: Step): Step => {
    const { repo, harness, prompt, definition } = step;
    const { source, repoFileCommit } = pinned.get(repo) ?? {};
    const addendum = options.addendum?.(harness) ?? '';
    return {
      ...step,
      prompt: prompt && prompt + (step.logic ? literal(addendum) : addendum),
      definition: {
        ...definition,
        repoFileCommit: repoFileCommit === source?.sha ? undefined : repoFileCommit,
      },
    };
  };
  const startOf = ({ repo }: Planned): Pick<RunRequest, 'source' | 'snapshotId' | 'inherited'> => {
    const { source, writer, setupBase } = pinned.get(repo) ?? {};
    const snapshotId = parent && sameSource(parent.source, source) ? parent.snapshotId : undefined;
    return {
      source,
      snapshotId,
      inherited: { trigger, writer, snapshotId, setupBase: options.setupBase ?? setupBase },
    };
  };
  const place = { owner: caller.user, party, parent };
  const headRun =
    head &&
    newRun(place, {
      ...pickFields(completed(head), ['harness', 'prompt', 'budgetUsd', 'definition']),
      ...startOf(head),
      kind: shape === 'pipeline' ? PIPELINE : kind,
      origin: options.origin,
      delivery: { ...delivery, ...options.delivery },
      spawnGroupId: parent && newId('spawn'),
    });
  const spawnGroupId = newId('spawn');
  const allIds = new Map([...[...earlier].map(([key, { id }]) => [key, id] as const), ...runIds]);
  const stepRuns = ordered.map((step) => {
    const request = requestOf({ template: mapTemplate(step, completed), scope: { inputs, steps: {} } }, allIds);
    return newRun({ ...place, parent: headRun ?? parent }, { ...request, ...startOf(step), spawnGroupId });
  });
  const outline = program.level.texts === 'plain' ? undefined : outlineOf(ordered);
  return {
    ...place,
    runs: (headRun ? [headRun, ...stepRuns] : stepRuns) as RunPlan['runs'],
    detachedGroupId: args.merge === false ? (headRun?.spawnGroupId ?? spawnGroupId) : undefined,
    launched: args.dryRun
      ? {
          partyId: party.id,
          runIds: {},
          order: stagesOf(ordered),
          outline,
          name: head?.definition.name,
          with: head?.definition.with,
        }
      : { partyId: party.id, runId: headRun?.id, runIds: Object.fromEntries(runIds) },
  };
}

async function planDelivery(
  call: Call,
  args: LaunchArguments,
  head: Planned & Pick<Landed, 'source' | 'settings'>,
  steps: readonly Planned[],
  stepNames: readonly string[],
): Promise<Delivery> {
  const pr = await planPullRequest(call, args.pr, head.source, stepNames);
  const notify = await checkedWebhooks(call, args.notify);
  if (!args.land) return { pr, notify };
  const doesWork = ({ harness, origin, definition }: Planned): boolean =>
    harness !== PIPELINE && origin?.kind !== 'judge' && !definition.readOnly;
  const like = steps.findLast((step) => step.repo === head.repo && doesWork(step)) ?? head;
  const isChecked = [head, ...steps].some(({ definition }) => definition.check || definition.finalGate);
  const landed = { ...head, like, isPersons: !call.caller.run, isChecked };
  return { pr, notify, land: await planLanding(call, args.land, landed, ['land']) };
}
