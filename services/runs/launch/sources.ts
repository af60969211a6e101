import { canWriteRepo } from '../../../core/access/repo-access';
import type { Repo } from '../../../core/config';
import type { RepoSettings } from '../../../core/repos/repo-file';
import type { Source } from '../../../core/runs/run';
import { refusalAt } from '../../../core/schema';
import { findTreeSource } from '../../../store/runs/runs';
import type { Call } from '../../context';
import type { RepoAt } from '../../pipelines/saved';
import { withContents, withKnownContents } from '../../repos/contents';
import { repoFileCommitOf, settingsAt } from '../../repos/repo-file';
import { allRepos, resolveSource } from '../../repos/repos';
import { withUncommitted } from '../../repos/uncommitted';
import { allowedRepo } from './checks';
import { setupBaseOf } from './network';
import type { Defaults } from './planner';

export interface Pinned {
  source: Source;
  /** The commit whose `.metaprompt/repo.yaml` holds. */
  repoFileCommit: string;
  setupBase?: string;
  writer?: boolean;
}

/** The commit that a launch starts from in each of the repos that its steps name. */
export async function pinSources(
  call: Call,
  repos: Repo[],
  names: ReadonlySet<string>,
  { repo: named, ref, sha, uncommitted, branches = {}, trigger, setupBase, sources = [] }: Defaults,
): Promise<Map<string | undefined, Pinned>> {
  const main = named ?? call.caller.run?.source?.name ?? (names.size === 1 ? [...names][0] : undefined);
  if ((sha || ref) && !main) throw refusalAt([sha ? 'sha' : 'ref'], 'needs a repo beside it');
  if (uncommitted && !sha) throw refusalAt(['uncommitted'], 'needs a sha beside it');
  const branchOf = new Map(Object.entries(branches));
  const pinned = new Map<string | undefined, Pinned>();
  for (const name of names) {
    const repo = repos.find((known) => known.name === name);
    let source =
      sources.find((settled) => settled.name === name) ??
      (await pin(call, name, repo, name === main ? { ref, sha } : { ref: branchOf.get(name) }));
    if (uncommitted && name === main && !sources.includes(source))
      source = await withUncommitted(call, repo, source, uncommitted);
    const writer = repo && canWriteRepo(call.caller, repo);
    const isTriggers = !!trigger && !!(ref || sha);
    const repoFileCommit = setupBase ?? (await trustedCommitOf(call, source, repo, isTriggers));
    pinned.set(name, { source, writer, repoFileCommit, setupBase: await setupBaseOf(call, source, repo) });
  }
  return pinned;
}

/** The commit whose saved pipelines a launch with these arguments sees, which is that of its `repo.yaml`. */
export async function findRepoAt(call: Call, defaults: Defaults): Promise<(RepoAt & { source: Source }) | undefined> {
  const name = defaults.repo ?? call.caller.run?.source?.name;
  if (name === undefined) return undefined;
  const repos = await allRepos(call);
  allowedRepo(call, repos, name, ['repo']);
  const { source, repoFileCommit } = (await pinSources(call, repos, new Set([name]), defaults)).get(name) as Pinned;
  return { source, url: source.url, commit: repoFileCommit };
}

/** An agent can choose the commit that its child starts from, and a stranger that of a trigger's run, but neither its file. */
async function trustedCommitOf(
  call: Call,
  source: Source,
  repo: Repo | undefined,
  isTriggers: boolean,
): Promise<string> {
  const parent = call.caller.run;
  if (parent?.source?.url === source.url) return repoFileCommitOf(parent.definition, parent.source);
  return repo && (parent || isTriggers) ? (await resolveSource(call, repo)).sha : source.sha;
}

/** The repos with what their files add, each unchanged if that is nothing. A trigger's run gets nothing of a checkout. */
export async function readRepoFiles(
  call: Call,
  repos: Repo[],
  pinned: ReadonlyMap<string | undefined, Pinned>,
  isTriggers: boolean,
): Promise<RepoSettings[]> {
  return Promise.all(
    repos.map(async (repo) => {
      const { source, repoFileCommit = '' } = pinned.get(repo.name) ?? {};
      const settings = source?.url === repo.url ? await settingsAt(call, repo, repoFileCommit) : repo;
      return isTriggers && settings.copy ? { ...settings, copy: undefined } : settings;
    }),
  );
}

/** A tree keeps to one commit of each repo, so that its runs' work can be merged. */
async function pin(call: Call, name: string, repo: Repo | undefined, { ref, sha }: Defaults): Promise<Source> {
  const { run } = call.caller;
  const inUse =
    run && (run.source?.name === name ? run.source : await findTreeSource(call.database, run.rootRunId, name));
  if (inUse && (sha ? inUse.sha.startsWith(sha.toLowerCase()) : !ref)) return inUse;
  const source = await resolveSource(call, { ...(repo ?? (inUse as Source)), ref: ref ?? repo?.ref }, sha);
  call.vcs.history(source.url).keepSoon([source.sha]);
  return inUse ? withKnownContents(call, source, inUse) : withContents(call, source, call.caller);
}
