import { existsSync, readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { ignoreRefusal, Refusal } from '../core/errors';
import { writeDurably } from '../core/host/durable';
import { readIfPresent, writePrivate } from '../core/host/files';
import { within } from '../core/host/promises';
import { isBranchName } from '../core/repos/branches';
import { isFolder } from '../core/repos/repo-url';
import type { HistoryPack } from '../core/repos/upstream-history';
import { git, gitBytes, initBare, objectsAmong, SEALED_ENV } from './git';
import { repack } from './repack';
import { Upstream, UpstreamError, type UpstreamOptions } from './upstream';

/** The repository that ships in the package, for trying things. */
export const BUILT_IN_APP = 'builtin:app';
/** The source of runs that have no repo: one empty commit, which gives their work a common base. */
export const NO_REPO = 'builtin:empty';

const UPSTREAM_HEAD = 'refs/upstream/HEAD';
const FRESH_MS = 2000;
const FIRST_FETCH_MS = 5000;
const STALE_LOCK_MS = 60_000;
const FIXED_DATE = { GIT_AUTHOR_DATE: '1767225600 +0000', GIT_COMMITTER_DATE: '1767225600 +0000' };

export interface MirrorOptions extends UpstreamOptions {
  gitDir: string;
  /** The files of the built-in repository. */
  appFolder: string;
  /** Called after a fetch that found the branches changed, before anyone gets to see them. */
  onMoved(branches: ReadonlyMap<string, string>): Promise<void>;
}

/** What an upstream has. */
export interface UpstreamRefs {
  branches: ReadonlyMap<string, string>;
  /** The commit at its HEAD. */
  head?: string;
  /** What all its branches and tags, and its HEAD, point at. */
  commits: readonly string[];
  /** Its branches and tags, and a checkout's remote branches, by their full names. */
  all: ReadonlyMap<string, string>;
}

interface Features {
  submodules: boolean;
  lfs: boolean;
}

/** A local copy of an upstream's branches and tags. It holds no run's work. */
export class Mirror {
  readonly url: string;
  readonly gitDir: string;
  readonly upstream: Upstream;
  private readonly features = new Map<string, Features>();
  private readonly found = new Set<string>();
  private current: Promise<void> = Promise.resolve();
  private next?: Promise<void>;
  private fetchedAt = 0;
  private fetched?: UpstreamRefs;
  private beforeFetch?: Promise<UpstreamRefs>;
  /** The upstream's HEAD, as asked for on account of this commit. */
  private headBranch?: { sha: string; name?: string };

  constructor(private readonly options: MirrorOptions) {
    this.url = options.url;
    this.gitDir = options.gitDir;
    this.upstream = new Upstream(options);
  }

  /** Where the upstream's history is cut off, if it is a shallow clone. */
  get shallow(): string[] {
    return readIfPresent(join(this.gitDir, 'shallow'))?.split('\n').filter(Boolean) ?? [];
  }

  get isFresh(): boolean {
    return this.fetchedAt > Date.now() - FRESH_MS;
  }

  /** The newest commit of a branch or tag, or with `HEAD` of the upstream's own. */
  async newest(ref: string): Promise<string> {
    await this.refresh();
    const name = ref === 'HEAD' ? UPSTREAM_HEAD : ref;
    const sha = isBranchName(name.replace(/^refs\//, '')) && (await this.lookUp(name));
    if (!sha) throw new Refusal(409, `${this.upstream.name} has no branch or tag "${ref}"; correct the ref`);
    return sha;
  }

  /** Whether a commit is here, without a fetch. */
  async has(sha: string): Promise<boolean> {
    return (this.found.has(sha) && existsSync(this.gitDir)) || !!(await this.lookUp(sha));
  }

  /** Those of these objects that are here. */
  async present(shas: readonly string[]): Promise<string[]> {
    return this.exists ? objectsAmong(this.gitDir, shas) : [];
  }

  /** Takes in stored history. Its refs spare the next fetch from downloading that again. */
  async addPack({ id, heads, shallow }: HistoryPack, content: AsyncIterable<Buffer>): Promise<void> {
    this.create();
    const had = await this.present(shallow);
    const cuts = [...new Set([...this.shallow, ...shallow.filter((sha) => !had.includes(sha))])];
    if (cuts.length) writePrivate(join(this.gitDir, 'shallow'), `${cuts.join('\n')}\n`);
    await git(this.gitDir, ['index-pack', '--stdin', '--fix-thin'], { input: content });
    if (heads[0]) writePrivate(join(this.gitDir, 'refs/stored', id), `${heads[0]}\n`);
  }

  /** The full id of a commit, fetching if it is not here yet. */
  async commit(sha: string): Promise<string> {
    if (this.found.has(sha) && existsSync(this.gitDir)) return sha;
    const found = (await this.lookUp(sha)) ?? (await this.refresh().then(() => this.lookUp(sha)));
    if (!found)
      throw new Refusal(
        409,
        `${this.upstream.name} has no commit ${sha} on any branch or tag; push it, or leave sha out`,
      );
    return found;
  }

  /** The name that a workspace gives the branch at `sha`. */
  async branchAt(ref: string, sha: string): Promise<string> {
    if (ref !== 'HEAD') return ref.replace(/^refs\/(heads|tags)\//, '');
    const names = (
      await git(this.gitDir, ['for-each-ref', '--format=%(refname:strip=2)', `--points-at=${sha}`, 'refs/heads'])
    ).split('\n');
    if (names.length === 1 && names[0]) return names[0];
    // Work is landed on this branch by default, so a guess is the last resort. A checkout can switch branches at one commit.
    if (this.headBranch?.sha !== sha || isFolder(this.url))
      this.headBranch = { sha, name: await this.upstream.headBranch(this.gitDir) };
    const likeliest = [this.headBranch.name, 'main', 'master'].flatMap((name) => name ?? []);
    return (names[0] ? (likeliest.find((name) => names.includes(name)) ?? names[0]) : likeliest[0]) as string;
  }

  /** Fetches only if the branch is not known here. */
  async hasBranch(branch: string): Promise<boolean> {
    return !!((await this.lookUp(`refs/heads/${branch}`)) ?? (await this.tip(branch)));
  }

  /** The upstream as it is now. */
  async refs(): Promise<UpstreamRefs> {
    await this.refresh();
    return this.fetched as UpstreamRefs;
  }

  /** The upstream as this process last saw it. Only a mirror that has lost its refs fetches for this, once. */
  async knownRefs(): Promise<UpstreamRefs> {
    if (this.fetched) return this.fetched;
    this.beforeFetch ??= this.lastRefs().then(
      async (last) => (last.all.size === 0 && (await within(FIRST_FETCH_MS, this.refs().catch(ignoreRefusal)))) || last,
    );
    return this.beforeFetch.catch((error) => {
      this.beforeFetch = undefined;
      throw error;
    });
  }

  /** The upstream as it was at the last fetch into this mirror. */
  async lastRefs(): Promise<UpstreamRefs> {
    const kinds = ['refs/heads', 'refs/tags', 'refs/remotes', UPSTREAM_HEAD];
    const args = ['for-each-ref', '--format=%(refname) %(objectname)', ...kinds];
    const listing = this.exists ? await git(this.gitDir, args) : '';
    const refs = new Map(listing.split('\n').flatMap((line) => (line ? [line.split(' ') as [string, string]] : [])));
    const branches = [...refs].flatMap(([ref, sha]) =>
      ref.startsWith('refs/heads/') ? [[ref.slice('refs/heads/'.length), sha] as const] : [],
    );
    const own = [...refs].flatMap(([ref, sha]) => (ref.startsWith('refs/remotes/') ? [] : sha));
    return { branches: new Map(branches), head: refs.get(UPSTREAM_HEAD), commits: [...new Set(own)], all: refs };
  }

  /** The upstream's branches as they are now. */
  async branches(): Promise<Map<string, string>> {
    return new Map((await this.refs()).branches);
  }

  /** Where a branch stands now, if it exists. */
  async tip(branch: string): Promise<string | undefined> {
    return (await this.branches()).get(branch);
  }

  /** Whether this commit keeps content outside the repository. */
  async featuresOf(sha: string): Promise<Features> {
    const known = this.features.get(sha);
    if (known) return known;
    const pattern = '^[^#]*[[:space:]]filter=lfs|^[[:space:]]*\\[submodule';
    const files = ['.gitmodules', ':(glob)**/.gitattributes'];
    const listing = await git(this.gitDir, ['grep', '-l', '-E', pattern, sha, '--', ...files], { allow: [1] });
    const found = { submodules: listing.includes(`${sha}:.gitmodules`), lfs: listing.includes('.gitattributes') };
    this.features.set(sha, found);
    return found;
  }

  /** Packs what fetches have left loose. It drops nothing, as workspaces borrow these objects. */
  async repack(): Promise<void> {
    await repack(this.gitDir);
    // These caches grow with each commit, so this is when they are emptied.
    this.found.clear();
    this.features.clear();
  }

  private get exists(): boolean {
    return existsSync(join(this.gitDir, 'HEAD'));
  }

  private create(): void {
    if (this.exists) return;
    this.found.clear();
    initBare(this.gitDir, writeDurably);
  }

  private async lookUp(revision: string): Promise<string | undefined> {
    if (!this.exists) return undefined;
    const { code, stdout } = await gitBytes(
      this.gitDir,
      ['rev-parse', '-q', '--verify', '--end-of-options', `${revision}^{commit}`],
      { allow: [1] },
    );
    if (code) return undefined;
    const sha = stdout.toString().trim();
    this.found.add(sha);
    return sha;
  }

  /** Callers share the next fetch. One that is already under way may have missed their commit. */
  private refresh(): Promise<void> {
    this.next ??= this.current.then(() => {
      const fetching = this.fetch();
      this.fetchedAt = Date.now();
      this.next = undefined;
      this.current = fetching.catch(() => {});
      return fetching;
    });
    return this.next;
  }

  private async fetch(): Promise<void> {
    const { url } = this.options;
    this.create();
    if (url === BUILT_IN_APP || url === NO_REPO) await this.build();
    else
      await this.fetchRefs().catch((error) => {
        if (!(error instanceof UpstreamError && this.removeStaleLocks())) throw error;
        return this.fetchRefs();
      });
    const refs = await this.lastRefs();
    if ([...refs.branches].join() !== [...(this.fetched?.branches ?? [])].join())
      await this.options.onMoved(refs.branches);
    this.fetched = refs;
  }

  private async fetchRefs(): Promise<void> {
    const refspecs = ['+refs/heads/*:refs/heads/*', '+refs/tags/*:refs/tags/*', `+HEAD:${UPSTREAM_HEAD}`];
    const fetch = (...more: string[]): Promise<void> =>
      this.upstream.fetch(this.gitDir, [...refspecs, ...more]).catch((error) => {
        // A bare upstream's HEAD often names a branch that was never pushed.
        if (!/couldn't find remote ref HEAD/.test(error.message)) throw error;
        return this.upstream.fetch(this.gitDir, [...refspecs.slice(0, 2), ...more]);
      });
    if (!isFolder(this.url)) return fetch();
    // A checkout's remote branches are for its runs to read. One that cannot be fetched must not stop those runs.
    await fetch('+refs/remotes/*:refs/remotes/*').catch((error) => {
      if (!(error instanceof UpstreamError)) throw error;
      return fetch();
    });
  }

  /** What git leaves when it is killed. A new lock may be that of an earlier plane's git. Returns whether there were any. */
  private removeStaleLocks(): boolean {
    const refs = readdirSync(join(this.gitDir, 'refs'), { recursive: true, encoding: 'utf8' });
    const stale = [...readdirSync(this.gitDir), ...refs.map((ref) => join('refs', ref))]
      .filter((path) => path.endsWith('.lock'))
      .map((path) => join(this.gitDir, path))
      .filter((lock) => (statSync(lock, { throwIfNoEntry: false })?.mtimeMs ?? Infinity) < Date.now() - STALE_LOCK_MS);
    for (const lock of stale) rmSync(lock, { force: true });
    return stale.length > 0;
  }

  /** With a fixed date, so that every replica arrives at the same commit. */
  private async build(): Promise<void> {
    if (await this.lookUp(UPSTREAM_HEAD)) return;
    // Git does not sync loose objects by default, and would never write an emptied one again.
    const env = { ...SEALED_ENV, ...FIXED_DATE, GIT_CONFIG_PARAMETERS: "'core.fsync=all'" };
    const asCheckout = ['-c', 'core.bare=false', '-c', 'core.fileMode=false', '--work-tree', this.options.appFolder];
    if (this.options.url === BUILT_IN_APP) await git(this.gitDir, [...asCheckout, 'add', '--all'], { env });
    const sha = await git(
      this.gitDir,
      ['commit-tree', '-m', 'Start', await git(this.gitDir, ['write-tree'], { env })],
      { env },
    );
    await git(this.gitDir, ['update-ref', '--stdin'], {
      input: `update refs/heads/main ${sha}\nupdate ${UPSTREAM_HEAD} ${sha}\n`,
    });
  }
}
