// Finds out how to connect to a Postgres that the plane did not start, and refuses one on which waits would never wake.
import { randomBytes } from 'node:crypto';
import type pg from 'pg';
import { Refusal } from '../core/errors';
import { within } from '../core/host/promises';
import { connectAsLibpq } from './connection-url';
import type { DatabaseAddress } from './database';

const NOTIFICATION_MS = 5000;

export async function findOutsideDatabase(
  env: NodeJS.ProcessEnv,
  caFile: string | undefined,
  timeoutMs?: number,
): Promise<DatabaseAddress> {
  const clients: pg.Client[] = [];
  const connect = async (given: string): ReturnType<typeof connectAsLibpq> => {
    const connection = await connectAsLibpq(given, caFile, env, timeoutMs);
    clients.push(connection.client);
    return connection;
  };
  try {
    const { client, url } = await connect(env.DATABASE_URL as string);
    if (!env.DATABASE_DIRECT_URL && (await isDirect(client))) return { url };
    const listener = await connect(env.DATABASE_DIRECT_URL || (env.DATABASE_URL as string));
    if (await hears(listener.client, client)) return { url, directUrl: env.DATABASE_DIRECT_URL && listener.url };
    throw new Refusal(
      400,
      env.DATABASE_DIRECT_URL
        ? 'DATABASE_DIRECT_URL does not hear what is announced on DATABASE_URL, so waits would never wake.\nPoint it at the same database on the primary, with no pooler in between.'
        : 'DATABASE_URL passes no notifications on, as with a pooler in transaction mode, so waits would never wake.\nSet DATABASE_DIRECT_URL to the same database, with no pooler in between.',
    );
  } finally {
    for (const client of clients) void client.end().catch(() => {});
  }
}

/** A pooler makes up the process id that comes with the handshake. */
async function isDirect(client: pg.Client): Promise<boolean> {
  const { rows } = await client.query('select pg_backend_pid() as pid');
  return rows[0].pid === (client as { processID?: number }).processID;
}

async function hears(listener: pg.Client, sender: pg.Client): Promise<boolean> {
  const channel = `metaprompt_${randomBytes(8).toString('hex')}`;
  const heard = new Promise<true>((resolve) => listener.once('notification', () => resolve(true)));
  await listener.query(`listen ${channel}`);
  await sender.query(`notify ${channel}`);
  return !!(await within(NOTIFICATION_MS, heard));
}
