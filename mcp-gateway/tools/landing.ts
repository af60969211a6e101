import { z } from 'zod';
import { canReadRepo } from '../../core/access/callers';
import { prFields } from '../../core/github/pull-request';
import { LANDING_STATES, type Landing, landFields, remoteBranch } from '../../core/landing/landing';
import { branchName } from '../../core/repos/branches';
import { headlineOf } from '../../core/runs/title';
import { id, strict } from '../../core/schema';
import { type ChangedLanding, dequeue, landRun, readableLanding } from '../../services/landing/changes';
import { describeOutgoing, outgoing } from '../../services/landing/outgoing';
import { allRepos, readableRepo } from '../../services/repos/repos';
import { fullTitles } from '../../services/runs/titles';
import { waitFor } from '../../services/runs/waiting';
import { findLanding, landingTopic, listLandings } from '../../store/landing/landings';
import { defineTool, timeoutSeconds } from '../mcp/tool';
import { effect } from './runs/views';

const words = z.string().optional();

const landingView = z
  .object({
    id: z.string(),
    repo: z.string(),
    branch: z.string(),
    remote: words.describe("Set if the branch is on this remote of the repo's checkout."),
    owner: z.string(),
    runId: z.string(),
    title: words.describe('In repo.queue, if you can read its run: what the change is.'),
    state: z.enum(LANDING_STATES),
    reason: words,
    sha: words,
    checkRunId: words,
    repairRunId: words,
    repairs: z.number(),
    createdAt: z.number(),
    endedAt: z.number().optional(),
  })
  .meta({ title: 'Landing' });

const changedLanding = landingView.and(z.object(effect));

function view(landing: ChangedLanding): z.infer<typeof changedLanding> {
  const { state, sha, runId, workRunId } = landing;
  return changedLanding.parse({
    ...landing,
    remote: landing.plan.remote?.name,
    sha: state === 'landed' || state === 'ready' ? sha : undefined,
    repairRunId: workRunId === runId ? undefined : workRunId,
  });
}

export const landingTools = [
  defineTool({
    name: 'repo.land',
    description:
      'Put the result of a run that has ended in the merge queue, which rebases it, tests it and pushes it. Follow it with repo.landing.',
    access: 'anyone',
    input: strict({
      runId: id,
      ...landFields,
      remote: remoteBranch
        .optional()
        .describe(
          "For the CLI's --remote. The change stops at ready, for the caller to push. Call again with each new head.",
        ),
    }),
    output: changedLanding,
    handle: async ({ runId, ...request }, call) => view(await landRun(call, runId, request)),
  }),
  defineTool({
    name: 'repo.outgoing',
    description:
      "For the CLI's pr and land --remote: what a run's work would take out of the checkout that it started from. Empty if its repo is no checkout.",
    access: 'person',
    readOnly: true,
    forCli: true,
    input: strict({
      runId: id,
      closes: prFields.closes,
      isCombined: z.boolean().optional().describe('The report is to say that the work was put on other commits.'),
    }),
    output: z.object({ work: outgoing.optional() }),
    handle: async ({ runId, ...wording }, call) => ({ work: await describeOutgoing(call, runId, wording) }),
  }),
  defineTool({
    name: 'repo.landing',
    description: 'Wait until a queued change has landed or failed, and say how it stands.',
    access: 'anyone',
    readOnly: true,
    input: strict({ id, timeoutSeconds }),
    output: landingView,
    async handle({ id, timeoutSeconds }, call) {
      await readableLanding(call, id);
      const read = async (): Promise<Landing> => (await findLanding(call.database, id)) as Landing;
      return view(
        await waitFor(call, {
          topics: [landingTopic(id)],
          timeoutSeconds,
          read,
          done: ({ endedAt, state }) => !!endedAt || state === 'ready',
        }),
      );
    },
  }),
  defineTool({
    name: 'repo.queue',
    description: 'The changes in the merge queues of the repos that you can read, oldest first.',
    access: 'anyone',
    readOnly: true,
    input: strict({
      repo: id.optional(),
      branch: branchName.optional(),
      runId: id.optional().describe("Only this run's, ended ones included."),
      all: z.boolean().optional().describe('Also those that have landed or failed.'),
      limit: z.int().min(1).max(1000).default(100).describe('How many of the newest.'),
    }),
    output: z.array(landingView),
    async handle({ repo, branch, runId, all, limit }, call) {
      const repos = repo
        ? [await readableRepo(call, call.caller, repo, ['repo'])]
        : (await allRepos(call)).filter((candidate) => canReadRepo(call.caller, candidate));
      const filter = { repos: repos.map(({ name }) => name), branch, runId, ended: all ?? !!runId, limit };
      const landings = await listLandings(call.database, filter);
      const titles = await fullTitles(
        call,
        landings.map((landing) => landing.runId),
      );
      return landings.map((landing) => {
        const title = titles.get(landing.runId);
        const subject = headlineOf(landing.plan.message ?? landing.pushed?.subject);
        return { ...view(landing), title: title && (subject || title) };
      });
    },
  }),
  defineTool({
    name: 'repo.dequeue',
    description: 'Take a change out of the merge queue. One that has ended comes back unchanged, with noEffect.',
    access: 'anyone',
    input: strict({ id }),
    output: changedLanding,
    handle: async ({ id }, call) => view(await dequeue(call, id)),
  }),
];
