import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { chargeOf } from '../../core/budgets/budget';
import type { ModelUsage } from '../../core/budgets/by-model';
import { LEDGER_REFRESH_MS, type LedgerEntry, type LedgerReport, type Reservation } from '../../core/budgets/ledger';
import type { Limits } from '../../core/config/limits';
import { messageOf } from '../../core/errors';
import { namesIn, readJson, writeJson } from '../../core/host/files';
import type { Usage } from '../../core/runs/run';
import { insist, type PlaneClient } from '../plane-client';
import type { Shortage } from './contract';

const ASK_AGAIN_MS = 200;
/** A request that ends sooner needs no report of its own beginning. */
const ANNOUNCE_MS = 250;
const AWAY_MS = 1000;

export interface LedgerOptions {
  runId: string;
  attempt: number;
  limits: Pick<Limits, 'unpricedTokensPerUsd'>;
  /** Outlives the attempt, and is out of the agent's reach. */
  folder: string;
  /** A client that signs in with the ledger token. */
  plane: Pick<PlaneClient, 'post'>;
}

export interface Spending {
  total: Usage;
  models?: ModelUsage[];
  underWay: Usage;
  /** The most that the requests under way can cost. */
  committedUsd: number;
  proxied: boolean;
}

/**
 * An attempt's spending and its reservation. The spending is on disk before the plane hears of it,
 * so the next attempt can report for a runner that died.
 */
export class Ledger {
  private seq = 0;
  private earlier: LedgerEntry[] = [];
  /** The total charge up to which budget is reserved. */
  private ceilingUsd = 0;
  private capped = false;
  private isLast = false;
  private isSaved = true;
  private opening?: Promise<void>;
  private latest: Promise<void> = Promise.resolve();
  private queued?: Promise<void>;
  private askingSince?: number;
  private announcement?: NodeJS.Timeout;

  constructor(
    private readonly options: LedgerOptions,
    private readonly spending: () => Spending,
    private readonly onReservation: () => void,
  ) {}

  /** Reserved, and not yet spent. */
  get leftUsd(): number {
    return this.ceilingUsd - chargeOf(this.spending().total, this.options.limits);
  }

  open(): Promise<void> {
    if (this.opening) return this.opening;
    const { folder, attempt } = this.options;
    const found = namesIn(folder).flatMap(
      (name) => (/^\d+\.json$/.test(name) && readJson<LedgerEntry>(join(folder, name))) || [],
    );
    this.earlier = found.filter((entry) => entry.attempt < attempt);
    this.opening = this.report();
    void this.opening.then(() => this.keepFresh());
    return this.opening;
  }

  /** Resolves once a request that is about to be sent is on record: on disk or, if that is full, at the plane. */
  async noteRequest(): Promise<void> {
    this.save();
    if (!this.isSaved) return this.report();
    this.announcement ??= setTimeout(() => void this.report(), ANNOUNCE_MS);
  }

  noteSpending(): void {
    void this.open();
    this.save();
    void this.report();
  }

  /** Asks the plane until some budget is reserved, or for `timeoutMs`. */
  async awaitReservation(timeoutMs: number): Promise<Shortage | undefined> {
    void this.open();
    const until = performance.now() + timeoutMs;
    while (this.leftUsd <= 0) {
      if (this.isLast || performance.now() >= until)
        return performance.now() - (this.askingSince ?? Number.POSITIVE_INFINITY) > AWAY_MS ? 'away' : 'taken';
      const pause = sleep(ASK_AGAIN_MS);
      const answered = await Promise.race([this.report().then(() => true), pause]);
      if (this.leftUsd > 0) break;
      if (answered && this.capped) return 'capped';
      await pause;
    }
    return undefined;
  }

  async close(): Promise<void> {
    if (!this.opening) return;
    this.isLast = true;
    await this.report();
    rmSync(this.fileOf(this.options.attempt), { force: true });
  }

  private fileOf(attempt: number): string {
    return join(this.options.folder, `${attempt}.json`);
  }

  private save(): LedgerEntry {
    const { attempt } = this.options;
    const { total, models, underWay } = this.spending();
    const entry = { attempt, seq: ++this.seq, total, models, underWay };
    try {
      writeJson(this.fileOf(attempt), entry);
      this.isSaved = true;
    } catch (error) {
      this.isSaved = false;
      // On a full disk the plane can still be told.
      console.error('cannot save the ledger:', messageOf(error));
    }
    return entry;
  }

  /** Reports go one at a time. Resolves with the answer to one that was made after this call. */
  private report(): Promise<void> {
    this.queued ??= this.latest.then(() => {
      this.queued = undefined;
      return this.exchange();
    });
    this.latest = this.queued;
    return this.queued;
  }

  private async exchange(): Promise<void> {
    const { runId, limits } = this.options;
    clearTimeout(this.announcement);
    this.announcement = undefined;
    const { earlier, isLast } = this;
    const heldUsd = Math.max(0, this.leftUsd);
    const report: LedgerReport = { ...this.save(), runId, proxied: this.spending().proxied, heldUsd, earlier, isLast };
    this.askingSince = performance.now();
    const { usd, capped } = await this.ask<Reservation>('/ledger/report', report);
    this.askingSince = undefined;

    for (const { attempt } of earlier) rmSync(this.fileOf(attempt), { force: true });
    this.earlier = [];
    this.capped = capped;
    // Budget that requests under way were admitted on stays reserved, whatever the plane now grants.
    const committedUsd = Math.min(this.ceilingUsd, this.ceilingUsd - this.leftUsd + this.spending().committedUsd);
    this.ceilingUsd = Math.max(chargeOf(report.total, limits) + usd, committedUsd);
    this.onReservation();
  }

  /** Gives back what an idle agent holds when others need it, and takes up a budget that was raised. */
  private async keepFresh(): Promise<void> {
    const { runId, attempt } = this.options;
    while (!this.isLast) {
      await this.ask('/ledger/wait', { runId, attempt });
      if (this.isLast) return;
      const before = this.ceilingUsd;
      await this.report();
      if (this.ceilingUsd < before) await this.report();
    }
  }

  private ask<Answer>(path: string, body: object): Promise<Answer> {
    return insist(() => this.options.plane.post<Answer>(path, body, { quietMs: 2 * LEDGER_REFRESH_MS }));
  }
}
