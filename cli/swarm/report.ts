import { agentCost, dollars, swarmCost } from '../../core/budgets/cost';
import { duration } from '../../core/duration';
import type { SwarmView } from '../../core/swarms/view';
import { counted } from '../../core/text';
import { excerpt, table } from '../output';

const timeOf = (at: number | undefined): string | null => (at === undefined ? null : new Date(at).toISOString());
const uptimeOf = ({ startedAt, endedAt = Date.now() }: SwarmView): number => endedAt - startedAt;

/** The status under the keys that MetaMorph printed, with Metaprompt's own beside them. */
export function statusJson(swarm: SwarmView): object {
  return {
    status: swarm.status,
    started_at: timeOf(swarm.startedAt),
    project_name: swarm.name,
    agents: swarm.agents.map((agent) => ({
      id: agent.id,
      role: agent.role,
      container_id: agent.runId ?? '',
      status: agent.status === 'stopped' ? 'exited' : agent.status,
      sessions_completed: agent.turns - (agent.status === 'stopped' || agent.status === 'waiting' ? 0 : 1),
      last_activity: timeOf(agent.lastActivityAt),
      current_task: agent.task ?? null,
      harness: agent.harness,
      model: agent.model,
      turns: agent.turns,
      commits: agent.commits,
      cost_usd: agent.costUsd,
      reason: agent.reason,
    })),
    retired_agents: swarm.retired.map(({ id, role, turns, commits, costUsd }) => ({
      id,
      role,
      turns,
      commits,
      cost_usd: costUsd,
    })),
    stats: {
      total_commits: swarm.commits,
      total_sessions: swarm.turns,
      tasks_completed: swarm.tasksCompleted,
      uptime_seconds: Math.round(uptimeOf(swarm) / 1000),
      changes: swarm.changes,
      cost_usd: swarm.costUsd,
      spent_usd: swarm.spentUsd,
      queued: swarm.queued,
    },
    id: swarm.id,
    branch: swarm.branch,
    reason: swarm.reason,
    done_run_id: swarm.doneRunId,
    budget_usd: swarm.budgetUsd,
    until: timeOf(swarm.endAt) ?? undefined,
  };
}

export function totalsOf(swarm: SwarmView): string {
  const { turns, commits, changes, tasksCompleted, budgetUsd } = swarm;
  return [
    duration(uptimeOf(swarm)),
    counted(turns, 'turn'),
    `${counted(commits, 'commit')} (${changes} with code)`,
    `${counted(tasksCompleted, 'task')} completed`,
    `${swarmCost(swarm)}${budgetUsd ? ` of ${dollars(budgetUsd)}` : ''}`,
  ].join(', ');
}

export function statusText(swarm: SwarmView): string {
  const { id, name, branch, status, reason, queued } = swarm;
  const rows = [...swarm.agents, ...swarm.retired].map(({ lastActivityAt, nextTurnAt = 0, ...agent }) => [
    `agent-${agent.id}`,
    agent.role,
    nextTurnAt > Date.now() ? `waiting ${duration(nextTurnAt - Date.now())}` : agent.status,
    excerpt(agent.task, 40) || '-',
    String(agent.turns),
    String(agent.commits),
    agentCost(agent),
    lastActivityAt ? `${duration(Date.now() - lastActivityAt)} ago` : '-',
    excerpt(agent.reason, 80),
  ]);
  return [
    `${name} (${id}) on ${branch}: ${status}${reason ? `: ${excerpt(reason, 600)}` : ''}`,
    `${totalsOf(swarm)}${queued ? `, ${queued} in the merge queue` : ''}`,
    '',
    table([['AGENT', 'ROLE', 'STATUS', 'TASK', 'TURNS', 'COMMITS', 'COST', 'ACTIVE', ''], ...rows]),
  ].join('\n');
}
