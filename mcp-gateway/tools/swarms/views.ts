import type { RunRecord } from '../../../core/runs/run';
import { isStopping } from '../../../core/swarms/decisions';
import { roleOfAgent, turnsBegunBy, whyPaused } from '../../../core/swarms/rules';
import type { Agent, Swarm } from '../../../core/swarms/swarm';
import { type AgentView, type SwarmView, swarmView } from '../../../core/swarms/view';
import { countQueued } from '../../../store/landing/landings';
import { findRuns } from '../../../store/runs/runs';
import { findAgents, findLastActivity, findUnfinished } from '../../../store/swarms/turns';
import type { Gateway } from '../../context';

function statusOfAgent(
  swarm: Swarm,
  { id, busy, reason, notBefore }: Agent,
  run: RunRecord | undefined,
): Pick<AgentView, 'status' | 'reason' | 'nextTurnAt'> {
  if (id > swarm.count) return { status: 'retired' };
  if (swarm.endedAt) return { status: 'stopped' };
  if (!busy || !run)
    return {
      status: 'waiting',
      reason: reason && `its last turn ${reason}`,
      nextTurnAt: swarm.status === 'running' ? notBefore : undefined,
    };
  if (run.status === 'queued' || run.status === 'suspended') return { status: run.status, reason: run.reason };
  return { status: run.status === 'succeeded' ? 'landing' : 'running' };
}

export async function viewSwarm({ database }: Gateway, swarm: Swarm): Promise<SwarmView> {
  const all = await findAgents(database, swarm.id);
  const shown = all.filter(({ id, turns }) => id <= swarm.count || turns > 0);
  const runIds = shown.flatMap(({ runId }) => runId ?? []);
  const [runs, activity, queued, unfinished] = await Promise.all([
    findRuns(database, runIds),
    findLastActivity(database, runIds),
    swarm.endedAt ? 0 : countQueued(database, swarm.url, swarm.branch),
    findUnfinished(database, swarm.id),
  ]);
  const rows = shown.map((agent): AgentView => {
    const run = runs.find(({ id }) => id === agent.runId);
    return {
      ...agent,
      reason: undefined,
      ...roleOfAgent(swarm.plan.roles, agent.id),
      ...statusOfAgent(swarm, agent, run),
      task: swarm.claims.filter((claim) => claim.agent === agent.id).sort((a, b) => b.claimedAt - a.claimedAt)[0]?.task,
      lastActivityAt: run && activity.get(run.id),
    };
  });
  const agents = rows.filter(({ id }) => id <= swarm.count);
  const held = agents.every(({ status }) => status === 'suspended') ? agents[0]?.reason : undefined;
  const pause = isStopping(swarm) ? undefined : (whyPaused(swarm) ?? swarm.trouble ?? held);
  return swarmView.parse({
    ...swarm,
    ...swarm.plan,
    ...(pause && { status: 'paused', reason: pause }),
    turns: turnsBegunBy(all),
    costUsd: all.reduce((sum, { costUsd }) => sum + costUsd, 0),
    image: swarm.plan.gate.image,
    fromFolder: swarm.plan.folder === swarm.url,
    queued,
    agents,
    retired: rows.slice(agents.length),
    canResume: !isStopping(swarm) && !!whyPaused(swarm),
    tasks: swarm.claims,
    unfinished,
  });
}
