import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { type Database, NOTIFY_CHANNEL } from './database';

/** What a transaction can announce. */
export const topics = {
  /** Its status or summary changed. */
  run: (runId: string): string => `run:${runId}`,
  log: (runId: string): string => `log:${runId}`,
  /** Its runner has new orders. */
  orders: (runId: string): string => `orders:${runId}`,
  /** Its model proxy should report now, as others need some of the budget that it holds. */
  reservation: (runId: string): string => `reservation:${runId}`,
  /** Its runner has replied, or its attempt has ended. */
  replies: (runId: string): string => `replies:${runId}`,
  /** A party's log has grown. */
  events: (partyId: string): string => `events:${partyId}`,
  signal: (partyId: string, name: string): string => `signal:${partyId}:${name}`,
  /** It was released or broken. */
  barrier: (partyId: string, name: string): string => `barrier:${partyId}:${name}`,
  closed: (partyId: string): string => `closed:${partyId}`,
  /** Its Schedule in Temporal now matches its row. */
  cron: (cronId: string): string => `cron:${cronId}`,
};

export interface WaitOptions {
  timeoutMs?: number;
  signal: AbortSignal;
}

/** An announcement is its topic, or JSON of a topic and some news. */
type Listener = (news?: unknown) => void;

const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Parks waiters on one LISTEN connection, so that they cost no queries while they idle. */
export class Wakeups {
  private readonly waiters = new Map<string, Set<Listener>>();
  private client?: pg.Client;
  private closed = false;

  constructor(private readonly database: Database) {}

  async start(): Promise<void> {
    const { address, silence } = this.database;
    const client = new pg.Client({
      connectionString: address.directUrl ?? address.url,
      application_name: 'metaprompt waits',
      keepAlive: true,
      connectionTimeoutMillis: 10_000,
      query_timeout: silence.answerMs,
    });
    client.on('error', () => {});
    let caughtUp = false;
    client.on('notification', ({ payload = '' }) => {
      const { topic, news } = payload.startsWith('{') ? JSON.parse(payload) : { topic: payload, news: undefined };
      for (const wake of this.waiters.get(topic) ?? []) wake(caughtUp ? news : undefined);
    });
    await client.connect();
    this.client = client;
    // A connection that goes mute raises no error by itself.
    const ping = setInterval(() => client.query('').catch(() => client.connection.stream.destroy()), silence.quietMs);
    client.once('end', () => {
      clearInterval(ping);
      void this.reconnect();
    });
    await client.query(`listen ${NOTIFY_CHANNEL}`).catch(() => client.connection.stream.destroy());
    // What was announced while nobody listened is found by reading again.
    for (const waiting of this.waiters.values()) for (const wake of waiting) wake();
    caughtUp = true;
  }

  private async reconnect(): Promise<void> {
    while (!this.closed) {
      try {
        return await this.start();
      } catch {
        await sleep(250);
      }
    }
  }

  /** Calls `listener` at each announcement, and with no news when some may have been missed. Returns what stops it. */
  listen(watched: readonly string[], listener: Listener): () => void {
    for (const topic of watched) this.waiters.set(topic, (this.waiters.get(topic) ?? new Set()).add(listener));
    return () => {
      for (const topic of watched) {
        const waiting = this.waiters.get(topic);
        if (waiting?.delete(listener) && waiting.size === 0) this.waiters.delete(topic);
      }
    };
  }

  /**
   * Reads, and reads again at each announcement, until `done` or the time-out. Returns the last
   * reading, and throws if `signal` aborts.
   */
  async until<Value>(
    watched: readonly string[],
    read: () => Promise<Value>,
    done: (value: Value) => boolean,
    { timeoutMs, signal }: WaitOptions,
  ): Promise<Value> {
    let stale = false;
    let expired = timeoutMs === 0;
    let resume = (): void => {};
    const wake = (): void => {
      stale = true;
      resume();
    };
    const expire = (): void => {
      expired = true;
      resume();
    };
    const timer = timeoutMs ? setTimeout(expire, Math.min(timeoutMs, LONGEST_TIMER_MS)) : undefined;
    signal.addEventListener('abort', wake);
    const stopListening = this.listen(watched, wake);
    try {
      for (;;) {
        signal.throwIfAborted();
        stale = false;
        const value = await read();
        if (done(value) || expired) return value;
        if (!stale)
          await new Promise<void>((resolve) => {
            resume = resolve;
          });
        if (!stale) return value;
      }
    } finally {
      clearTimeout(timer);
      signal.removeEventListener('abort', wake);
      stopListening();
    }
  }

  async close(): Promise<void> {
    this.closed = true;
    await this.client?.end();
  }
}
