import { addByModel, type ModelUsage, partOf } from '../../../core/budgets/by-model';
import { type Billable, costOf, priceIn, type Tokens, usageOf } from '../../../core/budgets/prices';
import type { Price } from '../../../core/config/harnesses';
import { addUsage, NO_USAGE, type Usage } from '../../../core/runs/run';
import { SLEPT_MS } from '../../attempt/time-awake';
import { ESTIMATED_TOKENS_A_SECOND } from '../../proxy/request-cost';
import type { HarnessContext } from '../harness';

const ESTIMATE_EVERY_MS = 500;
const TICKS_A_REPORT = 10;
const BYTES_A_TOKEN = 4;

type Reported = Partial<Record<keyof Tokens, number | null>>;

const amount = (value: unknown): number => (typeof value === 'number' && value > 0 && value < 1e12 ? value : 0);

export function tokensOf(reported: Reported): Tokens {
  const whole = (key: keyof Tokens): number => Math.round(amount(reported[key]));
  return {
    inputTokens: whole('inputTokens'),
    outputTokens: whole('outputTokens'),
    cacheReadTokens: whole('cacheReadTokens'),
    cacheWriteTokens: whole('cacheWriteTokens'),
  };
}

/** How far each figure of `now` is above that of `before`. */
export function growth<Figures extends Tokens>(now: Figures, before: Figures): Figures {
  const keys = Object.keys(now) as (keyof Tokens)[];
  return Object.fromEntries(keys.map((key) => [key, Math.max(0, now[key] - before[key])])) as Figures;
}

/** Takes what a CLI says of one turn's usage, as it happens. The model proxy counts it only where it has no count of its own. */
export class Meter {
  /** Tokens are paid for by a plan, and have no price. */
  subscription = false;
  /** The CLI's own requests are known not to pass the proxy. */
  bypassesProxy = false;
  private reported?: Usage;
  private models: ModelUsage[] = [];
  private estimatedTokens = 0;
  private readonly learned: Record<string, Price> = {};

  constructor(
    private readonly turn: Pick<HarnessContext, 'spec' | 'log' | 'proxy' | 'outOfBudget' | 'isCallingPlane'>,
  ) {}

  /** Takes the CLI's own prices, by model. */
  learn(prices: Record<string, Price>): void {
    for (const [model, { input, output, cacheRead, cacheWrite }] of Object.entries(prices))
      this.learned[model] = {
        input: amount(input),
        output: amount(output),
        cacheRead: amount(cacheRead),
        cacheWrite: amount(cacheWrite),
      };
    this.tell();
  }

  count(model: string | undefined, tokens: Reported, costUsd?: number): void {
    this.add(model, this.priced(model, tokensOf(tokens), costUsd));
  }

  /** Returns a counter for one request, which takes its running totals. */
  request(): (model: string | undefined, totals: Reported) => void {
    let counted = NO_USAGE;
    return (model, totals) => {
      // The request is priced whole, since the size of its prompt sets the price of its output too.
      const tokens = addUsage(counted, { ...NO_USAGE, ...growth(tokensOf(totals), counted) });
      const more = growth(this.priced(model, tokensOf(tokens)), counted);
      counted = addUsage(counted, more);
      this.add(model, more);
    };
  }

  /** Takes the CLI's own totals for the turn so far, and counts what is missing. */
  reconcile(model: string | undefined, totals: Reported, costUsd?: number): void {
    const known = this.reported ?? NO_USAGE;
    const missing = this.priced(model, { ...growth(tokensOf(totals), known), summed: true });
    // Tokens that went by as unpriced must not be charged again in dollars.
    if (this.takesCost(model, costUsd) && !known.unpricedTokens) {
      const owed = amount(costUsd) - known.costUsd;
      Object.assign(missing, { costUsd: owed > 1e-9 ? owed : 0, unpricedTokens: 0 });
    }
    this.add(model, missing);
  }

  /** For a CLI that may report nothing: counts its prompt and its working time, until it does report. */
  async estimateDuring<Value>(prompt: string, work: Promise<Value>): Promise<Value> {
    this.estimatedTokens = Buffer.byteLength(prompt) / BYTES_A_TOKEN;
    let [since, ticks] = [Date.now(), 0];
    const tick = (): void => {
      const gapMs = Date.now() - since;
      since = Date.now();
      // An agent that waits for a person or a child spends nothing, and nor does a machine that sleeps.
      if (gapMs < SLEPT_MS && !this.turn.isCallingPlane())
        this.estimatedTokens += (gapMs / 1000) * ESTIMATED_TOKENS_A_SECOND;
    };
    const timer = setInterval(() => {
      tick();
      if (++ticks % TICKS_A_REPORT === 0 && !this.reported) this.tell();
    }, ESTIMATE_EVERY_MS);
    return work.finally(() => {
      clearInterval(timer);
      tick();
      this.tell();
    });
  }

  private priced(model: string | undefined, tokens: Omit<Billable, 'models'>, costUsd?: number): Usage {
    if (this.subscription) return usageOf(tokens);
    if (this.takesCost(model, costUsd)) return usageOf(tokens, amount(costUsd));
    const { prices, model: chosen } = this.turn.spec;
    const named = typeof model === 'string' ? model : chosen?.vendorId;
    const models = this.isConfigured(model) ? this.namesOf(model) : named ? [named] : [];
    return costOf({ ...tokens, models }, { configured: prices, learned: this.learned });
  }

  private takesCost(model: string | undefined, costUsd: number | undefined): boolean {
    return amount(costUsd) > 0 && !this.subscription && !this.isConfigured(model);
  }

  private namesOf(model: string | undefined): string[] {
    const { model: chosen } = this.turn.spec;
    return [model, chosen?.vendorId, chosen?.id].filter((name) => typeof name === 'string');
  }

  private isConfigured(model: string | undefined): boolean {
    return this.namesOf(model).some((name) => priceIn(this.turn.spec.prices, name));
  }

  private add(model: unknown, usage: Usage): void {
    if (typeof model === 'string')
      this.models = addByModel(this.models, partOf(this.turn.log.masker.mask(model), usage));
    this.reported = addUsage(this.reported ?? NO_USAGE, usage);
    this.tell();
  }

  private tell(): void {
    const { reported, models, estimatedTokens, bypassesProxy: bypasses, learned: prices } = this;
    const estimate = estimatedTokens ? { ...NO_USAGE, unpricedTokens: Math.ceil(estimatedTokens) } : undefined;
    void this.turn.proxy
      .report({ reported, models, estimate, bypasses, prices })
      .then((shortage) => shortage && this.turn.outOfBudget(shortage));
  }
}

/** The last line of a turn's transcript. */
export function describeUsage(usage: Usage, estimated: boolean): string {
  const { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens, costUsd, unpricedTokens } = usage;
  return `usage: ${[
    inputTokens + outputTokens > 0 &&
      `${inputTokens} in, ${outputTokens} out, ${cacheReadTokens} cache read, ${cacheWriteTokens} cache write`,
    costUsd > 0 && `$${costUsd.toFixed(4)}`,
    unpricedTokens > 0 && `${unpricedTokens} unpriced tokens`,
  ]
    .filter(Boolean)
    .join('; ')}${estimated ? ', with an estimate of what was not reported' : ''}`;
}
