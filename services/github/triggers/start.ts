import { readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Config, Repo } from '../../../core/config';
import type { Trigger } from '../../../core/config/github';
import { readDocument } from '../../../core/document';
import { messageOf, Refusal } from '../../../core/errors';
import type { PrOptions } from '../../../core/github/pull-request';
import {
  asData,
  EVENT_VARIABLE,
  type GitHubEvent,
  isWatched,
  promptWithEvent,
} from '../../../core/github/trigger-event';
import { readUsedFiles } from '../../../core/host/pipeline-files';
import { pipelineArguments } from '../../../core/runs/launch';
import { secretKindIn } from '../../../core/secrets/secret-like';
import { truncate } from '../../../core/text';
import { openAuditEntry } from '../../../store/access/audit';
import { lock } from '../../../store/database';
import {
  countStartsThisHour,
  findRunOfCause,
  findRunsOfIssue,
  type StoredEvent,
  settle,
} from '../../../store/github/trigger-events';
import { onGitHub } from '../../../vcs/github';
import { withDetails } from '../../../vcs/github/failed-checks';
import { unlessMissing } from '../../../vcs/github/failure';
import { allOf, per_page } from '../../../vcs/github/paging';
import { currentRights } from '../../access/rights';
import type { ServiceContext } from '../../context';
import { planLaunch } from '../../runs/launch';
import { storeRuns } from '../../runs/store';
import { branchesOfPull, Ignored, Overtaken, readerOf, repoOfEvent, triggerNamed } from './shared';

type IssueEvent = Extract<GitHubEvent, { issue: unknown }>;
type CheckEvent = Extract<GitHubEvent, { kind: 'failedCheck' }>;
type Pipeline = NonNullable<Trigger['pipeline']>;

/** What an event adds to its trigger's pipeline. */
interface Start {
  ref?: string;
  sha?: string;
  pr?: PrOptions;
  cause?: string;
  issue?: number;
  /** The newest run for that issue when the event was let in. */
  lastRunId?: string;
}

/** A file is read at each firing, so that it can be edited while the plane runs. */
function pipelineOf({ name, pipeline, pipelineFile = '' }: Trigger): Pipeline {
  try {
    if (pipeline) return pipeline;
    const document = readDocument(pipelineFile, readFileSync(pipelineFile), pipelineArguments);
    return { ...document.value, files: readUsedFiles(document, { folder: dirname(pipelineFile) }) };
  } catch (error) {
    throw new Refusal(400, `cannot use the pipelineFile of trigger ${name}: ${messageOf(error)}`);
  }
}

/** At start-up, so that a slip in a file does not wait for the first event. */
export function checkTriggers({ triggers }: Config): void {
  for (const trigger of triggers) pipelineOf(trigger);
}

/** The branch, or the pattern of branches, whose failed checks a trigger answers. */
export async function watchedBranch(config: Config, repo: Repo, { on }: Trigger): Promise<string> {
  const named = on.branch ?? repo.ref;
  if (named && named !== 'HEAD') return named.replace(/^refs\/heads\//, '');
  const { api, at } = await onGitHub(config, repo, { metadata: 'read' });
  return (await api.rest.repos.get(at)).data.default_branch;
}

/** A label's delivery lacks the id by which a poll knows it. */
async function idOfLabelling(
  config: Config,
  repo: Repo,
  { issue, label }: Extract<GitHubEvent, { kind: 'label' }>,
): Promise<string | undefined> {
  const { api, at } = await onGitHub(config, repo, { issues: 'read', pull_requests: 'read' });
  const events = await allOf(api, api.rest.issues.listEvents({ ...at, issue_number: issue.number, per_page }));
  const last = events.findLast((event) => event.event === 'labeled' && 'label' in event && event.label?.name === label);
  return last && `labelling ${last.id}`;
}

/** A check has no author, but only a writer can have put its commit at the head of the repository's own branch. */
async function admitCheck(config: Config, repo: Repo, trigger: Trigger, event: CheckEvent): Promise<Start> {
  const { sha } = event;
  const watched = await watchedBranch(config, repo, trigger);
  const branch = watched.includes('*') ? event.branch : watched;
  if (!branch || !isWatched(watched, branch)) throw new Ignored('its branch is not watched');
  const { api, at } = await onGitHub(config, repo, { contents: 'read' });
  const found = await api.rest.repos.getBranch({ ...at, branch }).catch(unlessMissing);
  if (found?.data.commit.sha !== sha) throw new Ignored(`its commit is not the head of ${branch}`);
  return { ref: branch, sha, cause: `commit ${sha}` };
}

/** An issue has one run at a time, and one pull request: later runs go on from its head. */
async function admitOnIssue(context: ServiceContext, repo: Repo, trigger: Trigger, event: IssueEvent): Promise<Start> {
  const { config, database } = context;
  const { number: issue, title, pullRequest } = event.issue;
  const earlier = await findRunsOfIssue(database, trigger.name, issue);
  if (earlier.some(({ busy }) => busy)) throw new Overtaken();
  const isPolled = event.kind === 'label' && config.github.pollSeconds;
  const start = {
    issue,
    lastRunId: earlier[0]?.id,
    cause: isPolled ? await idOfLabelling(config, repo, event) : undefined,
  };
  const pr = pullRequest ? {} : { closes: issue, title: secretKindIn(title) ? undefined : truncate(title, 256) };

  const ours = earlier.find((run) => run.number)?.number;
  const open = ours && (await branchesOfPull(config, repo, ours).catch(unlessIgnored));
  if (open) return { ...start, ref: open.base.ref, sha: open.head.sha, pr: { ...pr, branch: open.head.ref } };
  if (!pullRequest) return { ...start, pr };
  const { head } = await branchesOfPull(config, repo, issue);
  return { ...start, ref: head.ref, sha: head.sha };
}

function unlessIgnored(error: unknown): undefined {
  if (error instanceof Ignored) return undefined;
  throw error;
}

/** Lets the event in, or throws `Ignored`. */
async function admit(context: ServiceContext, trigger: Trigger, stored: StoredEvent): Promise<Start> {
  const { event } = stored;
  if (event.kind === 'webhook' || event.kind === 'review') return {};
  const repo = await repoOfEvent(context, stored);
  return event.kind === 'failedCheck'
    ? admitCheck(context.config, repo, trigger, event)
    : admitOnIssue(context, repo, trigger, event);
}

async function detailed(context: ServiceContext, stored: StoredEvent): Promise<StoredEvent['event']> {
  if (stored.event.kind !== 'failedCheck') return stored.event;
  const repo = await repoOfEvent(context, stored);
  return withDetails((permissions) => onGitHub(context.config, repo, permissions), stored.event);
}

/** Starts a trigger's pipeline as its owner. The event is settled in the transaction that stores the runs. */
export async function startPipeline(context: ServiceContext, stored: StoredEvent): Promise<void> {
  const { config } = context;
  const { id } = stored;
  const trigger = triggerNamed(config, stored.trigger);
  const { name } = trigger;
  const { ref, sha, pr, cause, issue, lastRunId } = await admit(context, trigger, stored);
  const caller = await currentRights(context, trigger.owner, 'config');

  const pipeline = pipelineOf(trigger);
  const data = asData(await detailed(context, stored));
  const args = {
    ...pipeline,
    repo: trigger.repo ?? pipeline.repo,
    ref: ref ?? pipeline.ref,
    sha: sha ?? pipeline.sha,
    pr: pipeline.pr && { ...pr, ...(pipeline.pr === true ? {} : pipeline.pr) },
    dryRun: false,
    // The event goes into a variable and into agents' prompts, and never into a script, a check or a setup command.
    env: { ...pipeline.env, [EVENT_VARIABLE]: data },
  };
  const plan = await planLaunch({ ...context, signal: context.draining, caller }, 'pipeline', args, {
    trigger: { name, allowMerge: trigger.allowMerge },
    addendum: (harness) => promptWithEvent('', readerOf(config, harness), data),
  });
  await context.database.transaction(async (transaction) => {
    await lock(transaction, `trigger ${name}`);
    const earlier = cause && (await findRunOfCause(transaction, name, cause));
    if (earlier) throw new Ignored(`${earlier} was started for the same cause`);
    if (issue && (await findRunsOfIssue(transaction, name, issue))[0]?.id !== lastRunId) throw new Overtaken();
    if ((await countStartsThisHour(transaction, name)) >= trigger.maxPerHour)
      throw new Refusal(429, `the trigger has started ${trigger.maxPerHour} runs in an hour; raise its maxPerHour`);
    const runId = plan.runs[0].id;
    if (!(await settle(transaction, [id], { state: 'started', runId, cause, issue }))) throw new Overtaken();
    await openAuditEntry(transaction, { ...caller, via: 'trigger' }, 'trigger.fire', { name, runId }, 200);
    await storeRuns(transaction, plan, config.limits);
  });
}
