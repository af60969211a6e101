import { z } from 'zod';
import { MAX } from '../limits';
import type { ClosedNetwork } from '../network/network';
import { branchName } from '../repos/branches';
import type { RunRecord } from '../runs/run';
import { strict, text } from '../schema';
import type { TurnId } from '../swarms/swarm';
import { type Confinement, distinctGates, type Gate } from '../verdicts/gates';
import type { Rule } from '../verdicts/rules';

export const landFields = {
  branch: branchName.optional().describe('The branch to land on. Default: the one that the run started from.'),
  newBranch: z.boolean().optional().describe('With false, a branch that does not exist is refused instead of made.'),
  check: text(MAX.commandBytes)
    .regex(/\S/, 'cannot be blank')
    .optional()
    .describe(
      'A shell command that the rebased change must pass, besides the checks of the run and the repo. A person can give "true" to skip those of the run.',
    ),
  repairs: z
    .int()
    .min(0)
    .max(10)
    .optional()
    .describe('How many times a conflict or a failed check goes back to the agent. Default 2.'),
  checkSeconds: z
    .int()
    .min(1)
    .max(86_400)
    .optional()
    .describe("The time that each check has. Default: its step's, or 3600."),
  message: text(MAX.commitMessageBytes)
    .regex(/\S/, 'cannot be blank')
    .optional()
    .describe("Of the commit. Default: the run's own commit messages and summary."),
};

const landRequest = strict(landFields);
export type LandRequest = z.infer<typeof landRequest> & { remote?: RemoteBranch };

export const remoteBranch = strict({
  name: text(MAX.idBytes).min(1),
  url: text(MAX.urlBytes).min(1).describe('It only tells remotes apart. The plane never connects to it.'),
  head: z
    .string()
    .regex(/^[0-9a-f]{40}([0-9a-f]{24})?$/, 'must be a whole commit id in hex')
    .describe('Where the branch stands, or the commit that a new one starts from. The checkout must have it.'),
});
export type RemoteBranch = z.infer<typeof remoteBranch>;

export const landArgument = z
  .preprocess(
    (value) => (value === true ? {} : typeof value === 'string' ? { branch: value } : value),
    landRequest.or(z.literal(false)),
  )
  .optional()
  .describe('Send the result to the merge queue on success: true, a branch, or the arguments of repo.land.');

/** A request that has passed every check, with its defaults filled in. */
export interface LandPlan {
  branch: string;
  /** The repo's check and the request's, or a swarm's. */
  gates?: Gate[];
  /** What 0.1.1 and earlier stored in place of `gates`. */
  gate?: Gate;
  /** The gates that the run was held to. The queue fills them in, as they are known only once the run has ended. */
  runGates?: Gate[];
  /** A person has waived the run's checks. */
  untested?: boolean;
  /** `protect` and `checkSeconds` apply to every gate. */
  protect?: string[];
  checkSeconds?: number;
  allow?: Rule[];
  /** The network of its checks and repairs: the repo's, which the queue narrows to that of the run's result. */
  network?: ClosedNetwork;
  topOfBatchOnly?: boolean;
  repairs: number;
  message?: string;
  /** Set for a swarm's change, which has a check of its own. */
  turn?: TurnId;
  /** Set if the branch is on a remote of the checkout, which only the person's own command reaches. */
  remote?: RemoteBranch;
}

/** The `check` with which a person lands a change without the checks of its run. */
export const NO_CHECK = 'true';

export function isUntested({ untested, gate }: LandPlan): boolean {
  return untested ?? !!gate?.checks.includes(NO_CHECK);
}

type GatePlan = Pick<LandPlan, 'gates' | 'gate' | 'runGates' | 'protect' | 'checkSeconds'>;

/** All that a change must pass. */
export function gatesOf({
  gate,
  gates = gate ? [gate] : [],
  runGates = [],
  protect = [],
  checkSeconds,
}: GatePlan): Gate[] {
  return distinctGates(
    [...gates, ...runGates]
      .filter(({ checks }) => checks.length)
      .map((each) => ({
        ...each,
        checkSeconds: checkSeconds ?? each.checkSeconds,
        protect: [...new Set([...protect, ...(each.protect ?? [])])],
      })),
  );
}

export function checksOf(plan: GatePlan): string[] {
  return [...new Set(gatesOf(plan).flatMap(({ checks }) => checks))];
}

/** The fields of a second request that the landing which is there already would not honour. */
export function unmetFields({ plan, endedAt }: Landing, request: LandRequest, wanted: LandPlan): string[] {
  const differs = (field: 'repairs' | 'message' | 'checkSeconds', value: unknown = plan[field]): boolean =>
    request[field] !== undefined && request[field] !== value;
  const lacksCheck =
    request.check === undefined ? !endedAt && isUntested(plan) : !checksOf(plan).includes(request.check);
  const unmet = {
    check: lacksCheck || (!endedAt && isUntested(wanted) && !isUntested(plan)),
    checkSeconds: differs('checkSeconds', plan.checkSeconds ?? plan.gate?.checkSeconds),
    repairs: differs('repairs'),
    message: differs('message'),
  };
  return Object.entries(unmet).flatMap(([field, isUnmet]) => (isUnmet ? field : []));
}

/** The queue goes on past a change that is `held` for a person's approval, or `ready` for their command to push it. */
const OPEN_STATES = ['queued', 'testing', 'pushing', 'repairing', 'held', 'ready'] as const;
export const LANDING_STATES = [...OPEN_STATES, 'landed', 'failed', 'cancelled'] as const;
export type LandingState = (typeof LANDING_STATES)[number];

/** One change in a merge queue. */
export interface Landing {
  id: string;
  /** The id of the queue's workflow. */
  queueId: string;
  repo: string;
  url: string;
  branch: string;
  owner: string;
  runId: string;
  /** The run whose result is to land: `runId`, or its newest repair. */
  workRunId: string;
  /** What a `git push` of that run gave. It lands in place of the run's result. */
  pushed?: { head: string; snapshotId: string; subject?: string };
  plan: LandPlan;
  state: LandingState;
  /** The change was in a batch that failed, and has not been cleared or blamed yet. */
  suspect: boolean;
  /** A person has approved its edits to its own checks. A repair undoes that. */
  approved: boolean;
  /** Those edits in words, as its newest test found them, and the run that tests it with them undone. */
  ownEdits?: { words: string; checkRunId?: string };
  repairs: number;
  /** How often it was queued again, after a check that gave no verdict. */
  rechecks: number;
  reason?: string;
  /** The newest run that tested it. The changes of one candidate share that run. */
  checkRunId?: string;
  /** Its commit, as tested and then as landed. */
  sha?: string;
  /** The commit of its work run that `sha` was made from. */
  workSha?: string;
  createdAt: number;
  endedAt?: number;
}

/** Its branch as a person would name it. */
export function targetOf({ branch, plan }: Pick<Landing, 'branch' | 'plan'>): string {
  return plan.remote ? `${plan.remote.name}/${branch}` : branch;
}

/** Whether its plan still lacks what only a run that has ended can tell. */
export function needsCompleting({ state, plan }: Landing): boolean {
  return state === 'queued' && !plan.turn && !plan.runGates;
}

/** Whether a change that was read earlier is still among `open`, and in the same place. */
export function isUnmoved(change: Landing, open: readonly Landing[]): boolean {
  const now = open.find(({ id }) => id === change.id);
  return now?.state === change.state && now.workRunId === change.workRunId && now.checkRunId === change.checkRunId;
}

/** What a check or a repair of a change keeps of the run that made it. Agents may have made all of another branch. */
export function confinementOf({ source, definition, inherited }: RunRecord, { plan, branch }: Landing): Confinement {
  return {
    network: plan.network ?? definition.network,
    setupBase: inherited.setupBase ?? (branch === source?.branch ? undefined : source?.sha),
    trigger: inherited.trigger,
  };
}
