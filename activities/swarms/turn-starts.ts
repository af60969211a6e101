import { requireWriter } from '../../core/access/repo-access';
import type { RunOrigin } from '../../core/runs/origin';
import { isStopping, turnsAllowed } from '../../core/swarms/decisions';
import { PULL_REBASES, turnPrompt, variablesOf } from '../../core/swarms/prompt';
import { committerOf, roleOfAgent, turnsBegunBy } from '../../core/swarms/rules';
import type { Agent, Swarm } from '../../core/swarms/swarm';
import { taskOfPath } from '../../core/swarms/task-claims';
import { currentRights } from '../../services/access/rights';
import type { ServiceContext } from '../../services/context';
import { readableRepo } from '../../services/repos/repos';
import { type LaunchArguments, planLaunch } from '../../services/runs/launch';
import { storeRuns } from '../../services/runs/store';
import { harnessArguments, isAgent } from '../../services/swarms/start';
import type { Transaction } from '../../store/database';
import { findRun } from '../../store/runs/runs';
import { getSwarm, getSwarmPrompt, lockSwarm, setDoneRun } from '../../store/swarms/swarms';
import { addCheck, beginTurn, findAgents, setHandover, shareHandover } from '../../store/swarms/turns';
import { changedPaths } from '../../vcs/swarm-branch';
import { isLanding, loadOpenTurns } from './state';

/** Starts a root run on the swarm's head, with its owner's present rights, if `mayStart` agrees. */
async function launchOnHead(
  context: ServiceContext,
  swarm: Swarm,
  origin: RunOrigin,
  args: LaunchArguments,
  mayStart: (transaction: Transaction, current: Swarm, runId: string) => Promise<boolean>,
): Promise<void> {
  const caller = await currentRights(context, swarm.owner, swarm.via);
  requireWriter(caller, await readableRepo(context, caller, swarm.repo, []));
  const { setup, protect, image, packages } = swarm.plan.gate;
  const { network, allow, webhooks, starts } = swarm.plan;
  const plan = await planLaunch(
    { ...context, caller, signal: context.draining },
    'run',
    { ...args, repo: swarm.repo, ref: swarm.base, sha: swarm.head, setup, network, protect, allow },
    {
      origin,
      environment: { image, packages },
      setupBase: starts?.at(-1),
      delivery: { quiet: true, notify: webhooks },
    },
  );
  await context.database.transaction(async (transaction) => {
    if (await mayStart(transaction, await lockSwarm(transaction, swarm.id), plan.runs[0].id))
      await storeRuns(transaction, plan, context.config.limits);
  });
}

function notesFor({ claims }: Swarm, { id, handover }: Agent, isLanding: boolean): string[] {
  const held = claims.flatMap(({ agent, task }) => (agent === id ? task : [])).join(', ');
  return [
    isLanding && `A change of your last turn is still in the merge queue. Leave it${held && `, and ${held},`} alone.`,
    held && !isLanding && `You still hold the claim on ${held}. Finish that first, or release it.`,
    handover &&
      `An earlier turn of yours left work that is not on the branch, as it ${handover.why}\nIf that task is still open, claim it and go on from that work, which this puts in FETCH_HEAD: git fetch "$METAPROMPT_URL/git/runs/${handover.runId}" refs/runs/${handover.runId}`,
  ].filter((note) => typeof note === 'string' && note !== '') as string[];
}

export async function startTurn(
  context: ServiceContext,
  swarmId: string,
  agentId: number,
  number: number,
): Promise<void> {
  const { database } = context;
  const swarm = await getSwarm(database, swarmId);
  const agent = (await findAgents(database, swarmId))[agentId - 1] as Agent;
  const { name: project, plan } = swarm;
  const role = roleOfAgent(plan.roles, agent.id);
  const turn = { swarmId, agent: agentId, number };
  const handover = agent.handover && (await findRun(database, agent.handover.runId)) && agent.handover;
  const notes = notesFor(swarm, { ...agent, handover }, isLanding(await loadOpenTurns(database, swarmId), agentId));
  const briefing = { project, description: plan.description, agent: agent.id, role, checks: plan.gate.checks, notes };
  const args = {
    ...harnessArguments(context, role),
    prompt: turnPrompt(await getSwarmPrompt(database, swarm.id), briefing, isAgent(context.config, role.harness)),
    env: {
      ...{ ...variablesOf(agent.id, role), ...committerOf(turn), ...PULL_REBASES },
      ...(plan.author?.name && { GIT_AUTHOR_NAME: plan.author.name }),
      ...(plan.author?.email && { GIT_AUTHOR_EMAIL: plan.author.email }),
    },
  };
  const origin = { kind: 'swarm-turn', swarmId, agent: agentId } as const;
  await launchOnHead(context, swarm, origin, args, async (transaction, current, runId) => {
    const turnsBegun = turnsBegunBy(await findAgents(transaction, swarmId));
    const isWanted = agentId <= current.count && turnsAllowed({ ...current, maxTurns: plan.maxTurns, turnsBegun }) > 0;
    if (!isWanted || !(await beginTurn(transaction, turn, runId))) return false;
    if (handover) {
      await setHandover(transaction, turn, { toldIn: turn.number, ...handover });
      await shareHandover(transaction, handover, runId);
    }
    return true;
  });
}

/** Whether the branch has gained only claims since a run of the done command. Those finish nothing, unless the last has gone. */
async function hasOnlyClaimsSince({ database, vcs }: ServiceContext, swarm: Swarm, runId: string): Promise<boolean> {
  const sha = (await findRun(database, runId))?.source?.sha;
  if (!sha || swarm.claims.length === 0) return false;
  // After a forced push, this mirror may never have had that commit.
  const paths = await changedPaths(vcs.mirror(swarm.url).gitDir, sha, swarm.head).catch(() => undefined);
  return !!paths?.every(taskOfPath);
}

/** Runs the done command on the head, unless another run of it has followed `lastRunId`. */
export async function startDoneCheck(
  context: ServiceContext,
  swarmId: string,
  lastRunId: string | undefined,
  cause: 'branch moved' | 'no verdict',
): Promise<void> {
  const swarm = await getSwarm(context.database, swarmId);
  if (lastRunId && cause === 'branch moved' && (await hasOnlyClaimsSince(context, swarm, lastRunId))) return;
  const { done, gate } = swarm.plan;
  const prompt = "# The swarm's done command is this run's check.";
  const args = { harness: 'shell', prompt, check: done, checkSeconds: gate.checkSeconds };
  return launchOnHead(
    context,
    swarm,
    { kind: 'swarm-done-check', swarmId: swarm.id },
    args,
    async (transaction, current, runId) => {
      if (isStopping(current) || current.doneRunId !== lastRunId) return false;
      const [first] = await findAgents(transaction, swarm.id);
      if (lastRunId && first)
        await addCheck(transaction, { swarmId: swarm.id, agent: 1, number: first.turns }, lastRunId);
      await setDoneRun(transaction, swarm.id, runId);
      return true;
    },
  );
}
