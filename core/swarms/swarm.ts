import { z } from 'zod';
import { MAX } from '../limits';
import { webhookUrl } from '../notifications/notifications';
import { branchName } from '../repos/branches';
import { allow, budgetUsd, command, commitId, idempotencyKey, image, network, packages, protect } from '../runs/launch';
import { id, strict, text } from '../schema';
import type { Gate } from '../verdicts/gates';
import { type AgentRole, type Pace, ROLES } from './rules';
import type { Claim } from './task-claims';

export const role = z.enum(ROLES, { error: `must be one of ${ROLES.join(', ')}` });
export const agentCount = z.int().min(1, 'must be 1 or more').max(1000);
export const gitName = text(200).regex(/^(?=.*[\p{L}\p{N}])[^<>\n]*$/u, 'is not a name that git takes');

/** What `[swarm]` of metamorph.toml and `swarm.start` can tune. */
export const tuning = {
  checkSeconds: z.int().min(1).max(86_400).default(3600).describe('The time that the checks, or done, have.'),
  backoffSeconds: z
    .number()
    .min(0)
    .max(300)
    .default(5)
    .describe('The first wait after a turn that changed nothing. It doubles up to 300.'),
  pauseAfter: z
    .int()
    .min(1)
    .max(1e6)
    .default(8)
    .describe('Pause when every agent has had this many turns since code last landed.'),
  keepTurns: z.int().min(1).max(1e6).default(20).describe('How many turns of each agent are kept, with their logs.'),
  maxTurns: z.int().min(1).max(1e9).optional().describe('Stop after this many turns in all.'),
};

export const swarmArguments = strict({
  name: text(200).regex(/\S/, 'cannot be blank').describe('Of the project.'),
  description: text(16 << 10).optional(),
  repo: id.describe('A name from repo.list.'),
  ref: branchName.optional().describe("The branch to start from. Default: the repo's own ref."),
  sha: commitId.optional(),
  branch: branchName.optional().describe('The branch that it works on. Default: swarm/NAME.'),
  folder: text(4096).optional().describe('The checkout that it was started in, by which the CLI finds it again.'),
  count: agentCount.describe('How many agents.'),
  roles: z
    .array(strict({ role, harness: id, model: id.optional() }))
    .min(1)
    .max(1000)
    .describe('Dealt to the agents in turn.'),
  prompt: text(MAX.swarmFileBytes).describe('Follows the built-in prompt. For the shell harness, the whole script.'),
  progress: text(MAX.swarmFileBytes).optional().describe('A PROGRESS.md that is not committed.'),
  checks: z.array(command).max(10).default([]).describe('Shell commands that every change must pass, in order.'),
  done: command.optional().describe('A shell command that ends the swarm when it passes.'),
  setup: command.optional().describe("A shell command that runs first in every turn and check. Default: the repo's."),
  network,
  protect,
  allow,
  image: image.optional().describe("A container image for turns and checks. Default: the repo's."),
  packages: packages.optional().describe('Debian packages that turns and checks need.'),
  author: strict({ name: gitName.optional(), email: gitName.optional() }).optional(),
  webhookUrl: webhookUrl.optional().describe('Where its notifications go.'),
  budgetUsd: budgetUsd.optional().describe('Pause when its agents have spent this much.'),
  endAt: z.int().min(0).max(1e14).optional().describe('Stop at this time, in epoch milliseconds.'),
  ...tuning,
  idempotencyKey,
});

export type SwarmRequest = z.input<typeof swarmArguments>;
export type SwarmArguments = z.output<typeof swarmArguments>;

/** What was asked of a swarm at its start. A plan never changes. */
export interface SwarmPlan
  extends Pick<SwarmArguments, 'description' | 'folder' | 'network' | 'allow' | 'done' | 'author'>,
    Pick<SwarmArguments, Exclude<keyof typeof tuning, 'checkSeconds'>> {
  roles: AgentRole[];
  gate: Gate;
  /** Names, since a webhook's URL is a secret. */
  webhooks: string[];
  /** The commits that this swarm, and earlier ones on its branch, started from. Oldest first. */
  starts?: string[];
}

export interface Swarm {
  id: string;
  name: string;
  owner: string;
  via: string;
  repo: string;
  url: string;
  branch: string;
  /** The branch that the swarm started from. Its agents see `branch` under this name. */
  base: string;
  plan: SwarmPlan;
  count: number;
  status: 'running' | 'paused' | 'stopping' | 'stopped';
  reason?: string;
  /** When a pause ends by itself. */
  resumeAt?: number;
  /** Why the swarm's last round failed, such as a remote that is down. The workflow keeps trying. */
  trouble?: string;
  budgetUsd?: number;
  spentUsd: number;
  endAt?: number;
  /** The commit up to which `claims` and the counts are true. */
  head: string;
  claims: Claim[];
  commits: number;
  changes: number;
  tasksCompleted: number;
  doneRunId?: string;
  startedAt: number;
  endedAt?: number;
}

/** What a turn leaves for the agent's next one. */
export interface Handover {
  runId: string;
  /** Why that run's work is not on the branch. */
  why: string;
  /** The first turn whose prompt told of this work. */
  toldIn?: number;
}

export interface Agent {
  id: number;
  /** How many turns the agent has begun, which is also the number of the newest. */
  turns: number;
  runId?: string;
  /** The agent's newest turn is running, or has ended and is yet to be counted. */
  busy: boolean;
  commits: number;
  costUsd: number;
  pace?: Pace;
  /** When the agent's back-off ends. */
  notBefore?: number;
  /** How many turns the agent has had since any agent's code last landed. */
  stalled: number;
  /** The number of the agent's newest turn whose code landed. */
  changedTurn: number;
  crashedTurn: number;
  /** How the agent's last counted turn ended, unless it succeeded and landed code. */
  reason?: string;
  handover?: Handover;
}

export interface TurnId {
  swarmId: string;
  agent: number;
  number: number;
}

/** One run of one agent. */
export interface Turn extends TurnId {
  runId: string;
  /** The last line of the run's log that was searched for failures. */
  scanned: number;
}
