import type { Answer } from '../../../mcp-gateway/tool-types';
import { Client } from '../../client';
import { UsageError } from '../../errors';
import { note } from '../../output';
import { requireSwarm, type SwarmFlags } from '../../swarm/find';
import { printLog } from '../runs/logs';

type Turn = Answer<'swarm.turns'>[number];

interface Options {
  follow?: boolean;
  tail?: number;
}

/** The newest turns that together have `tail` lines, each with the line to start after. */
async function tailOf(client: Client, turns: readonly Turn[], tail: number): Promise<(Turn & { since: number })[]> {
  const shown: (Turn & { since: number })[] = [];
  let wanted = tail;
  for (const turn of turns.toReversed()) {
    const [progress] = await client.call('job.progress', { runIds: [turn.runId] });
    const lines = progress?.lastSeq ?? 0;
    shown.unshift({ ...turn, since: Math.max(0, lines - wanted) });
    wanted -= lines;
    if (wanted <= 0) break;
  }
  return shown;
}

/** Prints an agent's logs, and with `follow` goes on until the swarm stops. Returns the id of the last turn's run. */
export async function printTurns(
  client: Client,
  swarmId: string,
  agent: number,
  { follow = false, tail }: Options,
): Promise<string | undefined> {
  const list = (after?: number): Promise<Turn[]> => client.call('swarm.turns', { swarmId, agent, after });
  const kept = await list();
  let turns: (Turn & { since?: number })[] = tail === undefined ? kept : await tailOf(client, kept, tail);
  let last: Turn | undefined;
  do {
    for (const turn of turns) {
      note(`agent-${agent}, turn ${turn.turn}, ${turn.runId}`);
      await printLog(client, turn.runId, { since: turn.since ?? 0, follow });
      last = turn;
    }
    turns = follow ? await list(last?.turn ?? 0) : [];
  } while (turns.length);
  return last?.runId;
}

export async function logs(given: string, flags: SwarmFlags & Options): Promise<void> {
  const agent = Number(/^(?:agent-)?([1-9]\d{0,3})$/.exec(given)?.[1]);
  if (!agent) throw new UsageError(`"${given}" is no agent; give its number, such as 1 or agent-1`);
  const client = new Client(flags);
  if (!(await printTurns(client, (await requireSwarm(client, flags)).id, agent, flags)))
    note(`agent-${agent} has had no turn yet.`);
}
