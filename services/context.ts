import type { Caller } from '../core/access/callers';
import type { Config } from '../core/config';
import type { Refusal } from '../core/errors';
import type { HarnessFacts } from '../core/harnesses/harnesses';
import type { Database } from '../store/database';
import type { IdempotencyKey } from '../store/idempotency';
import type { Wakeups } from '../store/wakeups';
import type { Vcs } from '../vcs';

/** What every service works with, whether a tool or an activity calls it. */
export interface ServiceContext {
  config: Config;
  database: Database;
  wakeups: Wakeups;
  vcs: Vcs;
  launchSecret: string;
  /** Of Postgres and Temporal, which nothing that a user configures may reach. */
  serviceAddresses: string[];
  /** Why a harness cannot run. Only a process that has the executor knows; elsewhere the launch finds out. */
  whyNotReady(harness: HarnessFacts): string | undefined;
  /** The same for any image. */
  whyNoImages(): string | undefined;
  /** Why the harness's agent can read a real key, if it can. */
  whyHoldsKey(harness: HarnessFacts): string | undefined;
  /** Aborts when this process stops, so that waiting callers retry on another replica. */
  draining: AbortSignal;
}

/** Work that is done on someone's behalf, with their rights. */
export interface Call extends ServiceContext {
  caller: Caller;
  signal: AbortSignal;
  /** The longest that the caller can be kept waiting. */
  maxWaitMs?: number;
  idempotency?: IdempotencyKey;
  /** Set if the call may not start work that lands: what it is then told. */
  noLanding?: Refusal;
}
