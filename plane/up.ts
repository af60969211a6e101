import { setMaxListeners } from 'node:events';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { Refusal } from '../core/errors';
import type { HarnessFacts } from '../core/harnesses/harnesses';
import { writePrivate } from '../core/host/files';
import type { Home } from '../core/host/home';
import { isLoopback } from '../core/network/addresses';
import { createApp } from '../mcp-gateway/app';
import type { Gateway } from '../mcp-gateway/context';
import { temporalUiApp } from '../mcp-gateway/temporal-ui/app';
import { UiPasses } from '../mcp-gateway/temporal-ui/passes';
import type { ServiceContext } from '../services/context';
import { checkTriggers } from '../services/github/triggers/start';
import { createEmbedder } from '../services/memory/embedders';
import { Embeddings } from '../services/memory/embeddings';
import { keepMirrorsFresh } from '../services/repos/repos';
import { watchForSilence } from '../services/runs/silent-runners';
import { Outbox } from '../services/temporal/outbox';
import { findSecrets } from '../store/access/run-secrets';
import { syncAllCrons } from '../store/crons/crons';
import { Database, isUnavailable } from '../store/database';
import { type Installation, migrate } from '../store/migrate';
import { tipLog } from '../store/repos/branch-tips';
import { historyStore } from '../store/repos/history-packs';
import { lfsObjectStore } from '../store/repos/lfs-objects';
import { pushLedger } from '../store/repos/pushes';
import { snapshotStore } from '../store/repos/snapshots';
import { wakeWaitingWork } from '../store/upkeep/waiting-work';
import { Wakeups } from '../store/wakeups';
import { Vcs } from '../vcs';
import { checkGitVersion } from '../vcs/git';
import { recoverFromReboot } from './after-reboot';
import { loadConfig } from './config';
import { dropEmbeddedVariables } from './embedded/temporal';
import { createExecutor } from './executor';
import { drain, listen, reachableAt, reservePort } from './http-server';
import { createLog, logRuns } from './log';
import { harnessEnvOf, whyKeyIsHeld } from './logins';
import { startMonitoring } from './monitoring';
import { Operator } from './operator';
import { claimHome, localAdmin } from './own-home';
import { APP_FOLDER, DIST_FOLDER, MIGRATIONS_FOLDER } from './package-files';
import { needsEmbedded, openServers, refuseDatabase } from './servers';
import { connectTemporal } from './temporal';
import { installTools } from './tools';
import { startTracing, tracingProtocol } from './tracing';
import { upstreamCredentials } from './upstream-credentials';

export type Role = 'all' | 'gateway' | 'worker';

export interface UpOptions {
  home: Home;
  host: string;
  port: number;
  role: Role;
  config?: string;
  devTokens: boolean;
  /** For what a person who is waiting should know. */
  say(message: string): void;
}

export interface Plane {
  url: string;
  temporalUiUrl?: string;
  temporalAddress: string;
  /** Rejects if the plane cannot go on. */
  running: Promise<unknown>;
  /** Runs, and embedded services, go on. */
  stop(): Promise<void>;
}

export async function startPlane(options: UpOptions): Promise<Plane> {
  const { home, host, role, say } = options;
  const { env } = process;
  dropEmbeddedVariables(home, env);
  const { config, files } = checkedConfig(options, env);
  const protocol = tracingProtocol(env);
  const embedder = createEmbedder(role === 'worker' ? { embeddingProvider: 'hash' } : config.memory, env);

  await claimHome(home);
  await recoverFromReboot(home);
  const { port, release: releasePort } = await reservePort(options.port, host);
  const url = `http://${reachableAt(host)}:${port}`;
  config.staticUsers.push(localAdmin(home));
  const hasExecutor = role !== 'gateway';
  const serves = role !== 'worker';
  const toolsFolder = needsEmbedded(env) || (hasExecutor && config.executor === 'local') ? await installTools(say) : '';

  const log = createLog(env);
  const opening = openServers(home, config, toolsFolder, env);
  // The worker's code takes as long to load as the embedded services take to start. Loading blocks this process,
  // so on a starved machine a connection to an outside database would time out meanwhile.
  const mayLoad = env.DATABASE_URL ? opening : sleep(20);
  const [servers, workerModule] = await Promise.all([
    opening,
    hasExecutor ? mayLoad.then(() => import('./worker')) : undefined,
    checkGitVersion(),
  ]);
  if (servers.whyExposed)
    say(`Other users of this machine can reach the embedded Temporal. "metaprompt doctor" says what to do.`);
  const database = new Database(servers.database, log);
  const migrating = migrateAtStart(database).catch(refuseDatabase);
  const [installation, temporal, tracing] = await Promise.all([
    migrating,
    connectTemporal(servers.temporal),
    startTracing(database, protocol),
  ]);
  logRuns(database);
  const taskQueue = `metaprompt-${installation.id}`;
  const launchSecret = config.runTokenSecret ?? installation.secret;
  const outbox = new Outbox(database, temporal, taskQueue);

  const vcs = new Vcs({
    cacheFolder: home.path('cache'),
    appFolder: APP_FOLDER,
    store: snapshotStore(database),
    histories: historyStore(database),
    lfsObjects: lfsObjectStore(database),
    tips: tipLog(database),
    ledger: pushLedger(database),
    log,
    secretsOf: (run) => findSecrets(database, config, run),
    credentialFor: upstreamCredentials(config),
  });
  const { url: databaseUrl, directUrl = '' } = servers.database;
  const serviceAddresses = [databaseUrl, directUrl, servers.temporal.address, servers.temporalUiUrl ?? ''];
  const executor = hasExecutor
    ? await createExecutor({
        config,
        log,
        home,
        vcs,
        env,
        toolsFolder,
        harnessEnv: (harness: HarnessFacts) => harnessEnvOf(home, env, harness),
        distFolder: DIST_FOLDER,
        planeUrl: config.planeUrl ?? url,
        serviceAddresses,
        privateFiles: files,
        installationId: installation.id,
      })
    : undefined;

  const draining = new AbortController();
  setMaxListeners(0, draining.signal);
  const wakeups = new Wakeups(database);
  const workflowsUrl =
    servers.temporalUiUrl && `${servers.temporalUiUrl}/namespaces/${servers.temporal.namespace}/workflows`;
  const context: ServiceContext = {
    config,
    database,
    wakeups,
    vcs,
    launchSecret,
    serviceAddresses,
    draining: draining.signal,
    whyNotReady: (harness) => executor?.whyNotReady(harness),
    whyNoImages: () => executor?.whyNoImages?.(),
    whyHoldsKey: (harness) =>
      whyKeyIsHeld(config, harness, harnessEnvOf(home, env, harness), !executor || config.executor !== 'local'),
  };
  const gateway: Gateway = {
    ...context,
    home,
    embeddings: new Embeddings(database, embedder),
    temporal,
    listenHost: host,
    workflowsUrl,
    temporalUi: servers.embeddedUi && { url: servers.temporalUiUrl as string, passes: new UiPasses() },
    operator: { check: (signal) => operator.check(signal), clean: (request) => operator.clean(request) },
  };
  const operator = new Operator(gateway, { home, role, env, temporal, taskQueue });
  const monitoring = startMonitoring(gateway, temporal, role, env);
  await Promise.all([wakeups.start(), serves && gateway.embeddings.start()]);

  const pageUrl = (config.publicUrl ?? (serves ? url : (config.planeUrl as string))).replace(/\/+$/, '');
  const worker =
    executor &&
    (await workerModule?.startWorker(
      { ...context, executor, temporal, taskQueue, pageUrl, deliver: (message) => outbox.carry(message) },
      servers.temporal,
      () => outbox.resend(0),
      tracing?.activities,
    ));
  if (worker) await Promise.all([database.transaction(syncAllCrons), database.transaction(wakeWaitingWork)]);
  releasePort();
  const server = await listen(
    createServer(
      { requestTimeout: 0, keepAliveTimeout: 75_000 },
      monitoring.inFrontOf(createApp(serves ? gateway : undefined)),
    ),
    port,
    host,
  );
  // V8 would let each heap grow fourfold between collections. Set earlier, the flag would void Node's own code cache.
  setFlagsFromString('--heap-growing-percent=50');
  const { embeddedUi } = servers;
  const uiServer =
    embeddedUi &&
    (await listen(createServer(temporalUiApp(gateway, url, embeddedUi.connect)), embeddedUi.port, '127.0.0.1'));
  writePrivate(home.urlFile, `${config.planeUrl && role === 'worker' ? config.planeUrl : url}\n`);
  // These are about this very process: its services, its disk and mirrors, and the runners that it hears. A Schedule
  // reaches only one worker, so it suits only the rest of the periodic work, which is in `activities/upkeep`.
  const backgroundTasks = [
    servers.supervise(log),
    ...operator.start(),
    ...keepMirrorsFresh(context),
    ...(serves ? [watchForSilence(context), gateway.embeddings] : []),
  ];

  return {
    url,
    temporalUiUrl: servers.temporalUiUrl,
    temporalAddress: servers.temporal.address,
    running: worker?.running ?? new Promise(() => {}),
    async stop() {
      draining.abort();
      uiServer?.close().closeAllConnections();
      await Promise.all([drain(server), worker?.stop(), ...backgroundTasks.map((task) => task.stop())]);
      await Promise.all([outbox.close(), vcs.stop(), wakeups.close(), tracing?.stop(), monitoring.close()]);
      await Promise.all([database.close(), temporal.connection.close()]);
    },
  };
}

/** The rest of the start blocks this process meanwhile. On a starved machine, that can time out the first connection. */
function migrateAtStart(database: Database): Promise<Installation> {
  return migrate(database, MIGRATIONS_FOLDER).catch((error) => {
    if (!isUnavailable(error)) throw error;
    return migrate(database, MIGRATIONS_FOLDER);
  });
}

/** Refuses what cannot work before anything is started. */
function checkedConfig(options: UpOptions, env: NodeJS.ProcessEnv): ReturnType<typeof loadConfig> {
  const { home, host, role } = options;
  if (options.devTokens && !isLoopback(host))
    throw new Refusal(
      400,
      'The dev tokens are public, so --dev-tokens works only on loopback. Leave out --host, or list staticUsers in the config.',
    );
  if (role !== 'all' && needsEmbedded(env))
    throw new Refusal(
      400,
      `--role ${role} shares its state with other processes, so it needs DATABASE_URL and TEMPORAL_ADDRESS.`,
    );
  if (env.DATABASE_DIRECT_URL && !env.DATABASE_URL)
    throw new Refusal(400, 'DATABASE_DIRECT_URL is only for listening. Set DATABASE_URL too.');
  const { config, files } = loadConfig(home, options.config, options.devTokens, env);
  if (role === 'worker' && !config.planeUrl)
    throw new Refusal(400, '--role worker needs METAPROMPT_PLANE_URL, where its runners reach a gateway.');
  checkTriggers(config);
  return { config, files };
}
