import type { PullRequestPlan } from '../github/pull-request';
import type { LandPlan } from '../landing/landing';
import type { LfsServer } from '../repos/lfs';
import type { Submodule } from '../repos/submodules';
import type { Gate } from '../verdicts/gates';
import type { Warning } from '../verdicts/warnings';
import type { StepDefinition } from './definition';
import type { Switch } from './fallback';
import type { RunOrigin } from './origin';
import type { StepFacts } from './step';
import type { Subagent } from './subagent';
import type { Takeover } from './takeover';

export const LIVE_STATUSES = ['blocked', 'queued', 'pending', 'ready', 'running', 'suspended'] as const;
export const FINAL_STATUSES = ['succeeded', 'failed', 'cancelled'] as const;

export type LiveStatus = (typeof LIVE_STATUSES)[number];
export type FinalStatus = (typeof FINAL_STATUSES)[number];
export type RunStatus = LiveStatus | FinalStatus;

export function isFinal(status: string): status is FinalStatus {
  return (FINAL_STATUSES as readonly string[]).includes(status);
}

/** The kind and the harness of a run that stands for a graph. */
export const PIPELINE = 'pipeline';

export interface Usage {
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens: number;
  cacheWriteTokens: number;
  costUsd: number;
  /** Tokens with no price, as on a subscription. They count against a budget all the same. */
  unpricedTokens: number;
}

export const NO_USAGE: Usage = {
  inputTokens: 0,
  outputTokens: 0,
  cacheReadTokens: 0,
  cacheWriteTokens: 0,
  costUsd: 0,
  unpricedTokens: 0,
};

/** Makes a `Usage` figure by figure. */
export function usageBy(figure: (key: keyof Usage) => number): Usage {
  const usage = { ...NO_USAGE };
  for (const key of Object.keys(usage) as (keyof Usage)[]) usage[key] = figure(key);
  return usage;
}

export function addUsage(a: Usage, b: Usage): Usage {
  return usageBy((key) => a[key] + b[key]);
}

/** The commit that a tree of runs starts from. Work flows only between runs with the same source. */
export interface Source {
  name: string;
  url: string;
  /** What the workspace calls the branch. */
  branch: string;
  sha: string;
  generation: string;
  /** Set if `sha` holds a person's uncommitted work: the commit that their checkout was on. */
  uncommittedOn?: string;
  /** The submodules that the plane follows, each before those inside it. */
  submodules?: Submodule[];
  /** Set if `sha` uses Git LFS. */
  lfs?: LfsServer;
}

/** What a run takes from its launcher, and from the runs that it descends from or continues. */
export interface Inherited {
  /** Whoever launched the run could write its repo. */
  writer?: boolean;
  /** The trigger that started the run, or one that it descends from or continues. */
  trigger?: { name: string; allowMerge: boolean };
  /** The commit that stands for the base when a setup's hosts are learnt, where agents made the base itself. */
  setupBase?: string;
  /** The parent's work at the spawn. */
  snapshotId?: string;
  /** The gates of runs in an earlier tree whose work this run holds. Its result must pass them too. */
  gates?: Gate[];
  /** For a follow-up: where the run that it continues started, if that was not at the base. */
  protectCommit?: string;
  /** For an agent that goes on from a result which others had a part in: its first run. */
  authorRunId?: string;
}

/** Where a run's result goes, and who hears of its end. */
export interface Delivery {
  land?: LandPlan;
  pr?: PullRequestPlan;
  /** The names of the owner's webhooks that hear of this tree. */
  notify?: string[];
  /** The run's end is no news to a person. */
  quiet?: boolean;
  subagent?: Subagent;
}

/** In Kubernetes: an attempt's Job or a session's Pod, and its volume if it has one. */
export interface ObjectNames {
  jobName: string;
  pvcName?: string;
}

/** A run as it is stored, without its prompt, which can be large. */
export interface RunRecord {
  id: string;
  owner: string;
  kind: 'job' | 'session' | 'pipeline';
  harness: string;
  status: RunStatus;
  attempt: number;
  rootRunId: string;
  /** From the root down to the parent. */
  ancestors: string[];
  parentRunId?: string;
  partyId: string;
  spawnGroupId?: string;
  spawnKey?: string;
  /** Run ids. */
  after: string[];
  source?: Source;
  definition: StepDefinition;
  origin: RunOrigin;
  inherited: Inherited;
  delivery: Delivery;
  step?: StepFacts;
  /** Each time that it has gone on with a fallback. `harness` and `definition` name the agent that it has now. */
  switches?: Switch[];
  takeover?: Takeover;
  hasPrompt: boolean;
  share: string[];
  /** With that of all its descendants. */
  usage: Usage;
  budgetUsd?: number;
  /** What its retries, follow-ups and repairs have spent of that, outside `usage`. */
  continuedUsage?: Usage;
  /** The run that it follows up or repairs, or that it repeats or reuses in a retry. */
  originRunId?: string;
  summary?: string;
  reason?: string;
  /** Set from the moment that someone asks for the run to be killed. */
  killReason?: string;
  /** It was not needed: `cancelled` because of its `when`, or `succeeded` because its `if` was false. */
  skipped: boolean;
  /** The newest snapshot of its work; before it starts, the one that it inherits. */
  snapshotId?: string;
  /** The snapshot that it started from. */
  startSnapshotId?: string;
  /** Set when it ends, with those of the runs below it. */
  warnings?: Warning[];
  /** A snapshot that is newer still, taken in case its machine is lost. */
  checkpointId?: string;
  /** The executor host that holds its files, where files belong to one. */
  host?: string;
  objects?: ObjectNames;
  workspaceDeleted: boolean;
  logSeq: number;
  createdAt: number;
  updatedAt: number;
  startedAt?: number;
  endedAt?: number;
}

export function latestSnapshotId(run: Pick<RunRecord, 'checkpointId' | 'snapshotId'>): string | undefined {
  return run.checkpointId ?? run.snapshotId;
}

export function sameSource(a: Source | undefined, b: Source | undefined): boolean {
  return a?.url === b?.url && a?.sha === b?.sha;
}

/** What to call a run in a message: its step name, if it has one. */
export function labelOf(run: Pick<RunRecord, 'id' | 'spawnKey'>): string {
  return run.spawnKey ?? run.id;
}
