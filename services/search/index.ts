// Keeps the index of run.list's search. A Schedule does most of the work, and each search does what is left.
import { setTimeout as sleep } from 'node:timers/promises';
import { MINUTE_MS } from '../../core/duration';
import { Refusal } from '../../core/errors';
import { SecretSearch } from '../../core/host/secret-search';
import type { RunRecord } from '../../core/runs/run';
import { findSecrets } from '../../store/access/run-secrets';
import { type Database, isUnavailable } from '../../store/database';
import { findSnapshot } from '../../store/repos/snapshots';
import { addPaths, findPathsDue, hasBacklog, indexBatch, lastInBacklog, postponePaths } from '../../store/search/terms';
import { changedPaths } from '../../vcs/swarm-branch';
import type { ServiceContext } from '../context';
import { loadWork } from '../runs/results';

/** Each run's paths cost some git processes, and an upgrade can bring the runs of years. */
const PATHS_AT_A_STRETCH_MS = 5 * MINUTE_MS;
const PATHS_WAIT_MS = 10_000;
const PATHS_BATCH = 20;

/** Each process reads paths once at a time. `awaited` settles when searches should stop waiting for that. */
const readings = new WeakMap<Database, { done: Promise<void>; awaited: Promise<void> }>();

/** A run's own change: from where it started to where it ended. */
async function pathsOf(context: ServiceContext, run: RunRecord): Promise<string[]> {
  const [{ repo, head }, start, secrets] = await Promise.all([
    loadWork(context, run),
    findSnapshot(context.database, run.startSnapshotId ?? run.inherited.snapshotId),
    findSecrets(context.database, context.config, run),
  ]);
  if (start) await repo.load([start.id]);
  const search = new SecretSearch(secrets);
  return (await changedPaths(repo.gitDir, start?.head ?? repo.base, head)).map((path) => search.maskText(path));
}

async function readPaths(context: ServiceContext): Promise<void> {
  const { database, draining } = context;
  for (const until = Date.now() + PATHS_AT_A_STRETCH_MS; Date.now() < until; ) {
    const runs = await findPathsDue(database, PATHS_BATCH);
    if (runs.length === 0) return;
    for (const run of runs) {
      if (draining.aborted) return;
      try {
        await addPaths(database, run.id, await pathsOf(context, run));
      } catch (err) {
        if (draining.aborted || isUnavailable(err)) throw err;
        database.log.warn({ err, runId: run.id }, "cannot read a run's changed paths for the search");
        await postponePaths(database, run.id);
      }
    }
  }
}

function startReadingPaths(context: ServiceContext): { done: Promise<void>; awaited: Promise<void> } {
  const { database } = context;
  const known = readings.get(database);
  if (known) return known;
  const done = readPaths(context)
    .catch((err) => database.log.warn({ err }, 'cannot index changed paths'))
    .finally(() => readings.delete(database));
  const reading = { done, awaited: Promise.race([done, sleep(PATHS_WAIT_MS, undefined, { ref: false })]) };
  readings.set(database, reading);
  return reading;
}

/** Stops at the end of the backlog as it was, since a busy plane keeps adding to it. */
async function indexWords({ database, draining }: ServiceContext): Promise<void> {
  for (const last = await lastInBacklog(database); last && (await hasBacklog(database, last)); ) {
    if (draining.aborted) throw new Refusal(503, 'the plane is stopping; try again');
    await indexBatch(database);
  }
}

export async function indexRuns(context: ServiceContext): Promise<void> {
  await indexWords(context);
  await startReadingPaths(context).done;
}

/** Indexes all words, and the paths of the newest runs. Those of a long backlog go on in the background. */
export async function prepareSearch(context: ServiceContext): Promise<void> {
  await indexWords(context);
  // A reading that was just ending may have missed the runs that were indexed now.
  await readings.get(context.database)?.awaited;
  await startReadingPaths(context).awaited;
}
