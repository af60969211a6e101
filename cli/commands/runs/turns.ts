import { agentName } from '../../../core/runs/fallback';
import type { Answer, Run } from '../../../mcp-gateway/tool-types';
import { Client, type ClientOptions } from '../../client';
import { readPrompt } from '../../input';
import { excerpt } from '../../output';
import { followRun } from './run';

export async function fork(
  runId: string,
  prompt: string,
  flags: ClientOptions & { at: number; budget?: number; detach?: boolean },
): Promise<void> {
  const args = { runId, at: flags.at, prompt: await readPrompt(prompt), budgetUsd: flags.budget };
  const client = new Client(flags);
  await followRun(client, await client.call('run.fork', args), flags.detach);
}

export function describeTurns({ id, model, turns = [] }: Answer<'run.get'>): string | undefined {
  // A script has only its start and its end.
  if (turns.length === 0 || model === 'none') return undefined;
  const width = String(turns.at(-1)?.turn).length;
  const lines = turns.map(({ turn, runId, summary, reason }) => {
    const words = turn === 0 ? ['the start'] : [excerpt(summary, 60), reason && `(${excerpt(reason, 60)})`];
    return `${String(turn).padStart(width)}  ${[...words, runId !== id && `in ${runId}`].filter(Boolean).join(' ')}`;
  });
  return [...lines, `metaprompt fork ${id} --at TURN "what to try instead"`].join('\n');
}

/** Who works on the run, if there is more to say than the tree's harness. */
export function describeAgents({ harness, model, effort, fallback, switches = [] }: Run): string | undefined {
  if (!effort && !fallback && switches.length === 0) return undefined;
  const others = fallback?.map((each) => agentName(each.harness, each.model)).join(', ');
  const now = [agentName(harness, model), effort && `effort ${effort}`, others && `can fall back on ${others}`];
  const left = switches.map(
    ({ from, attempt, reason }) => `left ${agentName(from.harness, from.model)} after attempt ${attempt}: ${reason}`,
  );
  return [now.filter(Boolean).join('; '), ...left].join('\n');
}
