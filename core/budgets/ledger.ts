// What a model proxy and the plane say to each other about money, and the rules for sharing out a budget.

import type { Limits } from '../config/limits';
import { addUsage, NO_USAGE, type Usage, usageBy } from '../runs/run';
import { chargeOf } from './budget';
import type { ModelUsage } from './by-model';

/** An attempt's spending so far. The figures are totals, so a report can be repeated or lost. */
export interface LedgerEntry {
  attempt: number;
  /** Grows with every change. */
  seq: number;
  total: Usage;
  /** The parts of `total` whose models are known. */
  models?: ModelUsage[];
  /** An estimate for the requests that have been sent and not yet answered. */
  underWay: Usage;
}

export interface LedgerReport extends LedgerEntry {
  runId: string;
  /** Whether any model request has passed the proxy. */
  proxied: boolean;
  /** What the proxy may still spend of earlier reservations. */
  heldUsd: number;
  /** The ledgers that dead runners of this run left in its folder. */
  earlier: LedgerEntry[];
  isLast: boolean;
}

export interface Reservation {
  /** What may be spent beyond the report's total. */
  usd: number;
  /** A cap has been reached, so nothing more will come. */
  capped: boolean;
}

/** A proxy with nothing new to say reports this often. */
export const LEDGER_REFRESH_MS = 15_000;
const OUT_OF_TOUCH_MS = LEDGER_REFRESH_MS + 5000;
/** So that the first runner under a cap leaves something for those that follow. */
const FEWEST_SHARES = 4;

export interface OtherHolders {
  count: number;
  reservedUsd: number;
}

export function evenShare(leftUsd: number, others: OtherHolders): number {
  return leftUsd / Math.max(FEWEST_SHARES, others.count + 1);
}

/** What one attempt may reserve under a cap: an even share, and at most half of what no other has reserved. */
export function shareOf(leftUsd: number, others: OtherHolders): number {
  return Math.max(0, Math.min(evenShare(leftUsd, others), (leftUsd - others.reservedUsd) / 2));
}

export interface LostLedger {
  counted: Usage;
  underWay: Usage;
  proxied: boolean;
  reservedUsd: number;
  /** From its first report to its last. */
  heardMs: number;
  /** From its last report to the end of its attempt. */
  unheardMs: number;
}

/** What to add for a ledger that was lost with its disk: its open requests, and twice its pace while out of touch. */
export function estimateOfLost(lost: LostLedger, limits: Pick<Limits, 'unpricedTokensPerUsd'>): Usage {
  const { counted, underWay, proxied, reservedUsd, heardMs, unheardMs } = lost;
  if (!proxied || unheardMs < OUT_OF_TOUCH_MS) return underWay;
  const known = addUsage(counted, underWay);
  const usd = Math.min(reservedUsd, (2 * chargeOf(known, limits) * unheardMs) / Math.max(1, heardMs));
  const unheard = known.costUsd ? { costUsd: usd } : { unpricedTokens: Math.ceil(usd * limits.unpricedTokensPerUsd) };
  return addUsage(underWay, { ...NO_USAGE, ...unheard });
}

/** A figure is negative where an estimate has given way to a lower real one. */
export function changeOf(now: Usage, before: Usage): Usage {
  return usageBy((key) => now[key] - before[key]);
}
