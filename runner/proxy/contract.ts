import type { IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http';
import type { Readable, Transform } from 'node:stream';
import type { ModelUsage } from '../../core/budgets/by-model';
import type { Price } from '../../core/config/harnesses';
import type { Fingerprint } from '../../core/host/secret-search';
import type { Usage } from '../../core/runs/run';

/** Why nothing is reserved: a cap is reached, the plane is away, or other runs hold what is left. */
export type Shortage = 'capped' | 'away' | 'taken';

export const SHORTAGES: Record<Shortage, string> = {
  capped: 'the budget is reached',
  away: 'the plane was away, and the run had spent its share of the budget',
  taken: 'other runs have reserved what is left of the budget',
};

/** On the proxy's own answer to a request that it has no budget for. The value is a `Shortage`. */
export const SHORTAGE_HEADER = 'x-metaprompt-shortage';

/** The proxy has no credential that works, and only a person can mend that. */
export class LoginFault extends Error {}

/** On the proxy's own answer that tells of a `LoginFault`. */
export const LOGIN_FAULT_HEADER = 'x-metaprompt-login-fault';

export interface ModelRequest {
  method: string;
  /** Below the upstream's base URL, with the query. */
  path: string;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

export interface ModelAnswer {
  status: number;
  headers: OutgoingHttpHeaders;
  body: Readable;
}

/** What the runner knows of the present turn's usage without the proxy. The figures are totals. */
export interface CliUsage {
  /** The usage that the CLI itself has reported. */
  reported?: Usage;
  /** The parts of that for which it named a model. */
  models?: ModelUsage[];
  /** For a CLI that has reported nothing. */
  estimate?: Usage;
  /** The CLI's own requests are known not to pass the proxy, so its figure and the proxy's are of different things. */
  bypasses?: boolean;
  /** The CLI's own prices, for models that have no other. */
  prices?: Record<string, Price>;
}

export interface TurnUsage {
  usage: Usage;
  /** Some of it is an estimate. */
  estimated: boolean;
}

/** What one CLI is given in place of its keys and logins. */
export interface CliCredentials {
  env: Record<string, string>;
  /** Its login files, by their paths below the home folder. */
  files: Record<string, string>;
  /** The names that `send` takes. Where `env` needs the address of one, it holds `placeholderOf(name)`. */
  upstreams: string[];
  /** Its tokens are paid for by a plan. */
  subscription: boolean;
  /** The real credentials in `env` and `files`, for which no stand-in would work. */
  held: string[];
  /** Why it cannot start, such as a login that is not JSON. */
  fault?: string;
}

/** Plain JSON, which is safe on the agent's side. */
export interface Credentials {
  /** The harness, or the CLIs that it bundles, by name. */
  clis: Record<string, CliCredentials>;
  /** Hashes of the real credentials, by which the plane finds them in a result. */
  fingerprints: Fingerprint[];
}

/** Stands for an upstream's address on the agent's side, which only the runner knows. */
export function placeholderOf(upstream: string): string {
  return `http://upstream.invalid/${encodeURIComponent(upstream)}/base`;
}

/**
 * What a runner asks of its model proxy, which is in its own process or in another container of its pod.
 * Calls of `report` and `endTurn` take effect in the order in which they are made.
 */
export interface ModelProxy {
  /** Reports what earlier attempts left unreported, and reserves budget. Resolves once the plane has answered. */
  open(): Promise<void>;
  /** Needs no `open`. Logins are read again at each call. */
  credentials(): Promise<Credentials>;
  /** Resolves with the answer's head. `gone` aborts when the sender has left. */
  send(upstream: string, request: ModelRequest, gone: AbortSignal): Promise<ModelAnswer>;
  /** Resolves with a shortage if the CLI's spending has passed what could be reserved. */
  report(usage: CliUsage): Promise<Shortage | undefined>;
  /** Waits for the requests that are under way, and returns the turn's usage. */
  endTurn(): Promise<TurnUsage>;
  /** Resolves once the plane has the last report. */
  close(): Promise<void>;
}

/** A model API, and the credential for it. */
export interface Upstream {
  baseUrl: string;
  /** Its tokens are paid for by a plan, and have no price. */
  subscription?: boolean;
  /** What the CLI puts before its models' names, as in `openai/gpt-5`. */
  provider?: string;
  /** Its API may be one that we do not know, so requests that cannot be metered are passed on. */
  anyRoute?: boolean;
  /** Whether the request carries the stand-in. */
  admits(request: ModelRequest): boolean;
  /** Puts the real credential in place of the stand-in, in `url` or `headers`. */
  authorize(request: { method: string; url: URL; headers: OutgoingHttpHeaders; body: Buffer }): Promise<void>;
  /** Hides the real credential in an error's text. */
  mask(text: string): string;
  /** The same for a good answer, where that could quote it. */
  maskAnswer?(): Transform;
}
