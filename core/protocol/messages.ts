import type { StepEnd } from '../runs/graph-state';
import { purposeOf, type RunOrigin } from '../runs/origin';
import type { NewRun } from '../runs/plan';
import { labelOf, PIPELINE } from '../runs/run';
import type { AttemptEnd } from '../runs/run-state';
import { listed } from '../text';

/** Workflow types, as the Temporal UI shows them. Each takes its own id as its argument. */
export type WorkflowType =
  'run' | 'pipeline' | 'spawn' | 'party' | 'landing' | 'swarm' | 'pullRequest' | 'trigger' | 'notify';

/** Every signal and its argument. They carry ids and small facts only. */
export interface Signals {
  /** run: a slot is now its own. */
  admitted: null;
  /** run: a runner has claimed this attempt. */
  attemptStarted: { attempt: number; status: 'ready' | 'running' };
  attemptEnded: AttemptEnd;
  /** run: what it is suspended or held for may have come about. notify, pullRequest, trigger: its rows have work for it. */
  wake: null;
  /** run, pipeline: what it has cost so far, in words. It is only shown. */
  costChanged: string;
  /** run, pipeline, spawn. The reason is on the run's row. */
  kill: null;
  /** spawn */
  stepEnded: { runId: string; end: StepEnd };
  /** pipeline */
  graphEnded: null;
  /** party: its members or barriers are not what they were. */
  partyChanged: null;
  /** landing: a change was queued or withdrawn, or a check or a repair has ended. */
  queueChanged: null;
  /** swarm: one of its runs or landings has ended, its branch has moved, or a person has changed it. */
  swarmChanged: null;
  /** cron: the run that it started has ended. */
  runEnded: null;
}

type AnySignal = { [Name in keyof Signals]: { signal: Name; argument: Signals[Name] } }[keyof Signals];

/** A start, a signal, or a signal that starts the workflow if need be. */
export type WorkflowMessage = { workflowId: string } & (
  | { start: WorkflowStart; signal?: undefined }
  | ({ start?: WorkflowStart } & AnySignal)
);

/** What the outbox carries: one of those, or word that a cron's Schedule may not match its row. */
export type TemporalMessage = WorkflowMessage | { syncCron: string };

export interface WorkflowStart {
  type: WorkflowType;
  /** Plain text, which `toSummary` cuts and escapes when the workflow is started. */
  summary: string;
  attributes: SearchAttributes;
}

export const SEARCH_ATTRIBUTES = [
  'MetapromptOwner',
  'MetapromptRoot',
  'MetapromptStatus',
  'MetapromptHarness',
  'MetapromptRepo',
  'MetapromptStep',
] as const;

export type SearchAttributes = Partial<Record<(typeof SEARCH_ATTRIBUTES)[number], string>>;

export interface RunIdentity {
  owner: string;
  rootRunId: string;
  harness: string;
  repo?: string;
  step?: string;
  origin?: RunOrigin;
  /** The name of the pipeline that the run is, or is a step of. */
  pipeline?: string;
}

/** A pipeline with no name goes by its cron's or by its first steps'. Its inputs stay out of histories. */
export function pipelineName({ kind, origin, definition }: NewRun, steps: readonly NewRun[]): string | undefined {
  if (kind !== PIPELINE) return undefined;
  return origin.kind === 'cron' ? origin.name : (definition.name ?? listed(steps.map(labelOf), 3));
}

/** What makes a run recognisable in the Temporal UI. */
export function describeRun({ owner, rootRunId, harness, repo, step, origin, pipeline }: RunIdentity): WorkflowStart {
  const name = step ?? pipeline ?? (origin && purposeOf(origin));
  const what = `${harness}${repo ? ` on ${repo}` : ''} for ${owner}`;
  return {
    type: harness === PIPELINE ? 'pipeline' : 'run',
    summary: `${name ? `${name}: ` : ''}${what}${step && pipeline ? `, in pipeline ${pipeline}` : ''}`,
    attributes: {
      MetapromptOwner: owner,
      MetapromptRoot: rootRunId,
      MetapromptHarness: harness,
      MetapromptRepo: repo,
      MetapromptStep: step,
    },
  };
}

/** Search attributes in the form that the Temporal SDK takes. */
export function keywordPairs(
  attributes: SearchAttributes,
): { key: { name: string; type: 'KEYWORD' }; value: string }[] {
  return Object.entries(attributes).flatMap(([name, value]) =>
    value ? [{ key: { name, type: 'KEYWORD' }, value }] : [],
  );
}
