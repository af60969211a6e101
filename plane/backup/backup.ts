import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { cp } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import pg from 'pg';
import { readRunner, runFolder } from '../../activities/executors/local/runners';
import { codeOf, messageOf } from '../../core/errors';
import { isInside } from '../../core/host/bubblewrap';
import { syncPath } from '../../core/host/durable';
import { namesIn, removeFolder, writeJson } from '../../core/host/files';
import type { Home } from '../../core/host/home';
import { isAlive } from '../../core/host/processes';
import { version } from '../../package.json';
import { exportSnapshot } from '../../store/upkeep/server';
import { findRunsWithFolders, type RunWithFolder } from '../../store/upkeep/workspaces';
import { embeddedPostgres } from '../embedded/postgres';
import { stopService } from '../embedded/service';
import { dropEmbeddedVariables } from '../embedded/temporal';
import { tryLock } from '../lock';
import { installTools, POSTGRES_MAJOR } from '../tools';
import { DUMP_FILE, MANIFEST_FILE, type Manifest, postgresTool, tar } from './archive';
import { copyStillTemporal } from './still-temporal';

/** What is saved in another way, or belongs to the processes of this machine. */
const NOT_COPIED =
  /^(postgres|temporal\.db|backup\.)|^(cache|runs|trash|logs|services|url|boot-id|plane\.lock)$|\.draft$/;

export interface Backup extends Manifest {
  file: string;
  bytes: number;
}

/** Saves an embedded plane, up or down, in one file that only its owner can read. */
export async function backup(home: Home, given: string, say: (message: string) => void): Promise<Backup> {
  const file = resolve(given);
  dropEmbeddedVariables(home, process.env);
  if (process.env.DATABASE_URL || process.env.TEMPORAL_ADDRESS)
    throw new Error(
      'DATABASE_URL or TEMPORAL_ADDRESS names an outside service. docs/operating.md has the steps for those.',
    );
  if (!['postgres', 'temporal.db'].every((name) => existsSync(home.path(name))))
    throw new Error(
      `${home.root} holds no embedded plane. Check --home, or see docs/operating.md for outside services.`,
    );
  if (existsSync(file)) throw new Error(`${file} exists already. Choose another name.`);
  if (isInside(file, home.root)) throw new Error(`A backup must lie outside the folder that it saves, ${home.root}.`);
  if (!existsSync(dirname(file))) throw new Error(`The folder ${dirname(file)} does not exist. Make it first.`);

  const toolsFolder = await installTools(say);
  const own = await tryLock(home.path('backup.lock'));
  if (!own.release) throw new Error(`Another backup of this home is under way (pid ${own.holder?.pid}).`);
  // If no plane is up, this keeps one from starting meanwhile.
  const planeLock = await tryLock(home.path('plane.lock'));
  const postgres = embeddedPostgres(home, toolsFolder);
  const startsPostgres = !!planeLock.release && !postgres.service.isAlive;
  const [staging, draft] = [home.path('backup.draft'), `${file}.${process.pid}.draft`];
  // The draft is removed after Ctrl-C too.
  process.once('exit', () => rmSync(draft, { force: true }));
  try {
    await removeFolder(staging);
    mkdirSync(staging, { mode: 0o700 });
    writeFileSync(draft, '', { mode: 0o600, flag: 'wx' });
    if (!planeLock.release && !postgres.service.isAlive)
      throw new Error('The embedded Postgres is down. See "metaprompt doctor", and try again.');
    const url = postgres.urlOf(await postgres.service.ensure());
    const runs = await saveServices({ home, toolsFolder, url }, staging);
    await copyMirrors(home, staging);

    // The files of a run that is at work are changing, so that one goes on from its last checkpoint.
    const isStill = ({ id, live }: RunWithFolder): boolean => {
      const runner = readRunner(home, id);
      return existsSync(runFolder(home, id)) && !(live && !planeLock.release) && !(runner && isAlive(runner));
    };
    const folders = runs.filter(isStill).map(({ id }) => `runs/${id}`);
    // An agent can make a file unreadable to its own owner, which would stop tar.
    if (folders.length) await promisify(execFile)('chmod', ['-R', 'u+rX', ...folders], { cwd: home.root });
    const entries = [...namesIn(home.root).filter((name) => !NOT_COPIED.test(name)), ...folders];
    const liveRuns = runs.filter(({ live }) => live).length;
    const manifest: Manifest = { release: version, postgres: POSTGRES_MAJOR, at: new Date().toISOString(), liveRuns };
    writeJson(join(staging, MANIFEST_FILE), manifest);
    const paths = (names: string[]): string[] => names.map((name) => `./${name}`);
    await tar('-czf', draft, '-C', staging, ...paths(namesIn(staging)), '-C', home.root, ...paths(entries));
    syncPath(draft);
    renameSync(draft, file);
    syncPath(dirname(file));
    return { ...manifest, file, bytes: statSync(file).size };
  } catch (error) {
    throw new Error(`No backup was made: ${messageOf(error)}`);
  } finally {
    await removeFolder(staging);
    if (startsPostgres) await stopService(home, 'postgres');
    planeLock.release?.();
    own.release();
  }
}

/** Saves Postgres and Temporal as of one moment. Returns the runs whose folders may hold work that Postgres lacks. */
async function saveServices(postgres: Parameters<typeof postgresTool>[0], staging: string): Promise<RunWithFolder[]> {
  const client = new pg.Client(postgres.url);
  await client.on('error', () => {}).connect();
  try {
    const snapshot = await copyStillTemporal(postgres.home, staging, () => exportSnapshot(client));
    const file = join(staging, DUMP_FILE);
    await postgresTool(postgres, 'pg_dump', '--format=custom', '--compress=0', '--snapshot', snapshot, '--file', file);
    return await findRunsWithFolders(client);
  } finally {
    await client.end();
  }
}

/** A mirror may hold a base that is not in Postgres yet, as in a home that an earlier release wrote. */
async function copyMirrors(home: Home, staging: string): Promise<void> {
  for (const name of namesIn(home.path('cache', 'mirrors'))) {
    const [from, to] = [home.root, staging].map((root) => join(root, 'cache', 'mirrors', name)) as [string, string];
    const packs = (): string => namesIn(join(from, 'objects', 'pack')).join();
    // Refs first, so that each has its objects. A repack moves objects meanwhile, and calls for another try.
    for (let isWhole = false; !isWhole && existsSync(from); ) {
      await removeFolder(to);
      const before = packs();
      try {
        await cp(from, to, {
          recursive: true,
          filter: (path) => path !== join(from, 'objects') && !/\.lock$/.test(path),
        });
        await cp(join(from, 'objects'), join(to, 'objects'), { recursive: true });
        isWhole = packs() === before;
      } catch (error) {
        if (codeOf(error) !== 'ENOENT' || (existsSync(from) && !existsSync(join(from, 'objects')))) throw error;
      }
    }
  }
}
