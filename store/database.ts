import { EventEmitter } from 'node:events';
import pg from 'pg';
import { KeyedLimit } from '../core/host/keyed-limit';
import type { Logger } from '../core/log';
import type { TemporalMessage } from '../core/protocol/messages';
import { storable } from '../core/text';
import type { PlaneEvents } from './events';
import { closeWhenSilent, SILENCE } from './silence';

export abstract class Queryable {
  /** Rows come with camelCase keys, times in epoch milliseconds, and `undefined` for null. */
  abstract query<Row = never>(sql: string, values?: unknown[]): Promise<Row[]>;

  async first<Row>(sql: string, values?: unknown[]): Promise<Row | undefined> {
    return (await this.query<Row>(sql, values))[0];
  }

  /** For a statement that always returns a row. */
  async one<Row>(sql: string, values?: unknown[]): Promise<Row> {
    return (await this.first(sql, values)) as Row;
  }

  /** The first column of each row. */
  async column<Value>(sql: string, values?: unknown[]): Promise<Value[]> {
    return (await this.query<Record<string, Value>>(sql, values)).map((row) => Object.values(row)[0] as Value);
  }

  async value<Value>(sql: string, values?: unknown[]): Promise<Value | undefined> {
    return (await this.column<Value>(sql, values))[0];
  }

  /** The value, or 0 if there is none. */
  async number(sql: string, values?: unknown[]): Promise<number> {
    return (await this.value<number>(sql, values)) ?? 0;
  }

  /** Whether the statement returns any row. */
  async exists(sql: string, values?: unknown[]): Promise<boolean> {
    return (await this.query(sql, values)).length > 0;
  }
}

export interface OutboxEntry {
  id: number;
  message: TemporalMessage;
}

export interface DatabaseAddress {
  url: string;
  /** Given if `url` may be a pooler's, whose connections keep nothing from one transaction to the next. */
  directUrl?: string;
}

export const NOTIFY_CHANNEL = 'metaprompt';

/** A process that vanishes or freezes in a transaction would hold its locks against all others. */
const BEGIN = `begin; set local idle_in_transaction_session_timeout = '30s'`;

const CONNECTIONS = 12;
const CONNECTIONS_PER_OWNER = 3;

const { INT8, TIMESTAMPTZ } = pg.types.builtins;
const parseTime = pg.types.getTypeParser(TIMESTAMPTZ);
const types = new pg.TypeOverrides();
types.setTypeParser(INT8, Number);
types.setTypeParser(TIMESTAMPTZ, (text) => parseTime(text).getTime());

const statements = new Map<string, { name: string; keys?: string[] }>();

async function run<Row>(
  client: pg.Pool | pg.PoolClient,
  isPooled: boolean,
  sql: string,
  given: unknown[] = [],
): Promise<Row[]> {
  // Postgres refuses a NUL, and an activity that quotes an agent would be tried again for ever.
  const values = given.map((value) => (typeof value === 'string' && value.includes('\0') ? storable(value) : value));
  // A named statement is parsed once for each connection, which a pooler does not keep.
  const statement = statements.get(sql) ?? { name: `s${statements.size}` };
  statements.set(sql, statement);
  const name = isPooled ? undefined : statement.name;
  const { rows, fields } = await client.query({ name, text: sql, values, rowMode: 'array' });
  statement.keys ??= fields.map(({ name }) => name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase()));
  const { keys } = statement;
  return rows.map((row) => Object.fromEntries(keys.map((key, index) => [key, row[index] ?? undefined])) as Row);
}

export class Transaction extends Queryable {
  readonly messages: TemporalMessage[] = [];
  readonly topics = new Set<string>();
  readonly events: [keyof PlaneEvents, PlaneEvents[keyof PlaneEvents][0]][] = [];

  constructor(
    private readonly client: pg.PoolClient,
    private readonly isPooled: boolean,
  ) {
    super();
  }

  query<Row = never>(sql: string, values?: unknown[]): Promise<Row[]> {
    return run<Row>(this.client, this.isPooled, sql, values);
  }

  /** Delivers a message to Temporal if, and only if, the transaction commits. */
  send(message: TemporalMessage): void {
    this.messages.push(message);
  }

  /** Wakes those who wait on this topic, on commit. */
  notify(topic: string): void {
    this.topics.add(topic);
  }

  /** Tells this process's logs, metrics and traces, on commit. */
  emit<Name extends keyof PlaneEvents>(name: Name, event: PlaneEvents[Name][0]): void {
    this.events.push([name, event]);
  }
}

export class Database extends Queryable {
  readonly address: DatabaseAddress;
  readonly pool: pg.Pool;
  readonly events = new EventEmitter<PlaneEvents>();
  /** Set by the outbox. Called with a transaction's messages once they are committed. */
  onCommitted: (entries: OutboxEntry[]) => void = () => {};
  private readonly owners = new KeyedLimit(CONNECTIONS_PER_OWNER);

  constructor(
    address: DatabaseAddress | string,
    readonly log: Logger,
    readonly silence = SILENCE,
  ) {
    super();
    this.address = typeof address === 'string' ? { url: address } : address;
    this.pool = new pg.Pool({
      connectionString: this.address.url,
      types,
      max: CONNECTIONS,
      connectionTimeoutMillis: 20_000,
      idleTimeoutMillis: 300_000,
      keepAlive: true,
      // So that idle connections to a server that has vanished leave the pool before a query meets them.
      keepAliveInitialDelayMillis: 10_000,
      onConnect: (client) => closeWhenSilent(client as pg.Client, this.address, silence, log),
    });
    // A broken connection fails its own query. Without a listener, its error event would also end the process.
    this.pool.on('error', () => {});
    this.pool.on('connect', (client) => client.on('error', () => {}));
  }

  query<Row = never>(sql: string, values?: unknown[]): Promise<Row[]> {
    return run<Row>(this.pool, !!this.address.directUrl, sql, values);
  }

  /** `body` may run again, if Postgres picks it as the victim of a deadlock. */
  async transaction<Result>(body: (transaction: Transaction) => Promise<Result>): Promise<Result> {
    for (let tries = 1; ; tries++) {
      try {
        return await this.attempt(body);
      } catch (error) {
        if (!(error instanceof pg.DatabaseError && error.code === '40P01') || tries === 5) throw error;
      }
    }
  }

  /** For a transaction that locks an owner's slots. Many that wait for that lock would take every connection. */
  transactionFor<Result>(owner: string, body: (transaction: Transaction) => Promise<Result>): Promise<Result> {
    return this.owners.run(owner, () => this.transaction(body));
  }

  private async attempt<Result>(body: (transaction: Transaction) => Promise<Result>): Promise<Result> {
    const client = await this.pool.connect();
    const transaction = new Transaction(client, !!this.address.directUrl);
    const { messages, topics, events } = transaction;
    try {
      await client.query(BEGIN);
      const result = await body(transaction);
      const sql = 'insert into outbox (message) select jsonb_array_elements($1) returning id, message';
      const entries = messages.length ? await transaction.query<OutboxEntry>(sql, [JSON.stringify(messages)]) : [];
      const notices = [...topics].map((topic) => `notify ${NOTIFY_CHANNEL}, ${pg.escapeLiteral(topic)};`);
      await client.query(`${notices.join('')}commit`);
      this.onCommitted(entries);
      for (const [name, event] of events) this.emit(name, event);
      return result;
    } catch (error) {
      await client.query('rollback').catch(() => {});
      throw error;
    } finally {
      client.release();
    }
  }

  /** A listener that throws must not fail the work that emitted the event. */
  emit<Name extends keyof PlaneEvents>(name: Name, event: PlaneEvents[Name][0]): void {
    try {
      (this.events as EventEmitter).emit(name, event);
    } catch (err) {
      this.log.warn({ err, event: name }, 'cannot record an event');
    }
  }

  close(): Promise<void> {
    return this.pool.end();
  }
}

/** Held until the transaction ends. */
export async function lock(transaction: Transaction, name: string): Promise<void> {
  await transaction.query('select pg_advisory_xact_lock(hashtextextended($1, 0))', [name]);
}

/** Whether an error means that Postgres is away, so that the same call may work later. */
export function isUnavailable(error: unknown): boolean {
  const { code = '', message = '' } = error as NodeJS.ErrnoException;
  return (
    /^(08|25P03|53|57P|ECONN|EPIPE|ETIMEDOUT|ENOTFOUND|EAI_AGAIN)/.test(code) ||
    /Connection terminated|not queryable|timeout exceeded when trying to connect|Cannot use a pool after/.test(message)
  );
}
