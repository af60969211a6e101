import type { Limits } from '../../core/config/limits';
import { MAX } from '../../core/limits';
import type { LaunchSpec, Outcome } from '../../core/protocol/runner';
import { agentName, nextSwitch, switched } from '../../core/runs/fallback';
import type { RunRecord } from '../../core/runs/run';
import { truncate } from '../../core/text';
import type { Queryable, Transaction } from '../../store/database';
import { findAttempts } from '../../store/runs/attempts';
import { saveSwitch } from '../../store/runs/handovers';
import { readLogs } from '../../store/runs/logs';

const HANDOVER_LINES = 1000;
const LEAST_LINE_BYTES = 80;

/**
 * Moves a run to a fallback if this outcome calls for it, and returns the outcome to end the attempt with.
 * Both happen in one transaction, so no crash leaves a run between two agents. The run must be locked.
 */
export async function switchIfUnavailable(
  transaction: Transaction,
  run: RunRecord,
  attempt: number,
  outcome: Outcome,
  limits: Limits,
): Promise<Outcome> {
  if (!outcome.unavailable || !run.definition.fallback || run.killReason !== undefined) return outcome;
  const attempts = await findAttempts(transaction, run.id);
  const last = attempts.at(-1);
  if (last?.attempt !== attempt || last.endedAt || last.salvage) return outcome;
  const next = nextSwitch(run, [...attempts.slice(0, -1), { ...last, outcome, endedAt: Date.now() }], limits);
  if (!next) return outcome;
  const { change, waitMs } = next;
  await saveSwitch(transaction, switched(run, change));
  const reason = `${change.reason}; going on with ${agentName(change.to.harness, change.to.model?.id)}`;
  return { kind: 'switched', summary: outcome.summary, reason, retryAfterMs: waitMs };
}

/** What a fallback is told of the work so far, since it cannot resume another CLI's conversation. */
export async function handoverOf(db: Queryable, { id, switches }: RunRecord): Promise<LaunchSpec['handover']> {
  if (!switches) return undefined;
  const lines = (await readLogs(db, [id], undefined, HANDOVER_LINES))[id] ?? [];
  const kept: string[] = [];
  let room = MAX.shownOutputsBytes;
  for (const { stream, chunk } of lines.toReversed()) {
    if (stream !== 'stdout') continue;
    const shown = truncate(chunk, room);
    kept.unshift(shown);
    room -= Buffer.byteLength(shown);
    if (room < LEAST_LINE_BYTES) break;
  }
  return kept.join('').trim() || undefined;
}
