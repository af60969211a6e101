// Opens a pull request from the user's checkout, as the user.

import { withReport } from '../../core/github/pull-request-text';
import { NO_CHECK } from '../../core/landing/landing';
import { isBranchName, ownBranchOf } from '../../core/repos/branches';
import { secretKindIn } from '../../core/secrets/secret-like';
import { fetchContents, fetchLfsObjects } from '../checkout/apply-contents';
import type { Client } from '../client';
import { UsageError } from '../errors';
import { describeLanding } from '../follow-landing';
import { git, isAncestor } from '../git';
import { note, result } from '../output';
import { fetchRefs } from '../plane-git';
import { comparePage, linkInPushOutput, newRequestUrl } from './address';
import { ApiError, type Pull } from './github';
import { checkAndPush } from './land';
import { counterpartOf, type Outgoing, requirePushed } from './outgoing';
import { gitSetting } from './remote';
import { findRoute, type Route } from './route';

export interface PullRequestOptions {
  title?: string;
  branch?: string;
  base?: string;
  closes?: number;
  draft?: boolean;
  remote?: string;
  into?: string;
  status?: boolean;
}

/** These are kept in the checkout's git config, so that the next command for a run or its follow-up needs no flags. */
const REMEMBERED = ['branch', 'base', 'remote', 'into', 'closes'] as const;
const keyOf = (runId: string, flag: string): string => `metaprompt.${runId}.${flag}`;

export async function pullRequestFromCheckout(
  client: Client,
  work: Outgoing,
  flags: PullRequestOptions,
): Promise<void> {
  const { runId } = work;
  refuseBadFlags(flags);
  if (work.status !== 'succeeded')
    throw new Error(`run ${runId} is ${work.status}, and only work that succeeded is published; see "metaprompt diff"`);
  const earlier = (flag: string): string | undefined =>
    work.line.map((id) => gitSetting(keyOf(id, flag))).find(Boolean);
  const route = await findRoute(work.branch, flags.remote ?? earlier('remote'), flags.into ?? earlier('into'));
  const { remote, into } = route;
  const { branch, pull } = await chooseBranch(route, work, flags.branch);
  const base =
    pull?.base.ref ?? flags.base ?? earlier('base') ?? counterpartOf(work.branch, into) ?? into.defaultBranch;
  const show = (state: string, htmlUrl?: string, number?: number): void => {
    const head = remote.branches.get(branch);
    result({ runId, state, remote: remote.name, into: into.name, branch, base, head, number, htmlUrl }, htmlUrl ?? '');
  };

  if (pull && (flags.status || pull.state !== 'open')) {
    const state = pull.merged_at ? 'merged' : pull.state;
    if (!flags.status && !pull.merged_at)
      throw new Error(`${pull.html_url} has been closed, so nothing was pushed; name another branch with --branch`);
    note(`The pull request of ${branch} is ${state}.`);
    return show(state === 'open' ? 'published' : state, pull.html_url, pull.number);
  }
  if (flags.status) {
    if (!remote.branches.has(branch))
      throw new Error(`${remote} has no branch ${branch}; push it with "metaprompt pr ${runId}"`);
    note(`${remote} has ${branch}, and no pull request of it was found.`);
    return show('pushed');
  }
  if (!base || !into.branches.has(base))
    throw new Error(`${into} has no branch ${base ?? work.branch}; name the one to merge into with --base`);
  if (branch === remote.defaultBranch || (into === remote && branch === base))
    throw new UsageError(`--branch is ${branch}, which work is merged into; choose another, or use "metaprompt land"`);

  const pushed = await pushBranch(client, work, route, branch, base);
  if (pushed.unchanged) {
    note(pushed.unchanged);
    return show('unchanged');
  }
  for (const flag of REMEMBERED) if (flags[flag]) git(['config', keyOf(runId, flag), String(flags[flag])]);
  // The plane does not see this push, and would go on listing the run as ready for review.
  const noteProposed = (): Promise<unknown> => client.call('run.dismiss', { runId });
  if (!route.github) {
    await noteProposed();
    const page =
      linkInPushOutput(pushed.said ?? '') ??
      remote
        .places()
        .map((place) => newRequestUrl(place, branch, base))
        .find(Boolean);
    note(
      `${branch} is on ${remote.name}, which is not GitHub. Open the request into ${base} ${page ? 'here:' : 'on its site.'}`,
    );
    return show('pushed', page);
  }

  const { site, baseRepo, headOf } = route.github;
  const page = `${site.place.site}/${baseRepo}/${comparePage(headOf(branch), base)}?expand=1`;
  try {
    if (!site.api) throw new ApiError(site.whyNot as string, 401);
    const closes = flags.closes ?? (Number(earlier('closes')) || undefined);
    const text = (await client.call('repo.outgoing', { runId, closes, isCombined: pushed.isCombined }))
      .work as Outgoing;
    const fields = { head: headOf(branch), head_repo: route.github.headRepo, base, draft: flags.draft };
    // An update leaves the title, the base and people's part of the description as they are.
    const saved = await (pull
      ? site.api.request<Pull>('PATCH', `/repos/${baseRepo}/pulls/${pull.number}`, {
          body: withReport(pull.body ?? '', text.report),
        })
      : site.api.request<Pull>('POST', `/repos/${baseRepo}/pulls`, {
          ...fields,
          title: flags.title ?? text.title,
          body: text.report,
        }));
    show('published', saved.html_url, saved.number);
    await noteProposed();
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    const logIn = [401, 403, 404].includes(error.status ?? 0)
      ? `Log in with "gh auth login --hostname ${site.place.host}" and run`
      : 'Run';
    throw new Error(
      `${branch} is on ${remote.name}, but its pull request was not ${pull ? 'updated' : 'opened'}: ${error.message}. ${logIn} this again, or open it at ${page}`,
    );
  }
}

function refuseBadFlags({ title, branch, base }: PullRequestOptions): void {
  for (const name of [branch, base])
    if (name !== undefined && !isBranchName(name)) throw new UsageError(`"${name}" is not a valid branch name`);
  if (title !== undefined && (!title.trim() || title.length > 256))
    throw new UsageError('--title must have 1 to 256 characters');
  if (secretKindIn(title ?? '')) throw new UsageError('--title seems to hold a secret; leave it out');
}

/** A follow-up goes to the branch of the run that it continues, for as long as that branch's pull request is open. */
async function chooseBranch(
  { remote, github }: Route,
  { runId, line, head }: Outgoing,
  given: string | undefined,
): Promise<{ branch: string; pull?: Pull }> {
  const api = github?.site.api;
  const pullsOf = async (branch: string): Promise<Pull[]> =>
    api ? api.pullsOf(github.baseRepo, `${github.owner}:${branch}`) : [];
  const branchOf = (id: string): string => gitSetting(keyOf(id, 'branch')) ?? ownBranchOf(id);
  const own = given ?? branchOf(runId);
  for (const branch of given ? [given] : new Set(line.map(branchOf))) {
    const pulls = await pullsOf(branch);
    // A closed request counts if it had this work. A name that a person chose may have been used for other work before.
    const pull =
      pulls.find(({ state }) => state === 'open') ??
      pulls.find((each) => branch === ownBranchOf(runId) || each.head.sha === head || each.body?.includes(runId));
    if (pull || (remote.branches.has(branch) && (branch === own || pulls.length === 0))) return { branch, pull };
  }
  return { branch: own };
}

/** Pushes the run's own commits where they fit as they are. Anything else is a new tree, which the queue checks first. */
async function pushBranch(
  client: Client,
  work: Outgoing,
  { remote, into }: Route,
  branch: string,
  base: string,
): Promise<{ unchanged?: string; isCombined?: boolean; said?: string }> {
  const { runId, head } = work;
  if (work.isEmpty) return { unchanged: 'The run changed nothing.' };
  const baseTip = into.tip(base) as string;
  const homeTip = (into === remote || !into.branches.has(work.branch) ? remote.tip(work.branch) : undefined) ?? baseTip;
  const isOnRemote = requirePushed(client, work, [...new Set([remote, into])], [baseTip, homeTip]) && !work.isDirty;
  const isAsMade = isOnRemote && fetchWork(client, runId) === head;
  if (isAsMade && isAncestor(head, baseTip))
    return { unchanged: `${base} of ${into.name} has all of this work already.` };
  note(`Pushing ${branch} to ${remote}, for a request into ${base}${into === remote ? '' : ` of ${into}`}.`);

  // Whether a submodule's upstream has a commit that the checkout has not seen there is for the queue to find out.
  const contents = { client, runId, kind: 'runs', base: work.base, branches: new Map([[ownBranchOf(runId), head]]) };
  const fitsAsMade = isAsMade && (await fetchContents(contents)).length === 0;
  if (fitsAsMade && (await fetchLfsObjects(contents, { wants: [head], haves: [work.base] })))
    remote.pushLfsObjects(head);
  for (let tip = remote.tip(branch); fitsAsMade; tip = remote.tip(branch)) {
    if (tip && isAncestor(head, tip)) return {};
    if (tip && !isAncestor(tip, head)) break;
    const said = remote.push(branch, head);
    if (said !== undefined) return { said };
  }
  const request = { runId, repairs: 0, check: work.isChecked ? undefined : NO_CHECK };
  const { landing, said } = await checkAndPush(client, remote, branch, isOnRemote ? work.base : homeTip, request);
  if (landing.state !== 'landed') throw new Error(`nothing was pushed: ${describeLanding(landing)}`);
  if (remote.branches.has(branch)) return { said, isCombined: true };
  return { unchanged: landing.reason ?? `${branch} had this work, and was deleted. Name another with --branch.` };
}

/** The head that `apply` would get. The plane refuses work that it cannot move off commits which the checkout has dropped. */
function fetchWork(client: Client, runId: string): string | undefined {
  try {
    return fetchRefs(client, `runs/${runId}`).get(`refs/runs/${runId}`);
  } catch {
    return undefined;
  }
}
