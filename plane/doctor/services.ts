import { Connection } from '@temporalio/client';
import pg from 'pg';
import { messageOf, Refusal } from '../../core/errors';
import { type Check, failed, passed, warned } from '../../core/operating';
import { pendingMigrations } from '../../store/migrate';
import { findOutsideDatabase } from '../../store/outside-database';
import { describeServer } from '../../store/upkeep/server';
import { withoutCredentials } from '../../vcs/upstream';
import { MIGRATIONS_FOLDER } from '../package-files';
import { connectionOptions, type TemporalSettings } from '../temporal';

const ANSWER_MS = 8000;

/** Reads only. `fix` is for one that does not answer. */
export async function checkPostgres(env: NodeJS.ProcessEnv, caFile: string | undefined, fix: string): Promise<Check> {
  let client: pg.Client | undefined;
  try {
    const { url } = await findOutsideDatabase(env, caFile, ANSWER_MS);
    client = new pg.Client({ connectionString: url, connectionTimeoutMillis: ANSWER_MS, query_timeout: ANSWER_MS });
    await client.on('error', () => {}).connect();
    const { version, readOnly, hasVector } = await describeServer(client);
    if (readOnly) return failed('postgres', 'it is read-only', 'Point DATABASE_URL at the primary.');
    const pending = await pendingMigrations(client, MIGRATIONS_FOLDER);
    const detail = `PostgreSQL ${version}${pending.length ? ', which the next "metaprompt up" will migrate' : ''}`;
    return hasVector
      ? passed('postgres', detail)
      : warned('postgres', `${detail}, without pgvector`, 'Install pgvector, or memory.search goes by words alone.');
  } catch (error) {
    if (error instanceof Refusal) return failed('postgres', ...(error.message.split('\n') as [string, string]));
    return failed('postgres', withoutCredentials(messageOf(error)), fix);
  } finally {
    await client?.end().catch(() => {});
  }
}

export async function checkTemporal(settingsOf: () => TemporalSettings, fix: string): Promise<Check> {
  let connection: Connection | undefined;
  try {
    const settings = settingsOf();
    const { address, namespace } = settings;
    connection = Connection.lazy({ ...connectionOptions(settings), interceptors: [] });
    const { workflowService } = connection;
    const [{ serverVersion }] = await connection.withDeadline(Date.now() + ANSWER_MS, () =>
      Promise.all([workflowService.getSystemInfo({}), workflowService.describeNamespace({ namespace })]),
    );
    return passed('temporal', `Temporal ${serverVersion} at ${address}, namespace ${namespace}`);
  } catch (error) {
    return failed('temporal', messageOf(error), fix);
  } finally {
    await connection?.close();
  }
}
