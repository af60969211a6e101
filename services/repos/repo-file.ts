import type { Repo } from '../../core/config';
import { readDocument } from '../../core/document';
import { Refusal } from '../../core/errors';
import { harnessesOf } from '../../core/harnesses/harnesses';
import { imagesIn, whyNotAllowed } from '../../core/images/allowed';
import {
  faultOfVariable,
  REPO_FILE,
  type RepoFile,
  type RepoSettings,
  repoFile,
  withRepoFile,
} from '../../core/repos/repo-file';
import type { StepDefinition } from '../../core/runs/definition';
import type { RunRecord, Source } from '../../core/runs/run';
import type { ServiceContext } from '../context';
import { findCommitted } from './committed-files';
import { allRepos } from './repos';

const MOST_REMEMBERED = 1000;
const MISSPELT = REPO_FILE.replace(/yaml$/, 'yml');

/** By commit. A commit never changes, so each spawn of a tree need not ask git again. */
const known = new Map<string, RepoFile | undefined>();

/** The commit whose file holds for a run. It is one that a person chose, wherever the run itself starts. */
export function repoFileCommitOf({ repoFileCommit }: StepDefinition, { sha }: Source): string {
  return repoFileCommit ?? sha;
}

/** A repo's settings, with those of its file at this commit. */
export async function settingsAt(context: ServiceContext, repo: Repo, commit: string): Promise<RepoSettings> {
  if (known.size > MOST_REMEMBERED) known.clear();
  if (!known.has(commit)) known.set(commit, await readRepoFile(context, repo, commit));
  const settings = withRepoFile(repo, known.get(commit));
  const configured = imagesIn(repo).map(({ image }) => image);
  for (const { image, path } of imagesIn(settings)) {
    const fault = !configured.includes(image) && whyNotAllowed(image, context.config.images.allow);
    if (fault) throw new Refusal(403, `${REPO_FILE}: ${path.join('.')}: ${fault}`);
  }
  return settings;
}

/** The present settings of a run's repo, with those of the file that the run had. */
export async function settingsOfRun(
  context: ServiceContext,
  { definition, inherited, source }: RunRecord,
): Promise<RepoSettings | undefined> {
  const repo = (await allRepos(context)).find(({ name, url }) => name === source?.name && url === source.url);
  const settings = repo && source && (await settingsAt(context, repo, repoFileCommitOf(definition, source)));
  return settings && inherited.trigger ? { ...settings, copy: undefined } : settings;
}

async function readRepoFile(context: ServiceContext, repo: Repo, commit: string): Promise<RepoFile | undefined> {
  const { config } = context;
  const [file] = await findCommitted(context, repo, commit, [REPO_FILE, MISSPELT]);
  if (!file) return undefined;
  try {
    if (file.path === MISSPELT) throw new Refusal(409, `${MISSPELT} is not read; rename it to ${REPO_FILE}`);
    const { value, locate } = readDocument(REPO_FILE, await file.read(), repoFile);
    for (const name of Object.keys(value.env ?? {})) {
      const fault = faultOfVariable(name, harnessesOf(config));
      if (fault) throw new Refusal(400, `${locate(['env', name])}: env.${name}: ${fault}`);
    }
    return value;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    throw new Refusal(409, `${error.message} (in commit ${commit.slice(0, 8)} of ${repo.name})`);
  }
}
