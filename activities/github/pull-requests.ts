import { isTransient, Refusal, TransientError } from '../../core/errors';
import type { PullRequestJob } from '../../core/github/pull-request';
import { type Contribution, reportOf, titleOf } from '../../core/github/pull-request-text';
import { SecretSearch } from '../../core/host/secret-search';
import { builtOn } from '../../core/reviews/authors';
import type { RunRecord, Source } from '../../core/runs/run';
import { storable } from '../../core/text';
import { contributionOf } from '../../services/github/contribution';
import { findSecrets } from '../../store/access/run-secrets';
import {
  findEarlierJobs,
  getPullRequestJob,
  type Progress,
  recordProgress,
  recordPush,
} from '../../store/github/pull-request-jobs';
import { findSnapshot } from '../../store/repos/snapshots';
import { findContinued } from '../../store/reviews/reviews';
import { findRun, findRuns, getRun } from '../../store/runs/runs';
import { type GitHubRepo, onGitHub } from '../../vcs/github';
import { findPull, savePull } from '../../vcs/github/pulls';
import type { ActivityContext } from '../context';
import { isHeadChecked } from './pull-request-check';

type JobStatus = Pick<PullRequestJob, 'state' | 'runId' | 'reason' | 'htmlUrl'> & {
  branch: string;
  /** The run whose job is before this one on the branch, and has not ended. */
  runAhead?: string;
  runningCheck?: string;
};

/** Absent if the branch holds the run's work alone. */
type Combined = { isChecked: boolean } | undefined;

interface OpenJob {
  job: PullRequestJob;
  earlier: PullRequestJob[];
  run: RunRecord;
  github: GitHubRepo;
}

export async function readPullRequestJob({ database }: ActivityContext, id: string): Promise<JobStatus> {
  const { state, runId, reason, htmlUrl, plan, checkRunId } = await getPullRequestJob(database, id);
  const runAhead = (await findEarlierJobs(database, id)).findLast((job) => job.state === 'queued')?.runId;
  const check = checkRunId ? await findRun(database, checkRunId) : undefined;
  return {
    state,
    runId,
    reason,
    htmlUrl,
    branch: plan.branch,
    runAhead,
    runningCheck: check?.endedAt ? undefined : check?.id,
  };
}

/** Looks first at what the branch holds, so that a second attempt finishes the first one's work. */
export function pushPullRequestBranch(
  context: ActivityContext,
  id: string,
): Promise<Progress | { state: 'pushed'; combined: Combined }> {
  const { database, vcs } = context;
  return withJob(context, id, async ({ job, earlier, run, github }) => {
    const { plan } = job;
    const pushedBefore = job.head ?? earlier.findLast(({ runId }) => runId === run.id)?.head;
    const pull = await findPull(github, plan, pushedBefore);
    if (pull?.state === 'closed') {
      if (pull.head.sha === pushedBefore) return { state: 'published', number: pull.number, htmlUrl: pull.html_url };
      throw new Refusal(409, `pull request #${pull.number} has been closed, so nothing was pushed`);
    }

    const work = (await findSnapshot(database, run.snapshotId))?.head ?? (run.source as Source).sha;
    if (!pull && work === run.source?.sha) return { state: 'unchanged', reason: 'the run changed nothing' };
    const { head, tree, workTree, unsent } = await vcs.pushResult(run, plan.branch, {
      ownerRunId: earlier.find(({ owner, head }) => head && owner === run.owner)?.runId,
      base: plan.base,
      mayPush: (next) => isHeadChecked(context, { job, run, work }, next),
    });
    if (unsent === 'empty') return { state: 'unchanged', reason: `the run changes nothing in ${plan.base}` };
    if (unsent === 'held-back') {
      const { checkRunId } = await getPullRequestJob(database, id);
      return { state: 'queued', reason: `${checkRunId} is checking what ${plan.branch} would hold` };
    }
    await recordPush(database, id, head);
    const check = job.checkTree === tree ? await findRun(database, job.checkRunId as string) : undefined;
    return { state: 'pushed', combined: tree === workTree ? undefined : { isChecked: check?.status === 'succeeded' } };
  });
}

/** Opens the branch's pull request, or updates the description of the one that it has. */
export function savePullRequest(context: ActivityContext, id: string, combined: Combined): Promise<Progress> {
  return withJob(context, id, async ({ job: { plan, head }, earlier, run, github }) => {
    const pull = await findPull(github, plan, head);
    const before = earlier.filter(({ number }) => number && number === pull?.number).map(({ runId }) => runId);
    // A follow-up holds the work that it continues, and that is what the pull request is about.
    const held = builtOn(run, await findContinued(context.database, run)).flatMap(
      ({ id, owner, status, parentRunId }) => (owner === run.owner && status === 'succeeded' && !parentRunId ? id : []),
    );
    const runs = await findRuns(context.database, [...held, ...before, run.id]);
    const contributions = await Promise.all(runs.map((each) => contributionOf(context, each)));
    const search = await secretsOf(context, runs);
    const saved = await savePull(github, pull, plan, {
      title: search.maskText(titleOf(contributions[0] as Contribution)),
      report: search.maskText(reportOf(contributions, { closes: plan.closes, combined })),
    });
    return { state: 'published', number: saved.number, htmlUrl: saved.html_url };
  });
}

export function recordPullRequest({ database }: ActivityContext, id: string, progress: Progress): Promise<void> {
  return database.transaction((transaction) => recordProgress(transaction, id, progress));
}

/** A failure's message enters the history, so it is masked. While Temporal retries, `pr.status` shows it too. */
async function withJob<Result>(
  context: ActivityContext,
  id: string,
  act: (opened: OpenJob) => Promise<Result>,
): Promise<Result> {
  const { config, database } = context;
  const job = await getPullRequestJob(database, id);
  const run = await getRun(database, job.runId);
  // A follow-up or a retry inherits `pr`, but not the right to it.
  if (id === `pr_${run.id}` && run.inherited.writer === false)
    throw new Refusal(403, `whoever started this run cannot write repo ${run.source?.name}`);
  try {
    const github = await onGitHub(config, run.source as Source, { pull_requests: 'write', contents: 'read' });
    return await act({ job, earlier: await findEarlierJobs(database, id), run, github });
  } catch (error) {
    if (!(error instanceof Refusal || error instanceof TransientError)) throw error;
    error.message = (await secretsOf(context, [run])).maskText(storable(error.message));
    if (isTransient(error))
      await recordPullRequest(context, id, { state: 'queued', reason: `${error.message}. It will be tried again.` });
    throw error;
  }
}

async function secretsOf({ config, database }: ActivityContext, runs: RunRecord[]): Promise<SecretSearch> {
  return new SecretSearch((await Promise.all(runs.map((run) => findSecrets(database, config, run)))).flat());
}
