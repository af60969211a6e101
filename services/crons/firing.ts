import { type Cron, isCovered, type Tick } from '../../core/crons/cron';
import { parseCrontab } from '../../core/crons/crontab';
import { slotOf } from '../../core/crons/fire-times';
import { TimeZone } from '../../core/crons/time-zone';
import { isTransient, Refusal } from '../../core/errors';
import { storable } from '../../core/text';
import { openAuditEntry } from '../../store/access/audit';
import { findCron, findFiring, findUnfinishedRoots, insertFiring, lockCron } from '../../store/crons/crons';
import type { Transaction } from '../../store/database';
import { requestKill } from '../../store/runs/changes';
import { currentRights } from '../access/rights';
import type { Call, ServiceContext } from '../context';
import { planLaunch } from '../runs/launch';
import { storeRuns } from '../runs/store';
import { waitUntilStopped } from '../runs/waiting';

/** A laptop gets a missed tick as it wakes, before its network is up, so a fetch is retried for this long. */
const UPSTREAM_PATIENCE_MS = 10 * 60_000;

type Claim = Tick & { slot: string };

class Overlap extends Refusal {
  constructor(name: string, runId: string | undefined) {
    super(409, `run ${runId} of cron "${name}" has not ended, and its concurrencyPolicy is Forbid`);
  }
}

export function shapeOf(launch: Cron['launch']): 'pipeline' | 'run' {
  return launch.agents || launch.uses ? 'pipeline' : 'run';
}

/** Locks the cron, and says whether this firing is still due. A manual firing has no claim, and is always due. */
async function lockIfDue(transaction: Transaction, cronId: string, claim?: Claim): Promise<boolean> {
  const cron = await lockCron(transaction, cronId);
  if (!cron || cron.deleted) return false;
  if (!claim) return true;
  return cron.enabled && !isCovered(cron, claim.scheduledAt) && !(await findFiring(transaction, cronId, claim.slot));
}

/**
 * Starts the cron's run with its owner's present rights, and returns its id unless the firing is no longer due.
 * The claim, the concurrency policy and the run share one transaction.
 */
export async function fire(call: Omit<Call, 'caller'>, cron: Cron, claim?: Claim): Promise<string | undefined> {
  const { id, name, launch, concurrencyPolicy } = cron;
  // A firing that will be skipped needs no fetch.
  const [live] = claim && concurrencyPolicy === 'Forbid' ? await findUnfinishedRoots(call.database, id) : [];
  if (live) throw new Overlap(name, live.id);
  const caller = await currentRights(call, cron.owner, cron.via);
  const plan = await planLaunch({ ...call, caller }, shapeOf(launch), launch, { origin: { kind: 'cron', name } });
  const outcome = await call.database.transaction(async (transaction) => {
    if (!(await lockIfDue(transaction, id, claim))) return {};
    const unfinished = concurrencyPolicy === 'Allow' ? [] : await findUnfinishedRoots(transaction, id);
    if (unfinished.length) return { unfinished };
    const runId = plan.runs[0].id;
    await insertFiring(transaction, id, claim, { runId });
    if (claim) await openAuditEntry(transaction, { ...caller, via: 'cron' }, 'cron.fire', { name, runId }, 200);
    await storeRuns(transaction, plan, call.config.limits);
    return { runId };
  });
  if (!outcome.unfinished) return outcome.runId;
  if (concurrencyPolicy === 'Forbid') throw new Overlap(name, outcome.unfinished[0]?.id);
  for (const root of outcome.unfinished) {
    const reason = `replaced by the next run of cron ${name}`;
    const killed = await call.database.transaction((transaction) => requestKill(transaction, root, reason, true));
    await waitUntilStopped(call, killed, { timeoutMs: undefined });
  }
  // The plan is made anew, as the branch may have moved during the wait.
  return fire(call, cron, claim);
}

/** What the cron workflow does. Returns the run that this tick has started, now or in an earlier try. */
export async function fireOnSchedule(context: ServiceContext, cronId: string, tick: Tick): Promise<string | undefined> {
  const { database } = context;
  const cron = await findCron(database, cronId);
  const slot = cron && slotOf(parseCrontab(cron.schedule), new TimeZone(cron.timezone), tick.scheduledAt);
  if (!cron || !slot) return undefined;
  const claim = { ...tick, slot };

  const recordRefusal = (error: unknown): Promise<void> => {
    const isTooSoon = isTransient(error) && Date.now() < tick.beganAt + UPSTREAM_PATIENCE_MS;
    if (!(error instanceof Refusal) || error.status === 503 || isTooSoon) throw error;
    return database.transaction(async (transaction) => {
      if (await lockIfDue(transaction, cronId, claim))
        await insertFiring(transaction, cronId, claim, {
          reason: storable(error.message),
          skipped: error instanceof Overlap,
        });
    });
  };
  // Checking first avoids fetching the repo for a tick that is not due.
  if (await database.transaction((transaction) => lockIfDue(transaction, cronId, claim)))
    await fire({ ...context, signal: context.draining }, cron, claim).catch(recordRefusal);
  const firing = await findFiring(database, cronId, claim.slot);
  return firing?.workflowId === tick.workflowId ? firing.runId : undefined;
}
