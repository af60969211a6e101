import { type Cap, isReached } from '../../core/budgets/budget';
import { addByModel, type ModelUsage } from '../../core/budgets/by-model';
import {
  changeOf,
  estimateOfLost,
  evenShare,
  type LedgerEntry,
  type LedgerReport,
  type LostLedger,
  type OtherHolders,
  type Reservation,
  shareOf,
} from '../../core/budgets/ledger';
import type { Limits } from '../../core/config/limits';
import { addUsage, NO_USAGE, type RunRecord, type Usage } from '../../core/runs/run';
import { lock, type Queryable, type Transaction } from '../database';
import { topics } from '../wakeups';
import { findDrawnOwners } from './shared-budgets';
import { findCaps, keyOf, recordUsage, UNDER_CAP } from './usage';

const OTHERS_UNDER_CAP = `from ledgers join runs on runs.id = run_id where not closed and ${UNDER_CAP} and run_id <> $3`;
const IS_LIVE = 'select from attempts where run_id = $1 and attempt = $2 and ended_at is null';
/** Recalling this many proxies frees a share of budget, without waking every runner at each start. */
const MOST_RECALLED = 4;

interface Counted {
  counted: Usage;
  models: ModelUsage[];
}

/** Counts what is new in a proxy's report, and sets budget aside for what follows. The tree must be locked. */
export async function takeReport(
  transaction: Transaction,
  run: RunRecord,
  report: LedgerReport,
  limits: Limits,
): Promise<Reservation> {
  const { attempt, seq, total, models = [], underWay, proxied, heldUsd, isLast } = report;
  const [known] = await transaction.query<Counted & { seq: number; reservedUsd: number; closed: boolean }>(
    'select seq, counted, models, reserved_usd, closed from ledgers where run_id = $1 and attempt = $2',
    [run.id, attempt],
  );
  if (known && (known.closed || known.seq > seq)) return { usd: 0, capped: false };
  if (!known && attempt > 1) await closeLedgers(transaction, run, limits, report.earlier, attempt);
  await count(transaction, run, known, { counted: total, models }, limits);

  await lockReservations(transaction, run);
  const reservation = isLast ? { usd: 0, capped: false } : await reserve(transaction, run, report, limits);
  // A reservation shrinks only once the proxy confirms it, since the proxy may be acting on any earlier answer.
  const reservedUsd = Math.max(reservation.usd, heldUsd, known?.seq === seq ? known.reservedUsd : 0);
  await transaction.query(
    `insert into ledgers values ($1, $2, $3, $4, $5, $6, $7, $8, now(), now(), $9) on conflict (run_id, attempt) do update
     set seq = $3, counted = $4, under_way = $5, proxied = $6, reserved_usd = $7, closed = $8, models = $9, reported_at = now()`,
    [run.id, attempt, seq, total, underWay, proxied, reservedUsd, isLast, JSON.stringify(models)],
  );
  return reservation;
}

export function hasOpenLedger(db: Queryable, runId: string): Promise<boolean> {
  return db.exists('select from ledgers where run_id = $1 and not closed limit 1', [runId]);
}

/** Closes the ledgers of attempts that died: by what was `found` on disk, or else by an estimate. The tree must be locked. */
export async function closeLedgers(
  transaction: Transaction,
  run: RunRecord,
  limits: Limits,
  found: readonly LedgerEntry[] = [],
  before?: number,
): Promise<void> {
  const ledgers = await transaction.query<LostLedger & Counted & { attempt: number; seq: number; closed: boolean }>(
    `select attempt, seq, counted, models, under_way, proxied, reserved_usd, closed,
       extract(epoch from reported_at - opened_at)::float * 1000 as heard_ms,
       extract(epoch from coalesce(ended_at, now()) - reported_at)::float * 1000 as unheard_ms
     from ledgers left join attempts using (run_id, attempt) where run_id = $1 and (attempt < $2) is not false`,
    [run.id, before],
  );
  for (const attempt of new Set([...ledgers, ...found].map((ledger) => ledger.attempt))) {
    const known = ledgers.find((ledger) => ledger.attempt === attempt);
    if (known?.closed) continue;
    // A power cut can leave a file that is older than the last report.
    const entry = found.find((ledger) => ledger.attempt === attempt && ledger.seq >= (known?.seq ?? 0));
    const counted = known?.counted ?? NO_USAGE;
    const total = entry
      ? addUsage(entry.total, entry.underWay)
      : addUsage(counted, estimateOfLost(known as LostLedger, limits));
    const models = (entry ?? known)?.models ?? [];
    await count(transaction, run, known, { counted: total, models }, limits);
    await transaction.query(
      `insert into ledgers values ($1, $2, 0, $3, $4, false, 0, true, now(), now(), $5)
       on conflict (run_id, attempt) do update set counted = $3, models = $5, closed = true`,
      [run.id, attempt, total, NO_USAGE, JSON.stringify(models)],
    );
  }
}

async function count(
  transaction: Transaction,
  run: RunRecord,
  before: Counted | undefined,
  now: Counted,
  limits: Limits,
): Promise<void> {
  const change = changeOf(now.counted, before?.counted ?? NO_USAGE);
  const models = addByModel(now.models, before?.models, -1, Number.POSITIVE_INFINITY);
  if (Object.values(change).some(Boolean) || models.length) await recordUsage(transaction, run, change, limits, models);
}

/** Each cap over a run is its owner's, or that of an owner whose work it continues. So the locks are by owner. */
async function lockReservations(transaction: Transaction, run: RunRecord): Promise<void> {
  const owners = new Set([run.owner, ...(await findDrawnOwners(transaction, run))]);
  for (const owner of [...owners].sort()) await lock(transaction, `reservations of ${owner}`);
}

async function reserve(
  transaction: Transaction,
  run: RunRecord,
  { attempt, heldUsd }: LedgerReport,
  limits: Limits,
): Promise<Reservation> {
  const holders = new Map<string | undefined, OtherHolders>();
  for (const cap of await findCaps(transaction, run, limits)) {
    const sql = `select count(*), coalesce(sum(reserved_usd), 0) as reserved_usd ${OTHERS_UNDER_CAP}`;
    holders.set(keyOf(cap), await transaction.one(sql, [keyOf(cap), run.owner, run.id]));
  }
  // Read again, since a dead attempt's ledger may have turned from a reservation into spending meanwhile.
  const caps = await findCaps(transaction, run, limits);
  if (caps.some(isReached)) return { usd: 0, capped: true };
  if (!(await transaction.exists(IS_LIVE, [run.id, attempt]))) return { usd: 0, capped: false };

  let usd = Number.MAX_SAFE_INTEGER;
  for (const cap of caps) {
    const others = holders.get(keyOf(cap)) ?? { count: 0, reservedUsd: 0 };
    const leftUsd = cap.limitUsd - cap.spentUsd;
    const [share, even] = [shareOf(leftUsd, others), evenShare(leftUsd, others)];
    // Only a proxy that is short of budget recalls others. Otherwise two busy proxies would wake each other for ever.
    if (Math.max(share, heldUsd) < even / 4) await recall(transaction, run, cap, even);
    usd = Math.min(usd, share);
  }
  return { usd, capped: false };
}

/** Has the proxies that hold the most report now, and so learn that their share has shrunk. */
async function recall(transaction: Transaction, run: RunRecord, cap: Cap, aboveUsd: number): Promise<void> {
  const holders = await transaction.query<{ runId: string }>(
    `select run_id ${OTHERS_UNDER_CAP} and reserved_usd > $4
       and exists (select from attempts where run_id = runs.id and attempt = ledgers.attempt and ended_at is null)
     order by reserved_usd desc limit ${MOST_RECALLED}`,
    [keyOf(cap), run.owner, run.id, aboveUsd],
  );
  for (const { runId } of holders) transaction.notify(topics.reservation(runId));
}
