// What a person wants to know when they come back: what needs them, and what has happened.
import { z } from 'zod';
import { canReadRun, controlsRun, subjectsOf } from '../../../core/access/callers';
import { DAY_MS } from '../../../core/duration';
import { Refusal } from '../../../core/errors';
import { id, strict } from '../../../core/schema';
import { readableRun } from '../../../services/access/guards';
import { listCrons } from '../../../store/crons/crons';
import { findRuns } from '../../../store/runs/runs';
import * as attention from '../../../store/status/attention';
import { findLook, findReady, recordLook, tallySince } from '../../../store/status/digest';
import { defineTool } from '../../mcp/tool';
import { effect, listedRun, viewWithSteps, words } from './views';

const LISTED_DAYS = 7;
const NONE: attention.Some = { runs: [], total: 0 };

const limit = z.int().min(1).max(1000).default(50);
const moment = z.int().min(0).max(1e14);
const runs = z.array(listedRun);
const count = z.number();

export const statusTools = [
  defineTool({
    name: 'run.attention',
    description: `What needs you: approvals and questions, budgets that hold runs up, crons that cannot start, and the runs, steps and landings that failed in the last ${LISTED_DAYS} days and were not retried, followed up or dismissed.`,
    access: 'person',
    readOnly: true,
    input: strict({
      runId: id.optional().describe('Only for this run and those below it.'),
      limit: limit.describe('Of each list.'),
    }),
    output: z.object({
      awaiting: runs,
      capped: runs,
      failed: runs.describe('Steps of pipelines that are still at work, then top-level runs.'),
      landings: z.array(
        z.object({ id: z.string(), branch: z.string(), reason: words, endedAt: z.number(), run: listedRun }),
      ),
      crons: z.array(z.object({ name: z.string(), problem: z.string() })),
      total: count.describe('Of all the lists, without the limit.'),
    }),
    async handle({ runId, limit }, call) {
      const { caller, database } = call;
      const within = runId ? await readableRun(call, runId) : undefined;
      const scope = { ...caller, subjects: subjectsOf(caller), within, days: LISTED_DAYS, limit };
      const isOwn = !within || controlsRun(caller, within);
      const [awaiting, capped, steps, roots, landings, crons] = await Promise.all([
        attention.findAwaiting(database, scope),
        isOwn ? attention.findCapped(database, scope) : NONE,
        isOwn ? attention.findFailedSteps(database, scope) : NONE,
        within ? NONE : attention.findFailures(database, scope),
        isOwn ? attention.findFailedLandings(database, scope) : [],
        within ? [] : listCrons(database, { owner: caller.user, isStuck: true }),
      ]);
      const failed = [...steps.runs, ...roots.runs].slice(0, limit);
      const unlanded = await findRuns(
        database,
        landings.map((landing) => landing.runId),
      );
      const readable = [...awaiting.runs, ...capped.runs, ...failed, ...unlanded].filter((run) =>
        canReadRun(caller, run),
      );
      const views = new Map((await viewWithSteps(call, readable)).map((view) => [view.id, view]));
      const viewsOf = (listed: { id: string }[]): z.infer<typeof runs> =>
        listed.flatMap((run) => views.get(run.id) ?? []);
      return {
        awaiting: viewsOf(awaiting.runs),
        capped: viewsOf(capped.runs),
        failed: viewsOf(failed),
        landings: landings.flatMap(({ runId: id, total: _, ...landing }) =>
          viewsOf([{ id }]).map((run) => ({ ...landing, run })),
        ),
        crons: crons.slice(0, limit).map(({ name, problem = '' }) => ({ name, problem })),
        total: awaiting.total + capped.total + steps.total + roots.total + (landings[0]?.total ?? 0) + crons.length,
      };
    },
  }),
  defineTool({
    name: 'run.digest',
    description: `What has happened since you last looked, and its cost. Also your results of the last ${LISTED_DAYS} days that are ready for review: nobody has landed, proposed, followed up or dismissed them.`,
    access: 'person',
    readOnly: true,
    input: strict({
      since: moment.optional().describe('In epoch milliseconds. Default: your last run.seen, or else a day ago.'),
      limit,
    }),
    output: z.object({
      since: z.number(),
      until: z.number(),
      succeeded: count,
      failed: count,
      cancelled: count,
      landed: count,
      live: count,
      costUsd: z.number().describe('Of your runs that have ended since then, or are still at work.'),
      unpricedTokens: count,
      ready: runs,
      readyTotal: count,
    }),
    async handle({ since: given, limit }, call) {
      const { caller, database } = call;
      const { now, lookedAt } = await findLook(database, caller.user);
      const since = given ?? lookedAt ?? now - DAY_MS;
      const [tally, ready] = await Promise.all([
        tallySince(database, caller.user, since),
        findReady(database, caller.user, Math.min(since, now - LISTED_DAYS * DAY_MS), limit),
      ]);
      return { since, until: now, ...tally, ready: await viewWithSteps(call, ready.runs), readyTotal: ready.total };
    },
  }),
  defineTool({
    name: 'run.seen',
    description: 'Note that you have looked, so that the next run.digest starts from here.',
    access: 'person',
    input: strict({ until: moment.optional().describe('That of the digest that you saw. Default: now.') }),
    output: z.object({ ok: z.literal(true) }),
    async handle({ until }, { caller, database }) {
      await recordLook(database, caller.user, until);
      return { ok: true as const };
    },
  }),
  defineTool({
    name: 'run.dismiss',
    description:
      'Take a run that has ended, and its failed landings, out of run.attention and run.digest. The run stays as it is.',
    access: 'person',
    input: strict({ runId: id }),
    output: z.object({ ok: z.literal(true), ...effect }),
    async handle({ runId }, call) {
      const run = await readableRun(call, runId);
      if (!controlsRun(call.caller, run)) throw new Refusal(403, `only its owner can dismiss run ${runId}`);
      if (!run.endedAt) throw new Refusal(409, `run ${runId} is still ${run.status}; to stop it, use run.kill`);
      const isNews = await attention.dismissRun(call.database, runId);
      return {
        ok: true as const,
        noEffect: isNews ? undefined : `${runId} was dismissed already, or was never listed`,
      };
    },
  }),
];
