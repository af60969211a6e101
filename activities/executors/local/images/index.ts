import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { getOrAdd } from '../../../../core/collections';
import type { Config } from '../../../../core/config';
import { DAY_MS } from '../../../../core/duration';
import { messageOf, Refusal } from '../../../../core/errors';
import { cacheLimitOf, diskReserveOf, freeSpaceOf, isOutOfSpace } from '../../../../core/host/disk';
import type { Home } from '../../../../core/host/home';
import { sha256 } from '../../../../core/host/ids';
import { findProgram } from '../../../../core/host/processes';
import { imagesIn } from '../../../../core/images/allowed';
import { fullReference } from '../../../../core/images/reference';
import { endpointsOf } from '../../../../core/network/addresses';
import type { UnpackedImage } from '../../../../core/protocol/runner';
import type { RunRecord } from '../../../../core/runs/run';
import { listed } from '../../../../core/text';
import { NoRoom } from '../../executor';
import type { LocalOptions } from '../boot';
import { findBubblewrap } from '../sandbox-check';
import { requireFit } from './fitness';
import { addPackages, missingFrom } from './packages';
import { Registry, Unreachable } from './registry';
import { ImageStore } from './store';
import { IMAGE_PROGRAMS, type ImageWork, INSTALL_IMAGE_PROGRAMS } from './tool';
import { unpack } from './unpack';

/** A launch that would take longer shows as queued, and is tried again. */
const PATIENCE_MS = 5000;
const UNCLAIMED_MS = 60_000;

export interface RunImages {
  /** The root of the run's sandbox, and the folder of the programs that are brought in beside it. */
  own?: UnpackedImage & { toolsFolder: string };
  /** By their names as given. */
  services: Record<string, UnpackedImage>;
}

type Say = (text: string) => void;

export function whyNoImages(config: Config, path: string | undefined, platform = process.platform): string | undefined {
  if (platform !== 'linux')
    return "images need Linux, and macOS cannot run one; take the image out to use this machine's tools, or run the plane on Linux";
  if (!config.sandbox.enabled)
    return 'images need the sandbox; take "sandbox.enabled" out of the config, or the image out of the run';
  const missing = IMAGE_PROGRAMS.filter((name) => !findProgram(name, path));
  if (missing.length === 0) return undefined;
  return `images need ${missing.join(' and ')} on the plane's PATH; on Debian or Ubuntu, run "${INSTALL_IMAGE_PROGRAMS}"`;
}

/** Deletes the images that the config's retention no longer covers. Returns how many went, or would. */
export function trimImages({ retention, limits }: Config, home: Home, dryRun = false): Promise<number> {
  const maxBytes = cacheLimitOf(home.root, limits.diskReserveBytes, retention.imageCacheBytes);
  return new ImageStore(home).trim({ idleSince: Date.now() - retention.cacheDays * DAY_MS, maxBytes, dryRun });
}

/** Gets the images that runs on this machine need. */
export class Images {
  readonly store: ImageStore;
  private readonly closing = new AbortController();
  private readonly work: ImageWork;
  /** By run. One outlasts the launch that began it, so that the next try hears how it ended. */
  private readonly requests = new Map<string, Promise<RunImages>>();
  /** What is under way, which runs that start together share. */
  private readonly jobs = new Map<string, Promise<unknown>>();
  private readonly fit = new Set<string>();

  constructor(private readonly options: LocalOptions) {
    this.store = new ImageStore(options.home);
    this.work = { env: options.env, bwrap: findBubblewrap(options.toolsFolder), signal: this.closing.signal };
  }

  /** Throws `NoRoom` while they are on their way, and a `Refusal` if one cannot be had. */
  async forRun(run: RunRecord, say: Say): Promise<RunImages | undefined> {
    const { image, gates = [run.definition] } = run.definition;
    const services = [...new Set(gates.flatMap(({ services }) => imagesIn({ services }).map((each) => each.image)))];
    const names = [...(image ? [image] : []), ...services];
    if (names.length === 0) return undefined;
    const obstacle = whyNoImages(this.options.config, this.options.env.PATH);
    if (obstacle) throw new Refusal(409, `image ${names[0]}: ${obstacle}`);

    const forget = (): void => void (this.requests.get(run.id) === request && this.requests.delete(run.id));
    const request: Promise<RunImages> = getOrAdd(this.requests, run.id, () =>
      this.getAll(run, services, say).finally(() => setTimeout(forget, UNCLAIMED_MS).unref()),
    );
    const images = await Promise.race([request, sleep(PATIENCE_MS, undefined, { ref: false })]).catch((error) => {
      forget();
      throw error;
    });
    if (!images) throw new NoRoom(`getting the image ${listed(names)}`);
    forget();
    return images;
  }

  async close(): Promise<void> {
    this.closing.abort();
    await Promise.allSettled(this.jobs.values());
  }

  private async getAll(run: RunRecord, services: string[], say: Say): Promise<RunImages> {
    const naming = <Value>(name: string, getting: Promise<Value>): Promise<Value> =>
      getting.catch((error) => {
        // Both of these pass, and the launch is tried again.
        if (this.closing.signal.aborted || isOutOfSpace(error)) throw new Error(messageOf(error));
        throw new Refusal(409, `image ${name}: ${messageOf(error)}`);
      });
    const { image } = run.definition;
    const [own, entries] = await Promise.all([
      image ? naming(image, this.getOwn(image, run, say)) : undefined,
      Promise.all(services.map(async (name) => [name, await naming(name, this.get(name, run, say))])),
    ]);
    return { own, services: Object.fromEntries(entries) };
  }

  private async getOwn(name: string, run: RunRecord, say: Say): Promise<RunImages['own']> {
    const base = await this.get(name, run, say);
    const toolsFolder = await this.options.imageTools(say);
    if (!this.fit.has(base.id))
      await this.shared(`try ${base.id}`, () => requireFit(this.work, base.root, toolsFolder));
    this.fit.add(base.id);
    const { packages = [] } = run.definition;
    if (packages.length === 0 || missingFrom(base.root, packages).length === 0) return { ...base, toolsFolder };

    const { config, serviceAddresses } = this.options;
    const rules = { allowHosts: endpointsOf(config.sandbox.allowHosts), denyHosts: endpointsOf(serviceAddresses) };
    const built = await this.stored(sha256([base.id, ...packages].join()), run, async (folder) => {
      say(`adding ${listed(packages)} to ${name}`);
      await addPackages(this.work, { base: base.root, folder, packages }, { ...this.options, rules });
      return base;
    });
    return { ...built, toolsFolder };
  }

  /** All the runs of a tree get one digest for a name, even if its tag moves meanwhile. */
  private async get(given: string, run: RunRecord, say: Say): Promise<UnpackedImage> {
    const { config, home } = this.options;
    const name = fullReference(given);
    const registry = new Registry(name, this.work, config.images.authFile);
    const ofTree = `${run.rootRunId} ${name}`;
    const pinned = this.store.recall(ofTree)?.digest;
    const digest = pinned ?? (await this.shared(`ask ${name}`, () => this.digestOf(name, registry, say)));
    if (!pinned) this.store.remember(ofTree, digest);
    return this.stored(digest.replace('sha256:', ''), run, async (folder) => {
      say(`pulling ${given}`);
      await registry.pull(digest, join(folder, 'oci'));
      const free = freeSpaceOf(folder).bytes - diskReserveOf(home.root, config.limits.diskReserveBytes).reserveBytes;
      return unpack(this.work, folder, Math.max(0, Math.min(free, config.retention.imageCacheBytes)));
    });
  }

  private async digestOf(name: string, registry: Registry, say: Say): Promise<string> {
    const known = this.store.recall(name);
    const isFresh = known && known.at > Date.now() - this.options.config.images.refreshSeconds * 1000;
    if (known && (isFresh || name.includes('@'))) return known.digest;
    const digest = await registry.digest().catch((error) => {
      if (!known || !(error instanceof Unreachable)) throw error;
      say(`${name} is taken to be unchanged, as ${error.message}`);
      return known.digest;
    });
    this.store.remember(name, digest);
    return digest;
  }

  private async stored(id: string, run: RunRecord, make: Parameters<ImageStore['add']>[2]): Promise<UnpackedImage> {
    for (;;) {
      const image = this.store.take(id, run.id);
      if (image) return image;
      await this.shared(`make ${id}`, () => this.store.add(id, this.closing.signal, make));
    }
  }

  private shared<Value>(key: string, job: () => Promise<Value>): Promise<Value> {
    return getOrAdd(this.jobs, key, () => job().finally(() => this.jobs.delete(key))) as Promise<Value>;
  }
}
