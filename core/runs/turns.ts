// The turns of a conversation, which a fork can start from.
import type { Conversation } from '../protocol/runner';
import type { RunRecord } from './run';

/** Where an agent stopped, and with what files and conversation. */
export interface TurnEnd {
  runId: string;
  endedAt: number;
  /** The agent's last words. */
  summary?: string;
  /** Why that was not the end, or why the run failed. */
  reason?: string;
  /** Absent at the base. */
  snapshotId?: string;
  conversation?: Conversation;
}

/** Whether the run goes on from where `originRunId` stopped. A step of a retry starts anew, and a repair on other files. */
export function continuesOrigin({ originRunId, spawnKey, origin }: RunRecord): boolean {
  return !!originRunId && !spawnKey && ['call', 'fork', 'takeover'].includes(origin.kind);
}

/**
 * The turns that lead to the last of `chain`, in which each run continues the one before. A turn's
 * number is its index: turn 0 is the start, before the agent had done anything.
 */
export function turnsOf(chain: readonly { run: RunRecord; ends: readonly TurnEnd[] }[]): TurnEnd[] {
  let turns: TurnEnd[] = [];
  for (const { run, ends } of chain) {
    const { id: runId, origin, startedAt, startSnapshotId } = run;
    if (origin.kind === 'fork') turns = turns.slice(0, origin.turn + 1);
    if (turns.length === 0 && startedAt) turns.push({ runId, endedAt: startedAt, snapshotId: startSnapshotId });
    turns.push(...ends);
  }
  return turns;
}
