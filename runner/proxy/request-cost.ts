import type { Billable } from '../../core/budgets/prices';
import type { Usage } from '../../core/runs/run';
import { type FrameReader, frameReader } from './frames';
import type { RequestFacts } from './request-facts';
import { StatedUsage } from './stated-usage';
import type { Basis } from './turn-tally';

/** Fewer than any real text has, so that estimates are on the high side. */
const BYTES_A_TOKEN = 3;
const FEWEST_BYTES_A_TOKEN = 2;
/** Reasoning is not streamed, so only time tells of it. */
export const ESTIMATED_TOKENS_A_SECOND = 200;
/** A vendor may not notice at once that nobody listens. */
const GOES_ON_SECONDS = 10;
const LONGEST_INPUT_TOKENS = 1_000_000;
const NO_TOKENS = { inputTokens: 0, outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0 };

export type Pricer = (billable: Omit<Billable, 'models'>, answer?: Pick<StatedUsage, 'model' | 'costUsd'>) => Usage;

/** The most that a request can cost: all of its input written to the cache, and all the output that it allows. */
export function worstCaseOf({ bytes, maxOutputTokens, tier }: RequestFacts, price: Pricer): Usage {
  const input = Math.min(LONGEST_INPUT_TOKENS, Math.ceil(bytes / FEWEST_BYTES_A_TOKEN));
  const tokens = { ...NO_TOKENS, cacheWriteTokens: input, cacheWriteHourTokens: input, outputTokens: maxOutputTokens };
  // A vendor may serve a request at its usual price when a cheaper tier was asked for.
  return price({ ...tokens, tier: tier === 'flex' ? undefined : tier });
}

/** Follows one request's answer, and can say at any moment what it has cost. */
export class RequestCost {
  private readonly stated = new StatedUsage();
  private readonly sentAt = performance.now();
  private frames?: FrameReader;
  private answerBytes = 0;
  private isWhole = false;

  constructor(
    private readonly facts: RequestFacts,
    private readonly price: Pricer,
  ) {}

  read(chunk: Buffer, contentType: string | undefined): void {
    this.answerBytes += chunk.length;
    this.frames ??= frameReader(contentType, (json) => this.stated.read(json));
    this.frames.write(chunk);
  }

  end(isWhole: boolean): void {
    this.frames?.end();
    this.stated.end(isWhole);
    this.isWhole = isWhole;
  }

  /** As it was asked for. An answer adds a date to that name. */
  get model(): string | undefined {
    return this.facts.model ?? this.stated.model;
  }

  get basis(): Basis {
    if (this.stated.isFinal) return 'stated';
    return this.isWhole && !this.stated.figures ? 'silent' : 'cut';
  }

  /** What the answer stated, with an estimate for what it has not. */
  get usage(): Usage {
    const { figures, isFinal, model } = this.stated;
    if (isFinal) return this.price({ ...NO_TOKENS, ...figures }, this.stated);
    const input = figures ?? {
      inputTokens: Math.min(LONGEST_INPUT_TOKENS, Math.ceil(this.facts.bytes / BYTES_A_TOKEN)),
    };
    const seconds = (performance.now() - this.sentAt) / 1000 + (this.basis === 'cut' ? GOES_ON_SECONDS : 0);
    const byTime = seconds * ESTIMATED_TOKENS_A_SECOND * this.facts.choices;
    const output = Math.min(this.facts.maxOutputTokens, Math.max(byTime, this.answerBytes / BYTES_A_TOKEN));
    const outputTokens = Math.ceil(Math.max(output, figures?.outputTokens ?? 0));
    return this.price({ ...NO_TOKENS, tier: this.facts.tier, ...input, outputTokens }, { model });
  }
}
