import type { Socket } from 'node:net';
import pg from 'pg';
import type { Logger } from '../core/log';

/** A connection that has gone mute is given up within the sum of these. */
export interface SilenceLimits {
  /** How long it may be quiet before Postgres is asked about it. */
  quietMs: number;
  /** How long Postgres has to answer that. */
  answerMs: number;
}

export const SILENCE: SilenceLimits = { quietMs: 15_000, answerMs: 15_000 };

/**
 * Cuts a connection that awaits an answer on which Postgres is not working, which fails its query. A time-out
 * on queries would also end those that are only slow, and TCP keep-alive is off while sent data is unacknowledged.
 */
export async function closeWhenSilent(
  client: pg.Client,
  { url, directUrl }: { url: string; directUrl?: string },
  limits: SilenceLimits,
  log: Logger,
): Promise<void> {
  const socket = client.connection.stream as Socket;
  const isWaiting = (): boolean => !(client as { readyForQuery?: boolean }).readyForQuery;
  let pid: number | undefined;
  socket.setTimeout(limits.quietMs).on('timeout', async () => {
    if (!isWaiting()) return;
    const { bytesRead } = socket;
    // Behind a pooler any backend may have the query, so each one that has long been at work counts.
    const backends = directUrl
      ? `datname = current_database() and query_start < now() - interval '${limits.quietMs / 2} ms'`
      : `pid = ${pid ?? 0}`;
    if (
      (await isAtWork(directUrl ?? url, backends, limits.answerMs)) ||
      socket.bytesRead > bytesRead ||
      socket.destroyed
    )
      return void socket.setTimeout(limits.quietMs);
    log.warn({ backend: pid }, 'a connection to Postgres has gone silent, and is given up');
    socket.destroy();
  });
  // The id that came with the handshake may be a pooler's own.
  pid = (await client.query<{ pid: number }>('select pg_backend_pid() as pid')).rows[0]?.pid;
}

/** Asks on a new connection, as those of the pool may all be mute or taken. */
async function isAtWork(url: string, backends: string, answerMs: number): Promise<boolean> {
  const probe = new pg.Client({ connectionString: url, application_name: 'metaprompt probe' }).on('error', () => {});
  const timer = setTimeout(() => probe.connection.stream.destroy(), answerMs);
  try {
    await probe.connect();
    const sql = `select from pg_stat_activity where ${backends} and backend_type = 'client backend' and wait_event_type is distinct from 'Client'`;
    return (await probe.query(sql)).rows.length > 0;
  } catch (error) {
    // A server that refuses, as it does with too many connections, is still there.
    return error instanceof pg.DatabaseError;
  } finally {
    void probe.end().then(() => clearTimeout(timer));
  }
}
