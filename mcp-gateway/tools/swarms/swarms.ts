import { z } from 'zod';
import type { Effect } from '../../../core/protocol/effect';
import { budgetUsd } from '../../../core/runs/launch';
import { id, refusalAt, strict } from '../../../core/schema';
import { agentCount, swarmArguments } from '../../../core/swarms/swarm';
import { type SwarmView, swarmView } from '../../../core/swarms/view';
import { waitFor } from '../../../services/runs/waiting';
import { resumeSwarm, scaleSwarm } from '../../../services/swarms/changes';
import { swarmFor } from '../../../services/swarms/guards';
import { startSwarm } from '../../../services/swarms/start';
import { findRuns } from '../../../store/runs/runs';
import { getSwarm, listSwarms, requestStop, swarmTopic } from '../../../store/swarms/swarms';
import { findAgents, listTurns } from '../../../store/swarms/turns';
import { defineTool, type ToolCall, timeoutSeconds } from '../../mcp/tool';
import { effect } from '../runs/views';
import { viewSwarm } from './views';

/** Shorter than the time for which MCP clients wait for an answer. */
const STOP_WAIT_SECONDS = 20;

const changedSwarm = swarmView.and(z.object(effect));

async function view(call: ToolCall, swarmId: string, noEffect?: string): Promise<SwarmView & Effect> {
  return { ...(await viewSwarm(call, await getSwarm(call.database, swarmId))), noEffect };
}

export const swarmTools = [
  defineTool({
    name: 'swarm.start',
    description:
      'Keep some agents looping on one branch, each turn a new run on its newest commit. Their pushes go through the merge queue.',
    access: 'person',
    input: swarmArguments,
    output: swarmView,
    handle: async (args, call) => view(call, await startSwarm(call, args)),
  }),
  defineTool({
    name: 'swarm.list',
    description: "Your swarms, newest first. An admin sees everyone's.",
    access: 'person',
    readOnly: true,
    input: strict({
      all: z.boolean().default(false).describe('Also those that have stopped.'),
      mine: z.boolean().optional().describe('For an admin: only your own.'),
      name: swarmArguments.shape.name.optional().describe('Only your own, of this project.'),
      folder: swarmArguments.shape.folder.describe('Only your own that were started there.'),
      limit: z.int().min(1).max(1000).default(100),
    }),
    output: z.array(swarmView),
    async handle(filter, call) {
      const { admin, user } = call.caller;
      const owner = admin && !filter.mine && !filter.name && !filter.folder ? undefined : user;
      const views: SwarmView[] = [];
      for (const swarm of await listSwarms(call.database, { ...filter, owner }))
        views.push(await viewSwarm(call, swarm));
      return views;
    },
  }),
  defineTool({
    name: 'swarm.get',
    description: "How a swarm stands, with each agent's task, turns, commits and cost.",
    access: 'anyone',
    readOnly: true,
    input: strict({ swarmId: id.optional().describe("Default: the calling run's own.") }),
    output: swarmView,
    handle: async ({ swarmId }, call) => viewSwarm(call, (await swarmFor(call, swarmId)).swarm),
  }),
  defineTool({
    name: 'swarm.turns',
    description: 'The turns of one agent that are still kept, oldest first. run.logs has their output.',
    access: 'person',
    readOnly: true,
    input: strict({
      swarmId: id,
      agent: agentCount.describe('Its number.'),
      after: z.int().min(0).max(2e9).optional().describe('Wait for a later turn than this, until the swarm stops.'),
      timeoutSeconds,
    }),
    output: z.array(
      z.object({ turn: z.number(), runId: z.string(), status: z.string(), reason: z.string().optional() }),
    ),
    async handle({ swarmId, agent, after, timeoutSeconds }, call) {
      const { database } = call;
      await swarmFor(call, swarmId);
      const { length } = await findAgents(database, swarmId);
      if (agent > length) throw refusalAt(['agent'], `the swarm has had agents 1 to ${length}`, 404);
      const { turns } = await waitFor(call, {
        topics: [swarmTopic(swarmId)],
        timeoutSeconds,
        read: async () => ({
          swarm: await getSwarm(database, swarmId),
          turns: await listTurns(database, swarmId, agent, after),
        }),
        done: ({ swarm, turns }) => after === undefined || turns.length > 0 || !!swarm.endedAt,
      });
      const numbers = new Map(turns.map(({ runId, number }) => [runId, number]));
      const runs = await findRuns(database, [...numbers.keys()]);
      return runs.map(({ id, status, reason }) => ({ turn: numbers.get(id) as number, runId: id, status, reason }));
    },
  }),
  defineTool({
    name: 'swarm.scale',
    description: 'Change the number of agents. Those with the highest numbers stop, and their work is kept.',
    access: 'person',
    input: strict({ swarmId: id, count: agentCount }),
    output: changedSwarm,
    handle: async ({ swarmId, count }, call) => view(call, swarmId, await scaleSwarm(call, swarmId, count)),
  }),
  defineTool({
    name: 'swarm.resume',
    description: 'Let a swarm that has paused go on, or change its budget.',
    access: 'person',
    input: strict({ swarmId: id, budgetUsd: budgetUsd.optional().describe('In all, with what it has spent.') }),
    output: changedSwarm,
    handle: async ({ swarmId, budgetUsd }, call) => view(call, swarmId, await resumeSwarm(call, swarmId, budgetUsd)),
  }),
  defineTool({
    name: 'swarm.stop',
    description:
      'Stop every agent, keep what they have not landed, and free their claims. While the status is "stopping", call again.',
    access: 'person',
    input: strict({ swarmId: id }),
    output: changedSwarm,
    async handle({ swarmId }, call) {
      const { database, caller } = call;
      const { endedAt: stoppedAt } = (await swarmFor(call, swarmId)).swarm;
      await database.transaction((transaction) => requestStop(transaction, swarmId, `${caller.user} stopped it`));
      const swarm = await waitFor(call, {
        topics: [swarmTopic(swarmId)],
        timeoutSeconds: STOP_WAIT_SECONDS,
        read: () => getSwarm(database, swarmId),
        done: ({ endedAt }) => !!endedAt,
      });
      return view(call, swarmId, stoppedAt ? `the swarm had stopped already: ${swarm.reason}` : undefined);
    },
  }),
];
