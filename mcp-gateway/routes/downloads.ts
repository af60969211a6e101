// Pods share no disk, so their downloads pass through the gateway's. A runner checks the hash of each file that it gets.
import { randomUUID } from 'node:crypto';
import { createReadStream, createWriteStream, existsSync } from 'node:fs';
import { mkdir, rename, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { type Request, Router } from 'express';
import { z } from 'zod';
import { Refusal } from '../../core/errors';
import { diskReserveOf } from '../../core/host/disk';
import { namesIn } from '../../core/host/files';
import { DOWNLOAD_NAME, MAX_DOWNLOAD_BYTES } from '../../core/protocol/downloads';
import { parseOrRefuse } from '../../core/schema';
import { bytesIn, usePackageCache } from '../../services/upkeep/package-caches';
import { runOf } from '../auth/runner';
import type { Gateway } from '../context';
import { sendStream } from './http';
import { runnerJson } from './request-body';

const MEASURE_EVERY_MS = 60_000;

const tool = z.string().regex(/^[a-z]{1,20}$/);
const named = z.object({ tool, name: z.string().regex(DOWNLOAD_NAME) });
const wanted = z.object({ tool, digests: z.array(z.string()) });

export function downloadRoutes({ config, database, home }: Gateway): Router {
  const router = Router();
  const cacheOf = async (request: Request): Promise<string> => usePackageCache(home, await runOf(database, request));
  /** The size of each cache that is being written to: as measured, plus what has come since. */
  const sizes = new Map<string, { measured: Promise<number>; added: number }>();

  async function takeRoom(cache: string, bytes: number): Promise<boolean> {
    if (!sizes.has(cache)) setTimeout(() => sizes.delete(cache), MEASURE_EVERY_MS).unref();
    const size = sizes.get(cache) ?? { measured: bytesIn(cache), added: 0 };
    sizes.set(cache, size);
    // A cache that is over its size is begun afresh when the disk is next cleaned.
    if ((await size.measured) + size.added > config.retention.packageCacheBytes) return false;
    size.added += bytes;
    return !diskReserveOf(home.root, config.limits.diskReserveBytes).isShort;
  }

  // Gives the names under which it has any of these.
  router.post('/', runnerJson, async (request, response) => {
    const cache = await cacheOf(request);
    const { tool, digests } = parseOrRefuse(wanted, request.body);
    const asked = new Set(digests);
    const namesBelow = (registry: string): string[] =>
      namesIn(join(cache, tool, registry)).flatMap((name) => (asked.has(name) ? join(registry, name) : []));
    const registries = namesIn(join(cache, tool)).filter((name) => name.includes('-'));
    response.json(['', ...registries].flatMap(namesBelow));
  });

  router.get('/', async (request, response) => {
    const { tool, name } = parseOrRefuse(named, request.query);
    const file = join(await cacheOf(request), tool, name);
    if (!existsSync(file)) throw new Refusal(404, 'no such download');
    await sendStream(response, 'application/octet-stream', createReadStream(file));
  });

  router.put('/', async (request, response) => {
    const cache = await cacheOf(request);
    const { tool, name } = parseOrRefuse(named, request.query);
    const bytes = Number(request.headers['content-length']);
    if (!(bytes <= MAX_DOWNLOAD_BYTES && (await takeRoom(cache, bytes)))) throw new Refusal(409, 'no room for it');
    const [draft, file] = [join(cache, `draft-${randomUUID()}`), join(cache, tool, name)];
    try {
      await pipeline(request, createWriteStream(draft, { flush: true }));
      await mkdir(dirname(file), { recursive: true });
      await rename(draft, file);
    } finally {
      await rm(draft, { force: true });
    }
    response.json({});
  });
  return router;
}
