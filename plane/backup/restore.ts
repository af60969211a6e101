import { existsSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { resolve } from 'node:path';
import { runFolder } from '../../activities/executors/local/runners';
import { messageOf } from '../../core/errors';
import { syncDisk } from '../../core/host/durable';
import { namesIn, readJson, removeFolder } from '../../core/host/files';
import { Home } from '../../core/host/home';
import { Database } from '../../store/database';
import { migrate } from '../../store/migrate';
import { endAttempt, findLiveAttempts, findLiveRunIds } from '../../store/runs/attempts';
import { updateStatistics } from '../../store/upkeep/server';
import { embeddedPostgres } from '../embedded/postgres';
import { stopService } from '../embedded/service';
import { createLog } from '../log';
import { claimHome } from '../own-home';
import { MIGRATIONS_FOLDER } from '../package-files';
import { installTools } from '../tools';
import { DUMP_FILE, MANIFEST_FILE, type Manifest, postgresTool, tar } from './archive';

const DRAFT = 'restore.draft';

/** Makes a new home from a backup. It is put together aside, so a failure leaves the folder empty. */
export async function restore(home: Home, given: string, say: (message: string) => void): Promise<Manifest> {
  const file = resolve(given);
  if (!existsSync(file)) throw new Error(`${file} does not exist.`);
  if (namesIn(home.root).some((name) => ![DRAFT, 'plane.lock', 'lost+found'].includes(name)))
    throw new Error(
      `${home.root} is not empty, and restore overwrites nothing. Move it aside, or choose another --home.`,
    );
  const toolsFolder = await installTools(say);
  await claimHome(home);

  const draft = new Home(home.path(DRAFT));
  const discard = async (): Promise<void> => {
    await stopService(draft, 'postgres');
    await removeFolder(draft.root);
  };
  await discard();
  mkdirSync(draft.root, { mode: 0o700 });
  try {
    await tar('-xzpf', file, '--no-same-owner', '-C', draft.root).catch((error) => {
      throw new Error(`it cannot be unpacked (${messageOf(error).trim()})`);
    });
    const manifest = readJson<Manifest>(draft.path(MANIFEST_FILE));
    if (!manifest) throw new Error('it was not made by "metaprompt backup"');

    const postgres = embeddedPostgres(draft, toolsFolder);
    const url = postgres.urlOf(await postgres.service.ensure());
    await postgresTool({ home: draft, toolsFolder, url }, 'pg_restore', '--single-transaction', draft.path(DUMP_FILE));
    await prepareDatabase(draft, url);
    await stopService(draft, 'postgres');

    for (const name of [MANIFEST_FILE, DUMP_FILE, 'services']) rmSync(draft.path(name), { recursive: true });
    for (const name of namesIn(draft.root)) renameSync(draft.path(name), home.path(name));
    syncDisk(home.root);
    return manifest;
  } catch (error) {
    throw new Error(`Nothing was restored from ${file}: ${messageOf(error)}`);
  } finally {
    await discard();
  }
}

/** The runners that were at work are not here, and the plane is spared the wait for their silence. */
async function prepareDatabase(home: Home, url: string): Promise<void> {
  const database = new Database(url, createLog(process.env));
  try {
    await migrate(database, MIGRATIONS_FOLDER);
    for (const { runId, attempt } of await findLiveAttempts(database, await findLiveRunIds(database))) {
      if (existsSync(runFolder(home, runId))) continue;
      await database.transaction((transaction) =>
        endAttempt(transaction, runId, attempt, { kind: 'paused', reason: 'the plane was restored from a backup' }),
      );
    }
    // A dump has no statistics, and without them the first queries are planned badly.
    await updateStatistics(database);
  } finally {
    await database.close();
  }
}
