import type { Socket } from 'node:net';
import type { Config } from '../core/config';
import { messageOf, Refusal } from '../core/errors';
import type { Home } from '../core/host/home';
import { type Repeating, repeat } from '../core/host/repeat';
import type { Logger } from '../core/log';
import type { DatabaseAddress } from '../store/database';
import { findOutsideDatabase } from '../store/outside-database';
import { withoutCredentials } from '../vcs/upstream';
import { embeddedPostgres } from './embedded/postgres';
import { connectToUi, embeddedTemporal, embeddedTemporalSettings } from './embedded/temporal';
import { DIST_FOLDER } from './package-files';
import { choosePort } from './ports';
import { type TemporalSettings, temporalSettings } from './temporal';

export interface Servers {
  database: DatabaseAddress;
  temporal: TemporalSettings;
  temporalUiUrl?: string;
  /** Of an embedded Temporal: the port on which the plane is to serve its UI, and the way to that UI. */
  embeddedUi?: { port: number; connect(): Socket };
  /** Why the machine's other users can reach the embedded Temporal, if they can. */
  whyExposed?: string;
  /** Starts an embedded one again if it dies. */
  supervise(log: Logger): Repeating;
}

export function needsEmbedded(env: NodeJS.ProcessEnv): boolean {
  return !env.DATABASE_URL || !env.TEMPORAL_ADDRESS;
}

export function refuseDatabase(error: unknown): never {
  if (error instanceof Refusal) throw error;
  throw new Error(`Cannot use the database: ${withoutCredentials(messageOf(error))}\nCheck DATABASE_URL.`);
}

/** The outside services that the environment names, and embedded ones for the rest. */
export async function openServers(
  home: Home,
  config: Config,
  toolsFolder: string,
  env: NodeJS.ProcessEnv,
): Promise<Servers> {
  const outside = env.DATABASE_URL && (await findOutsideDatabase(env, config.database.caFile).catch(refuseDatabase));
  const postgres = outside ? undefined : embeddedPostgres(home, toolsFolder);
  const temporal = env.TEMPORAL_ADDRESS ? undefined : embeddedTemporal(home, toolsFolder, DIST_FOLDER);
  const [databaseUrl, ports] = await Promise.all([postgres?.service.ensure().then(postgres.urlOf), temporal?.ensure()]);
  const embedded = [postgres?.service, temporal].filter((service) => service !== undefined);
  const settings = ports
    ? { ...embeddedTemporalSettings(home, ports), historyDays: config.retention.historyDays }
    : temporalSettings(env);
  const embeddedUi = ports && { port: await choosePort(ports.uiPort), connect: () => connectToUi(settings) };
  return {
    database: outside || { url: databaseUrl as string },
    temporal: settings,
    temporalUiUrl: embeddedUi ? `http://127.0.0.1:${embeddedUi.port}` : config.temporalUiUrl?.replace(/\/+$/, ''),
    embeddedUi,
    whyExposed: temporal?.whyExposed,
    supervise: (log) =>
      repeat(
        500,
        async () => {
          await Promise.all(embedded.filter(({ isAlive }) => !isAlive).map((service) => service.ensure(true)));
        },
        (err) => log.error({ err }, 'an embedded service is down'),
      ),
  };
}
