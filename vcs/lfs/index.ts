import { createReadStream, createWriteStream, existsSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { Refusal } from '../../core/errors';
import { newId } from '../../core/host/ids';
import type { LfsAnswer } from '../../core/protocol/workspace';
import { type LfsObjectStore, type LfsServer, newPointers, objectPath, type Pointer } from '../../core/repos/lfs';
import type { Revisions } from '../../core/repos/links';
import type { Source } from '../../core/runs/run';
import { LocalRepo } from '../checkout';
import { gitIn } from '../git';
import type { Mirror } from '../mirror';
import { UpstreamError } from '../upstream';
import { downloadObjects, lfsFolderOf, uploadObjects } from './transfer';

/** Where a server's objects are found. */
interface Places {
  /** `lfs` folders on this machine. */
  folders: string[];
  /** The server to ask for the rest. */
  remote?: LfsServer;
}

/** The LFS server of a source's repo, or with a key of one of its submodules. One that the plane does not follow has none. */
export function lfsServerOf(source: Source, key?: string): LfsServer | undefined {
  const repo = key ? source.submodules?.find((submodule) => submodule.key === key) : source;
  return repo && (repo.lfs ?? { url: repo.url });
}

/** The LFS objects of runs. Those that runs have made are stored for good, and the upstream's are cached. */
export class LfsObjects {
  constructor(
    readonly store: LfsObjectStore,
    private readonly mirror: (url: string) => Mirror,
  ) {}

  /** Makes objects ready to be read by runs on the repo `url`. */
  async gather(url: string, server: LfsServer | undefined, pointers: readonly Pointer[]): Promise<LfsAnswer> {
    const [stored, { folders, remote }] = await Promise.all([this.storedAmong(url, pointers), this.placesOf(server)]);
    const lacking = (): Pointer[] => pointers.filter(({ oid }) => !stored.has(oid) && !fileIn(folders, oid));
    const wanted = lacking();
    let cause: string | undefined;
    if (remote && wanted.length)
      await downloadObjects(this.mirror(remote.url), remote.endpoint, wanted).catch((error) => {
        if (!(error instanceof UpstreamError)) throw error;
        cause = error.message;
      });
    return { missing: lacking().map(({ oid }) => oid), cause };
  }

  async read(url: string, server: LfsServer | undefined, pointer: Pointer): Promise<AsyncIterable<Buffer>> {
    if ((await this.storedAmong(url, [pointer])).size) return this.store.read(pointer.oid);
    const { folders } = await this.placesOf(server);
    // Another replica may have gathered it.
    const { cause } = fileIn(folders, pointer.oid) ? {} : await this.gather(url, server, [pointer]);
    const file = fileIn(folders, pointer.oid);
    if (!file) throw new Refusal(404, cause ?? `the upstream has no LFS object ${pointer.oid}`);
    return createReadStream(file);
  }

  /** Gives the upstream `url` the objects that these commits point at, before it gets the commits. */
  async publish(gitDir: string, revisions: Revisions, url: string, source: Source): Promise<void> {
    if (!source.lfs && !(await this.store.hasAny(source.url))) return;
    const server = (source.url === url && source.lfs) || { url };
    const pointers = await newPointers(gitIn(gitDir), revisions);
    const stored = await this.storedAmong(source.url, pointers);
    const others = source.lfs ? pointers.filter(({ oid }) => !stored.has(oid)) : [];
    const { missing, cause } = others.length ? await this.gather(source.url, server, others) : { missing: [] };
    if (missing.length)
      throw new UpstreamError(
        'rejected',
        `it points at the LFS object ${missing[0]}, which neither the plane nor the upstream has${cause ? ` (${cause})` : ''}; add the file's content again, or send it with "git lfs push origin HEAD"`,
      );
    if (stored.size === 0) return;

    const mirror = this.mirror(server.url);
    const local = server.endpoint ? undefined : await LocalRepo.open(server.url);
    const folder = local?.lfsFolder ?? lfsFolderOf(mirror);
    for (const oid of stored) if (!fileIn([folder], oid)) await writeObject(folder, oid, this.store.read(oid));
    if (!local) await uploadObjects(mirror, server.endpoint, [...stored]);
  }

  private async storedAmong(url: string, pointers: readonly Pointer[]): Promise<Set<string>> {
    const oids = pointers.map(({ oid }) => oid);
    return new Set(await this.store.find(url, oids));
  }

  /** A checkout has the objects of the commits that it has been at, and its own settings say where the others are. */
  private async placesOf(server: LfsServer | undefined): Promise<Places> {
    if (!server || server.url.startsWith('builtin:')) return { folders: [] };
    const cached = (remote: LfsServer): Places => ({ folders: [lfsFolderOf(this.mirror(remote.url))], remote });
    const local = await LocalRepo.open(server.url);
    if (!local) return cached(server);
    const settings = new Map([...(await local.settingsIn('.lfsconfig')), ...local.settings]);
    const endpoint = server.endpoint ?? settings.get('lfs.url') ?? settings.get(`remote.${local.remote}.lfsurl`);
    const origin = local.top && local.urlOf();
    const near = origin && !endpoint ? await LocalRepo.open(origin) : undefined;
    if (near || !(origin || endpoint)) return { folders: [local.lfsFolder, ...(near ? [near.lfsFolder] : [])] };
    const { folders, remote } = cached({ url: origin || server.url, endpoint });
    return { folders: [local.lfsFolder, ...folders], remote };
  }
}

function fileIn(folders: readonly string[], oid: string): string | undefined {
  return folders.map((folder) => join(folder, objectPath(oid))).find(existsSync);
}

async function writeObject(folder: string, oid: string, content: AsyncIterable<Buffer>): Promise<void> {
  const [file, draft] = [join(folder, objectPath(oid)), join(folder, 'tmp', newId('object'))];
  for (const path of [file, draft]) mkdirSync(dirname(path), { recursive: true });
  try {
    await pipeline(content, createWriteStream(draft, { flush: true }));
    renameSync(draft, file);
  } finally {
    rmSync(draft, { force: true });
  }
}
