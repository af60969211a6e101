import { PassThrough } from 'node:stream';
import { chargeOf } from '../../core/budgets/budget';
import { costOf, priceIn, usageOf } from '../../core/budgets/prices';
import { messageOf } from '../../core/errors';
import { type Outbound, REFUSAL_HEADER } from '../../core/host/outbound';
import type { LaunchSpec } from '../../core/protocol/runner';
import { addUsage, NO_USAGE, type Usage } from '../../core/runs/run';
import { fetchAskedBy } from '../network/vendor-fetches';
import { BudgetLimiter, type Permit } from './budget-limiter';
import {
  type CliUsage,
  type Credentials,
  LOGIN_FAULT_HEADER,
  LoginFault,
  type ModelAnswer,
  type ModelProxy,
  type ModelRequest,
  SHORTAGE_HEADER,
  SHORTAGES,
  type Shortage,
  type TurnUsage,
  type Upstream,
} from './contract';
import { forward, isSuccess, passOn, refusal, targetOf, withoutUsageEvent } from './forward';
import type { Keyring } from './keyring';
import { Ledger, type LedgerOptions, type Spending } from './ledger';
import { type Pricer, RequestCost, worstCaseOf } from './request-cost';
import { type RequestFacts, readRequestFacts } from './request-facts';
import { routeOf } from './routes';
import { addCounts, type Count, TurnTally } from './turn-tally';

/** An answer that nobody waits for is read on for this long, in case it states its cost. */
const DRAIN_MS = 3000;
/** A CLI that does not pass the proxy goes on spending meanwhile, so this is short. */
const UNMETERED_WAIT_MS = 2000;

export interface ProxyOptions extends LedgerOptions, Pick<LaunchSpec, 'model' | 'prices'> {
  keyring: Keyring;
  outbound: Outbound;
  isNetworkClosed?: boolean;
}

interface Call {
  upstream: Upstream;
  target: URL;
  request: ModelRequest;
  gone: AbortSignal;
}

/** Puts the real credential on model requests, counts each once, and sends none without reserved budget. */
export class MeteringProxy implements ModelProxy {
  private readonly ledger: Ledger;
  private readonly limiter: BudgetLimiter;
  private readonly underWay = new Map<RequestCost, { abandon(): void; settled: Promise<void> }>();
  private turn = this.newTurn();
  private earlierTurns: Count = { usage: NO_USAGE };
  /** The last and the highest cost among the requests whose answers stated one. */
  private last?: Usage;
  private dearestUsd?: number;
  private proxied = false;
  private readonly closing = new AbortController();

  constructor(private readonly options: ProxyOptions) {
    this.ledger = new Ledger(
      options,
      () => this.spending(),
      () => this.limiter.advance(),
    );
    this.limiter = new BudgetLimiter(this.ledger);
  }

  open(): Promise<void> {
    return this.ledger.open();
  }

  credentials(): Promise<Credentials> {
    return this.options.keyring.credentials();
  }

  async send(name: string, request: ModelRequest, gone: AbortSignal): Promise<ModelAnswer> {
    const fetched = this.options.isNetworkClosed && fetchAskedBy(request);
    if (fetched) {
      const message = `a model request was refused: with ${fetched}, the vendor could fetch from any host; that needs network: all`;
      // Not 403, which a CLI takes for a refused key.
      return refusal(400, message, { [REFUSAL_HEADER]: message });
    }
    const upstream = this.options.keyring.upstream(name);
    const target = upstream && targetOf(upstream, request.path);
    if (!upstream || !target) return refusal(404, "that address is not below one of the harness's model endpoints");
    if (this.closing.signal.aborted || !upstream.admits(request))
      return refusal(401, "send the key that this attempt's harness was given");
    // The answer to TRACE echoes the request, which would show the real key.
    if (request.method === 'TRACE') return refusal(405, 'TRACE is not passed on');
    const route = routeOf(request.method, target.pathname);
    const facts = route === 'metered' ? readRequestFacts(target.pathname, request.body) : undefined;
    if (route === 'unmeterable' || facts?.runsInBackground || (route === 'unknown' && !upstream.anyRoute))
      return refusal(
        403,
        `the cost of this ${request.method} ${target.pathname} cannot be counted, so it is not sent with the harness's key; give the run a key of its own as a secret`,
      );

    const call = { upstream, target, request, gone };
    try {
      if (facts) return await this.sendMetered(call, facts);
      const shortage = route === 'unknown' && (await this.ledger.awaitReservation(UNMETERED_WAIT_MS));
      if (shortage) return noBudget(shortage);
      this.turn.hasUnmetered ||= route === 'unknown';
      return await passOn(await forward(this.options.outbound, upstream, target, request, { signal: gone }), upstream);
    } catch (error) {
      if (error instanceof LoginFault) return refusal(401, upstream.mask(error.message), { [LOGIN_FAULT_HEADER]: '1' });
      return refusal(502, upstream.mask(`cannot reach ${target.host}: ${messageOf(error)}`));
    }
  }

  async report(usage: CliUsage): Promise<Shortage | undefined> {
    const before = JSON.stringify(this.turn.total.usage);
    this.turn.report(usage);
    if (JSON.stringify(this.turn.total.usage) === before) return undefined;
    this.ledger.noteSpending();
    return this.turn.spendsUnmetered ? this.ledger.awaitReservation(UNMETERED_WAIT_MS) : undefined;
  }

  async endTurn(): Promise<TurnUsage> {
    const requests = [...this.underWay.values()];
    for (const { abandon } of requests) abandon();
    await Promise.all(requests.map(({ settled }) => settled));
    const { total } = this.turn;
    this.earlierTurns = addCounts(this.earlierTurns, total);
    this.turn = this.newTurn();
    this.turn.hasMetered = this.underWay.size > 0;
    return total;
  }

  async close(): Promise<void> {
    this.closing.abort();
    await this.endTurn();
    await this.ledger.close();
  }

  private newTurn(): TurnTally {
    return new TurnTally((usage) => chargeOf(usage, this.options.limits));
  }

  private spending(): Spending {
    const { usage, models } = addCounts(this.earlierTurns, this.turn.total);
    return {
      total: usage,
      models,
      underWay: [...this.underWay.keys()].map((cost) => this.atLeastLast(cost.usage)).reduce(addUsage, NO_USAGE),
      committedUsd: this.limiter.committedUsd,
      proxied: this.proxied,
    };
  }

  /** A conversation's next request seldom costs less than its last. */
  private atLeastLast(estimate: Usage): Usage {
    const { limits } = this.options;
    return this.last && chargeOf(this.last, limits) > chargeOf(estimate, limits) ? this.last : estimate;
  }

  private pricerFor({ upstream, target }: Call, { model }: RequestFacts): Pricer {
    const { prices, model: chosen } = this.options;
    const asked = model ? [...(upstream.provider ? [`${upstream.provider}/${model}`] : []), model] : [];
    // The config may price the run's model under its name in the catalogue.
    const isChosen = chosen?.vendorId && (!model || asked.includes(chosen.vendorId));
    const names = isChosen ? [...asked, chosen.vendorId as string, chosen.id] : asked;
    return (billable, answer) => {
      if (upstream.subscription) return usageOf(billable);
      const models = answer?.model ? [answer.model, ...names] : names;
      if (answer?.costUsd && !models.some((name) => priceIn(prices, name))) return usageOf(billable, answer.costUsd);
      return costOf({ ...billable, models }, { configured: prices, learned: this.turn.cli.prices, url: target.href });
    };
  }

  private async sendMetered(call: Call, facts: RequestFacts): Promise<ModelAnswer> {
    const price = this.pricerFor(call, facts);
    const boundUsd = chargeOf(worstCaseOf(facts, price), this.options.limits);
    const worstUsd = (): number =>
      this.dearestUsd === undefined || facts.isOpenEnded
        ? Number.POSITIVE_INFINITY
        : Math.max(boundUsd, this.dearestUsd);
    const permit = await this.limiter.admit(worstUsd, call.gone);
    if (typeof permit === 'string') return noBudget(permit);
    if (!this.closing.signal.aborted) return this.exchange(call, facts, new RequestCost(facts, price), permit);
    permit.release();
    return refusal(401, 'the attempt has ended');
  }

  private async exchange(call: Call, facts: RequestFacts, cost: RequestCost, permit: Permit): Promise<ModelAnswer> {
    const { upstream, target, request, gone } = call;
    const cutting = new AbortController();
    let drain: NodeJS.Timeout | undefined;
    let isBilled = false;
    let settle: (isWhole: boolean) => void = () => {};
    const abandon = (): void => {
      drain ??= setTimeout(() => cutting.abort(), DRAIN_MS);
    };
    const settled = new Promise<void>((resolve) => {
      settle = (isWhole) => {
        if (!this.underWay.delete(cost)) return;
        gone.removeEventListener('abort', abandon);
        clearTimeout(drain);
        if (isBilled) this.charge(cost, isWhole);
        this.ledger.noteSpending();
        permit.release();
        resolve();
      };
    });
    gone.addEventListener('abort', abandon);
    this.underWay.set(cost, { abandon, settled });
    this.proxied = true;
    this.turn.hasMetered = true;
    await this.ledger.noteRequest();

    try {
      const ask = async (body: Buffer): ReturnType<typeof forward> => {
        const options = { signal: cutting.signal, onSent: () => (isBilled = true) };
        const answer = await forward(this.options.outbound, upstream, target, { ...request, body }, options);
        isBilled = isSuccess(answer);
        return answer;
      };
      let { askingForUsage } = facts;
      let answer = await ask(askingForUsage ?? request.body);
      // Not every server that speaks OpenAI's chat format knows `stream_options`.
      if (askingForUsage && (answer.statusCode === 400 || answer.statusCode === 422)) {
        answer.resume();
        askingForUsage = undefined;
        answer = await ask(request.body);
      }
      if (!isSuccess(answer)) return await passOn(answer, upstream).finally(() => settle(true));

      // Not piped, so that a sender who stops reading cannot keep the cost from being read.
      const body = askingForUsage ? withoutUsageEvent() : new PassThrough();
      if (askingForUsage) delete answer.headers['content-length'];
      body.on('error', () => {});
      answer
        .on('data', (chunk: Buffer) => {
          if (!gone.aborted) body.write(chunk);
          cost.read(chunk, answer.headers['content-type']);
        })
        .on('error', () => {})
        .once('close', () => {
          settle(answer.complete);
          if (answer.complete) body.end();
          else setImmediate(() => body.destroy(new Error('the answer was cut off')));
        });
      return await passOn(answer, upstream, body);
    } catch (error) {
      settle(false);
      throw error;
    }
  }

  private charge(cost: RequestCost, isWhole: boolean): void {
    cost.end(isWhole);
    const { usage, basis, model } = cost;
    const usd = chargeOf(usage, this.options.limits);
    if (basis !== 'stated') this.turn.add(basis === 'cut' ? this.atLeastLast(usage) : usage, basis, model);
    else if (usd > 0) {
      this.turn.add(usage, basis, model);
      this.last = usage;
      this.dearestUsd = Math.max(usd, this.dearestUsd ?? 0);
    }
  }
}

function noBudget(shortage: Shortage): ModelAnswer {
  return refusal(402, SHORTAGES[shortage], { [SHORTAGE_HEADER]: shortage });
}
