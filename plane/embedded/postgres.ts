import { execFile } from 'node:child_process';
import { existsSync, renameSync, rmSync, statSync } from 'node:fs';
import { uptime, userInfo } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import pg from 'pg';
import { orUndefined } from '../../core/errors';
import { syncPath, writeDurably } from '../../core/host/durable';
import { readIfPresent } from '../../core/host/files';
import type { Home } from '../../core/host/home';
import { newToken } from '../../core/host/ids';
import { POSTGRES_MAJOR } from '../tools';
import { Service, serviceEnv } from './service';

type Ports = { port: number };

/** Postgres refuses root, so for root it runs in a user namespace where root goes by another id. */
const AS_NON_ROOT = process.getuid?.() === 0 ? ['unshare', '--user', '--map-user=65534', '--map-group=65534'] : [];

export function embeddedDatabaseUrl(home: Home, { port }: Ports): string {
  return `postgresql://metaprompt:${readIfPresent(home.path('postgres-password'))}@127.0.0.1:${port}/postgres?sslmode=disable`;
}

/** What is wrong, and what to do. */
export function whyNotOpenable(home: Home): [string, string] | undefined {
  const major = readIfPresent(home.path('postgres', 'PG_VERSION'))?.trim() ?? POSTGRES_MAJOR;
  if (major === POSTGRES_MAJOR) return undefined;
  const isNewer = Number(major) > Number(POSTGRES_MAJOR);
  return [
    `The database is from ${isNewer ? 'a newer' : 'an older'} release: it is of PostgreSQL ${major}, and this one has ${POSTGRES_MAJOR}.`,
    isNewer
      ? 'Upgrade Metaprompt, or restore a backup from before the upgrade.'
      : 'Run "metaprompt backup" with that release, and "metaprompt restore" with this one.',
  ];
}

export function embeddedPostgres(
  home: Home,
  toolsFolder: string,
): { service: Service<Ports>; urlOf(ports: Ports): string } {
  const data = home.path('postgres');
  const passwordFile = home.path('postgres-password');
  if (!readIfPresent(passwordFile)) writeDurably(passwordFile, newToken());
  const urlOf = (ports: Ports): string => embeddedDatabaseUrl(home, ports);
  const command = (program: string): string[] => [...AS_NON_ROOT, join(toolsFolder, 'bin', program)];

  const service = new Service<Ports>(home, {
    name: 'postgres',
    portNames: ['port'],
    async prepare() {
      const obstacle = whyNotOpenable(home);
      if (obstacle) throw new Error(obstacle.join('\n'));
      // After a power cut the file may be empty, or name what is now another process. Postgres would then not start.
      const pidFile = join(data, 'postmaster.pid');
      if ((statSync(pidFile, { throwIfNoEntry: false })?.mtimeMs ?? Infinity) < Date.now() - uptime() * 1000)
        rmSync(pidFile);
      if (existsSync(data)) return;
      if (!orUndefined(userInfo))
        throw new Error(
          `Postgres needs an account for user id ${process.getuid?.()}. Add one to /etc/passwd, or set DATABASE_URL.`,
        );
      // Beside its final place, so that an interrupted first start leaves nothing half made.
      const draft = `${data}.draft`;
      rmSync(draft, { recursive: true, force: true });
      const [program, ...args] = [
        ...command('initdb'),
        '-D',
        draft,
        '-U',
        'metaprompt',
        `--pwfile=${passwordFile}`,
        '--auth=scram-sha-256',
        '--encoding=UTF8',
        '--locale-provider=builtin',
        '--builtin-locale=C.UTF-8',
      ];
      await promisify(execFile)(program as string, args, { env: serviceEnv(home), cwd: home.root });
      renameSync(draft, data);
      syncPath(home.root);
    },
    argv: ({ port }) => [
      ...command('postgres'),
      '-D',
      data,
      '-h',
      '127.0.0.1',
      '-p',
      String(port),
      '-k',
      '',
      '-c',
      'jit=off',
      '-c',
      'log_checkpoints=off',
      '-c',
      'log_min_error_statement=panic',
    ],
    async probe(ports) {
      const client = new pg.Client({ connectionString: urlOf(ports), connectionTimeoutMillis: 5000 });
      await client.on('error', () => {}).connect();
      await client.end();
    },
  });
  return { service, urlOf };
}
