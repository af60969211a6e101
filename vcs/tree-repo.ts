import { existsSync, mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { Refusal, transientCause } from '../core/errors';
import { isOutOfAttempts } from '../core/host/activity-attempt';
import { writePrivate } from '../core/host/files';
import { Serial } from '../core/host/promises';
import { readUpTo } from '../core/host/streams';
import type { SnapshotStore, StoredSnapshot } from '../core/repos/snapshots';
import { git } from './git';
import type { History } from './history';
import type { Mirror } from './mirror';
import { initWithAlternates } from './scratch';
import { linkedPack, thinPack } from './thin-pack';

const MAX_PREPARED_BYTES = 1 << 20;
const PREPARED_MS = 2000;
const PACKS_PER_INDEX = 32;

function snapshotRef(id: string): string {
  return `refs/snapshots/${id}`;
}

/** A submodule at the base. */
export interface PinnedMirror {
  mirror: Mirror;
  sha: string;
  /** Gets the commit into the mirror, and has it stored. */
  load(): Promise<void>;
}

/** The work of one tree of runs on one base commit: a cache of its snapshots, on top of the mirrors of the repo and its submodules. */
export class TreeRepo {
  private readonly prepared = new Map<string, Promise<Buffer | undefined>>();
  private readonly loads = new Serial();

  constructor(
    readonly gitDir: string,
    readonly mirror: Mirror,
    readonly rootRunId: string,
    readonly base: string,
    readonly store: SnapshotStore,
    /** Absent for runs that have no repo. */
    readonly history: History | undefined,
    readonly submodules: readonly PinnedMirror[],
  ) {}

  /** A base that is not stored yet must be fetched, and runs that are under way outlast a short outage of the upstream. */
  async loadBase(): Promise<void> {
    if (!(await this.mirror.has(this.base))) await this.history?.restore();
    try {
      await this.mirror.commit(this.base);
      for (const submodule of this.submodules) await submodule.load();
    } catch (error) {
      const cause = transientCause(error);
      if (!cause) throw error;
      throw isOutOfAttempts() ? new Refusal(409, cause.message) : cause;
    }
    this.history?.keepSoon([this.base]);
  }

  /** Brings in the base and these snapshots from wherever they are kept. */
  load(ids: readonly string[]): Promise<void> {
    return this.loads.run(() => this.loadMissing(ids));
  }

  private async loadMissing(ids: readonly string[]): Promise<void> {
    await this.loadBase();
    const refs = join(this.gitDir, 'refs/snapshots');
    if (!existsSync(refs)) {
      initWithAlternates(
        this.gitDir,
        this.mirror,
        this.submodules.map(({ mirror }) => mirror.gitDir),
      );
      mkdirSync(refs);
    }
    if (ids.every((id) => existsSync(join(refs, id)))) return;
    const known = readdirSync(refs);
    let packs = known.length;
    for (const snapshot of await this.store.lineage(ids, known)) {
      await git(this.gitDir, ['index-pack', '--stdin', '--fix-thin'], { input: this.store.readPack(snapshot.id) });
      this.markLoaded(snapshot);
      // Without this index every git command opens each pack. A lock that a killed git left only costs that time.
      if (++packs % PACKS_PER_INDEX === 0) await git(this.gitDir, ['multi-pack-index', 'write'], { allow: [128] });
    }
  }

  private markLoaded({ id, head }: StoredSnapshot): void {
    writePrivate(join(this.gitDir, snapshotRef(id)), `${head}\n`);
  }

  pack(want: string, have: readonly string[]): AsyncGenerator<Buffer> {
    return thinPack(this.gitDir, want, have);
  }

  /** Packs a snapshot while Temporal releases the next step, which will ask for it in a moment. */
  prepare({ id, head }: Pick<StoredSnapshot, 'id' | 'head'>): void {
    const packing = this.load([id]).then(() => readUpTo(this.pack(head, [this.base]), MAX_PREPARED_BYTES));
    this.prepared.set(
      id,
      packing.catch(() => undefined),
    );
    setTimeout(() => this.prepared.delete(id), PREPARED_MS).unref();
  }

  /** What a snapshot adds to the base. */
  async packOf({ id, head }: StoredSnapshot): Promise<AsyncIterable<Buffer>> {
    const prepared = await this.prepared.get(id);
    if (prepared) return Readable.from([prepared]);
    await this.load([id]);
    return this.pack(head, [this.base]);
  }

  /** Keeps a commit that was made here. */
  async save(snapshot: StoredSnapshot, parentHeads: readonly string[], hasNewLinks = false): Promise<void> {
    const have = [this.base, ...parentHeads];
    const footing = { base: this.base, pins: this.submodules.map(({ sha }) => sha) };
    const pack = hasNewLinks ? linkedPack(this.gitDir, snapshot.head, have, footing) : this.pack(snapshot.head, have);
    await this.store.save(snapshot, pack);
    this.markLoaded(snapshot);
  }
}
