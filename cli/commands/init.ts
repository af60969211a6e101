import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { codeOf, messageOf } from '../../core/errors';
import { readIfPresent } from '../../core/host/files';
import { Home } from '../../core/host/home';
import { REPO_FILE, type RepoFile } from '../../core/repos/repo-file';
import { listed, oneLine } from '../../core/text';
import { Client, type ClientOptions, givenUrlOf } from '../client';
import { git, repoTop } from '../git';
import { adviceOnFailure } from '../init/advice';
import { type Draft, draftFor } from '../init/draft';
import { pipelineText, repoFileText } from '../init/texts';
import { readRepoFile, type Trial, tryRepoFile } from '../init/trial';
import { hint, plainText, result } from '../output';
import { describeRegistries, findRegistries, isAllowed, type Offer } from '../registries';
import { adviceOn, allowedHosts } from '../registries/check';

const DEFAULT_URL = 'http://127.0.0.1:3333';
const ANSWER_MS = 5000;

interface InitFlags extends ClientOptions {
  harness: string;
  allowCopy?: boolean;
}

export async function init(given: string | undefined, flags: InitFlags): Promise<void> {
  const repository = repoTop();
  const top = repository ?? process.cwd();
  const file = given ? resolve(given) : join(top, 'pipeline.yaml');
  const shown = relative('', file);
  const known = givenUrlOf(flags) ?? readIfPresent(new Home(flags.home).urlFile)?.trim();
  // The origin alone, as the files will be committed.
  const planeUrl = URL.parse(known ?? '')?.origin ?? DEFAULT_URL;
  const draft = draftFor(top);
  const hasRepoFile = readIfPresent(join(top, REPO_FILE)) !== undefined;
  const settings = hasRepoFile ? readRepoFile(top) : undefined;
  const { setup, check } = settings ?? draft;
  const isCommitted = git(['cat-file', '-e', `HEAD:${REPO_FILE}`]).ok;

  const isNew = create(file, pipelineText(planeUrl, flags.harness, isCommitted ? undefined : { setup, check }));
  const taken = `${shown} exists already; give another name: metaprompt init FILE`;
  if (given || !repository) {
    if (!isNew) throw new Error(taken);
    result({ file, setup, check }, shown);
    if (!repository) hint('This folder is not in a git repository, so its steps would start from an empty workspace.');
    if (!check) hint('No test command was found. Put yours under "check".');
    return hint(`Edit the prompts, then: metaprompt pipeline ${shown}`);
  }

  if (hasRepoFile) hint(`${REPO_FILE} exists already, and stays as it is.`);
  else writeRepoFile(top, planeUrl, draft, !!flags.allowCopy);
  if (!check) hint(`No test command was found. Put yours under "check" in ${REPO_FILE}.`);

  const client = await planeForTrial(flags).catch((error) => {
    const untried = `${REPO_FILE} was not tried: ${messageOf(error)}. Then run "metaprompt init" again.`;
    if (hasRepoFile && !isNew) throw new Error(`${shown} exists already, and ${untried}`);
    hint(untried);
  });
  const repoSettings = settings ?? readRepoFile(top);
  const tried = client ? await tryRepoFile(client, top, repoSettings) : undefined;
  const trial = tried && report(tried, top, repoSettings, draft);
  const offer = await offerRegistries(flags, top, draft, trial?.status);
  result({ file, setup, check, repoFile: join(top, REPO_FILE), trial, offer }, shown);
  if (trial && trial.status !== 'succeeded') {
    process.exitCode = 1;
    return hint(`Change that or ${REPO_FILE}, then run "metaprompt init" again.`);
  }
  if (git(['-C', top, '--no-optional-locks', 'status', '--porcelain', '--ignored', '--', REPO_FILE]).out)
    hint(`Commit ${REPO_FILE}, since runs read it from the commit that they start on.`);
  if (isNew) hint(`Edit the prompts, then: metaprompt pipeline ${shown}`);
}

/** Returns false if the file exists. */
function create(file: string, text: string): boolean {
  try {
    writeFileSync(file, text, { flag: 'wx' });
    return true;
  } catch (error) {
    if (codeOf(error) === 'EEXIST') return false;
    throw error;
  }
}

function writeRepoFile(top: string, planeUrl: string, draft: Draft, allowCopy: boolean): void {
  mkdirSync(dirname(join(top, REPO_FILE)), { recursive: true });
  create(join(top, REPO_FILE), repoFileText(planeUrl, draft, allowCopy));
  hint(`Wrote ${REPO_FILE}${draft.sources.length ? `, from ${listed(draft.sources)}` : ''}.`);
  const { file, left = [] } = draft.devContainer ?? {};
  if (left.length) hint([`Left out of ${file}:`, ...left.map((line) => `- ${plainText(oneLine(line))}`)].join('\n'));
}

/** Throws the reason why there can be no trial, with what to do about it. */
async function planeForTrial(flags: InitFlags): Promise<Client> {
  if (!git(['rev-parse', '--verify', '--quiet', 'HEAD']).ok)
    throw new Error('this repository has no commit yet; make one');
  const client = new Client(flags);
  if (!client.isLocal) throw new Error(`the plane at ${client.url} cannot see this folder; use one on this machine`);
  if (process.env.METAPROMPT_RUN_TOKEN === client.token)
    throw new Error('a run cannot try it; go to your own checkout');
  await fetch(`${client.url}/healthz`, { signal: AbortSignal.timeout(ANSWER_MS) }).catch(() => {
    throw new Error(`the plane at ${client.url} does not answer; start it with "metaprompt up --detach"`);
  });
  return client;
}

interface Report extends Pick<Trial['run'], 'status' | 'reason'> {
  runId: string;
  /** The keys of the file that did their job. */
  passed: string[];
  advice: string[];
}

function report({ run, log }: Trial, top: string, file: RepoFile, draft: Draft): Report {
  const { id: runId, status, reason } = run;
  const stages = (['setup', 'services', 'check'] as const).filter((key) => Object.keys(file[key] ?? {}).length > 0);
  const failedAt = ['setup', 'service', 'check'].findIndex((stage) => reason?.startsWith(stage));
  const before = ['setup', 'services'].slice(0, Math.max(0, failedAt));
  const passed = status === 'succeeded' ? stages : stages.filter((stage) => before.includes(stage));
  const changes = git([
    '-C',
    top,
    '--no-optional-locks',
    'status',
    '--porcelain',
    '--',
    '.',
    `:!${REPO_FILE}`,
    ':!pipeline.yaml',
  ]);
  const advice =
    status === 'failed' && !reason?.startsWith('image ') ? adviceOnFailure(log, file, draft, !!changes.out) : [];
  if (passed.length) hint(`Passed in a run: ${passed.join(', ')}.`);
  else if (status === 'succeeded') hint('A run starts on this repository, but the file gives it nothing to try.');
  if (status !== 'succeeded')
    hint(
      [
        `The run ${status === 'failed' ? status : `was ${status}`}: ${reason}`,
        ...advice.map((line) => `- ${line}`),
      ].join('\n'),
    );
  return { runId, status, reason, passed, advice };
}

/** A registry that the repo itself names needs nothing more, unless the trial has failed. */
async function offerRegistries(
  flags: InitFlags,
  top: string,
  draft: Draft,
  status?: string,
): Promise<Offer | undefined> {
  const found = findRegistries(top).filter(({ ecosystem }) => draft.ecosystems.includes(ecosystem));
  if (found.length === 0) return undefined;
  const { allowHosts, file } = await allowedHosts(flags);
  const wanted = found.filter(
    (registry) => status === 'failed' || (!registry.isInRepo && !isAllowed(registry, allowHosts)),
  );
  if (wanted.length === 0) return undefined;
  const { offer, text } = adviceOn(wanted, top, file);
  hint(
    `Your settings name a package registry, and a run has none of your settings: ${describeRegistries(wanted)}.\n${text}`,
  );
  return offer;
}
