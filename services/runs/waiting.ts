import { Refusal } from '../../core/errors';
import type { RunRecord } from '../../core/runs/run';
import { countUnfinished } from '../../store/runs/runs';
import { holdsUpDescendant, waiveSlot } from '../../store/runs/slots';
import { topics } from '../../store/wakeups';
import type { Call } from '../context';

/** Shorter than the time after which MCP clients give up on a call. */
const KILL_WAIT_MS = 20_000;

export interface Wait<Value> {
  topics: readonly string[];
  timeoutSeconds?: number;
  read(): Promise<Value>;
  done(value: Value): boolean;
}

export async function giveUpSlot({ caller: { run }, database, config }: Call): Promise<void> {
  if (run) await database.transactionFor(run.owner, (transaction) => waiveSlot(transaction, run, config.limits));
}

/** Holds a call until `done` or its time-out. A run that has to wait gives up its concurrency slot. */
export function waitFor<Value>(call: Call, wait: Wait<Value>): Promise<Value> {
  const limits = [call.maxWaitMs, wait.timeoutSeconds === undefined ? undefined : wait.timeoutSeconds * 1000].filter(
    (ms) => ms !== undefined,
  );
  let waived = false;
  const read = async (): Promise<Value> => {
    const value = await wait.read();
    if (!waived && !wait.done(value)) await giveUpSlot(call);
    waived = true;
    return value;
  };
  return call.wakeups.until(wait.topics, read, wait.done, {
    timeoutMs: limits.length ? Math.min(...limits) : undefined,
    signal: call.signal,
  });
}

/** Returns whether all of the runs have ended. */
export async function waitForEnd(call: Call, runs: readonly RunRecord[], timeoutSeconds?: number): Promise<boolean> {
  const ids = runs.filter(({ endedAt }) => !endedAt).map(({ id }) => id);
  if (ids.length === 0) return true;
  refuseWaitOnSelf(call, runs);
  const read = async (): Promise<boolean> => (await countUnfinished(call.database, ids)) === 0;
  return waitFor(call, { topics: ids.map(topics.run), timeoutSeconds, read, done: (allEnded) => allEnded });
}

export function refuseWaitOnSelf({ caller }: Call, runs: readonly RunRecord[]): void {
  if (runs.some(({ id }) => id === caller.run?.id)) throw new Refusal(400, 'a run cannot wait for itself');
}

/** Waits for runs that have been killed. A run that needs longer to upload its work still stops. */
export async function waitUntilStopped(
  { database, wakeups, signal }: Omit<Call, 'caller'>,
  ids: readonly string[],
  { timeoutMs }: { timeoutMs?: number } = { timeoutMs: KILL_WAIT_MS },
): Promise<void> {
  const allEnded = async (): Promise<boolean> => (await countUnfinished(database, ids)) === 0;
  await wakeups.until(ids.map(topics.run), allEnded, Boolean, { timeoutMs, signal });
}

/** A run that polls while its descendant stays queued is in effect waiting, so it gives up its slot too. */
export async function giveUpSlotIfPolling(call: Call): Promise<void> {
  const { run } = call.caller;
  if (run && (await holdsUpDescendant(call.database, run, call.config.limits.progressHeartbeatSeconds)))
    await giveUpSlot(call);
}
