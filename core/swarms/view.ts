import { z } from 'zod';
import { ROLES } from './rules';

const words = z.string().optional();
const maybe = z.number().optional();

export const taskView = z.object({ task: z.string(), agent: maybe, claimedAt: z.number() }).meta({ title: 'Task' });

const agentView = z.object({
  id: z.number(),
  role: z.enum(ROLES),
  harness: z.string(),
  model: words,
  status: z.enum(['running', 'queued', 'suspended', 'landing', 'waiting', 'stopped', 'retired']),
  reason: words,
  runId: words,
  nextTurnAt: maybe,
  task: words,
  turns: z.number(),
  commits: z.number(),
  costUsd: z.number(),
  lastActivityAt: maybe,
});

export const swarmView = z
  .object({
    id: z.string(),
    name: z.string(),
    description: words,
    owner: z.string(),
    repo: z.string(),
    branch: z.string(),
    base: z.string(),
    starts: z
      .array(z.string())
      .optional()
      .describe('The commits that it, and earlier swarms on its branch, started from.'),
    folder: words,
    fromFolder: z.boolean().describe('Its repo is that folder itself.'),
    image: words,
    head: z.string(),
    status: z.enum(['running', 'paused', 'stopping', 'stopped']),
    reason: words,
    count: z.number(),
    budgetUsd: maybe,
    endAt: maybe,
    doneRunId: words.describe('The newest run of its done command.'),
    startedAt: z.number(),
    endedAt: maybe,
    turns: z.number(),
    commits: z.number(),
    changes: z.number(),
    tasksCompleted: z.number(),
    costUsd: z.number(),
    spentUsd: z.number().describe('What counts against its budget: the cost, and tokens with no price.'),
    queued: z.number(),
    agents: z.array(agentView),
    retired: z.array(agentView).describe('Those that a lower count has stopped. The totals include them.'),
    canResume: z.boolean().describe('It is paused by something that swarm.resume lifts.'),
    tasks: z.array(taskView),
    unfinished: z.array(z.object({ agent: z.number(), runId: z.string() })),
  })
  .meta({ title: 'Swarm' });

export type TaskView = z.infer<typeof taskView>;
export type SwarmView = z.infer<typeof swarmView>;
export type AgentView = z.infer<typeof agentView>;
