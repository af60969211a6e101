import { execFile } from 'node:child_process';
import { connect as connectHttp2 } from 'node:http2';
import { connect, type Socket } from 'node:net';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { findBubblewrap } from '../../activities/executors/local/sandbox-check';
import { writeDurably } from '../../core/host/durable';
import { readIfPresent } from '../../core/host/files';
import type { Home } from '../../core/host/home';
import { newToken } from '../../core/host/ids';
import { SEARCH_ATTRIBUTES } from '../../core/protocol/messages';
import type { TemporalSettings } from '../temporal';
import { uiGreeting } from './auth-proxy/guard';
import { Service } from './service';

/** The auth proxy listens on the first, and the plane serves the UI on the second. */
type Ports = { port: number; uiPort: number };

/** With the defaults, each hop from one workflow task to the next takes several times as long. */
const DYNAMIC_CONFIG = [
  'history.transferProcessorMaxPollRPS=500',
  'history.timerProcessorMaxPollRPS=500',
  'matching.numTaskqueueReadPartitions=1',
  'matching.numTaskqueueWritePartitions=1',
  // Has the owners of workflows take turns.
  'matching.enableFairness=true',
];
const OWN_NETWORK = ['--unshare-user-try', '--unshare-net', '--dev-bind', '/', '/'];
const PROBE_MS = 5000;

const keyFileOf = (home: Home): string => home.path('temporal-key');

export function embeddedTemporalSettings(home: Home, { port }: { port: number }): TemporalSettings {
  const apiKey = readIfPresent(keyFileOf(home))?.trim();
  return { address: `127.0.0.1:${port}`, namespace: 'default', apiKey, tls: false };
}

/** In a shell that has the variables of `metaprompt temporal --print-env`, the home's Temporal is still the embedded one. */
export function dropEmbeddedVariables(home: Home, env: NodeJS.ProcessEnv): void {
  if (!env.TEMPORAL_API_KEY || env.TEMPORAL_API_KEY !== readIfPresent(keyFileOf(home))?.trim()) return;
  for (const name of ['ADDRESS', 'NAMESPACE', 'API_KEY', 'TLS']) delete env[`TEMPORAL_${name}`];
}

/** A connection for HTTP requests to the UI, through the auth proxy. */
export function connectToUi({ address, apiKey = '' }: TemporalSettings): Socket {
  const socket = connect(Number(address.split(':')[1]), '127.0.0.1');
  socket.write(uiGreeting(apiKey));
  return socket;
}

/** Why this machine cannot give Temporal a network of its own, or nothing if it can. */
export async function whyNoOwnNetwork(toolsFolder: string): Promise<string | undefined> {
  if (process.platform !== 'linux') return 'only Linux has network namespaces';
  return promisify(execFile)(findBubblewrap(toolsFolder), [...OWN_NETWORK, '/bin/sh', '-c', ':']).then(
    () => undefined,
    (error) => error.stderr?.trim() || error.message,
  );
}

/** Temporal has no authentication, so it runs behind the auth proxy, and where it can in a network of its own. */
export function embeddedTemporal(home: Home, toolsFolder: string, distFolder: string): Service<Ports> {
  const keyFile = keyFileOf(home);
  if (!readIfPresent(keyFile)?.trim()) writeDurably(keyFile, newToken());
  // Bubblewrap passes no signal on, so it has to outlast the one that its whole process group is stopped with.
  const isolation = ['/bin/sh', '-c', `trap '' INT; exec "$@"`, 'sh', findBubblewrap(toolsFolder), ...OWN_NETWORK];

  return new Service<Ports>(home, {
    name: 'temporal',
    portNames: ['port', 'uiPort'],
    inheritedPort: 'port',
    whyExposed: () => whyNoOwnNetwork(toolsFolder),
    argv: (_ports, isExposed) => [
      ...(isExposed ? [] : isolation),
      process.execPath,
      join(distFolder, 'temporal-auth-proxy.cjs'),
      keyFile,
      join(toolsFolder, 'bin', 'temporal'),
      'server',
      'start-dev',
      '--ip=127.0.0.1',
      `--db-filename=${home.path('temporal.db')}`,
      '--sqlite-pragma=journal_mode=WAL',
      '--sqlite-pragma=synchronous=FULL',
      '--log-level=error',
      '--disable-config-file',
      ...DYNAMIC_CONFIG.flatMap((setting) => ['--dynamic-config-value', setting]),
      ...SEARCH_ATTRIBUTES.flatMap((name) => ['--search-attribute', `${name}=Keyword`]),
    ],
    // The auth proxy takes connections from the start, but the settings come from Temporal.
    probe({ port }) {
      const session = connectHttp2(`http://127.0.0.1:${port}`);
      return new Promise<void>((resolve, reject) => {
        session.on('error', reject).once('close', reject).setTimeout(PROBE_MS, reject);
        session.once('remoteSettings', () => resolve());
      }).finally(() => session.destroy());
    },
  });
}
