import { z } from 'zod';
import { CONCURRENCY_POLICIES, type Cron, scheduleIdOf } from '../../core/crons/cron';
import { parseCrontab } from '../../core/crons/crontab';
import { nextFireTimes } from '../../core/crons/fire-times';
import { TimeZone } from '../../core/crons/time-zone';
import { Refusal } from '../../core/errors';
import { prField } from '../../core/github/pull-request';
import { newId } from '../../core/host/ids';
import { landArgument } from '../../core/landing/landing';
import { finalCheck, graphArguments, idempotencyKey, stepFields } from '../../core/runs/launch';
import { id, name, refusalAt, strict, text } from '../../core/schema';
import { withPinnedBranches } from '../../services/crons/branches';
import { fire, shapeOf } from '../../services/crons/firing';
import { transactOnce } from '../../services/idempotency';
import { checkLaunch } from '../../services/runs/launch';
import { changeCron, findCron, insertCron, isSynced, listCrons, recentFirings } from '../../store/crons/crons';
import { findAnswer, once } from '../../store/idempotency';
import { topics } from '../../store/wakeups';
import { defineTool, type ToolCall } from '../mcp/tool';
import { effect, status } from './runs/views';

const NEXT_TIMES = 5;
const RECENT_RUNS = 20;
/** If Temporal takes longer, the change still reaches it through the outbox. */
const SYNC_WAIT_MS = 5000;

const owner = id.optional().describe("For admins: another user's.");
const named = { name: id, owner };

const cronView = z
  .looseObject({
    name: z.string(),
    owner: z.string(),
    schedule: z.string(),
    timezone: z.string(),
    concurrencyPolicy: z.enum(CONCURRENCY_POLICIES),
    enabled: z.boolean(),
    createdAt: z.number(),
    nextFireTimes: z.array(z.number()),
    problem: z.string().optional().describe('Why its last firing could not start a run.'),
    scheduleId: z.string(),
    temporalUrl: z.string().optional(),
  })
  .meta({ title: 'Cron' });

/** A cron also shows the arguments that it launches with. Its schema is loose, and leaves those to the type. */
function withLaunch<Schema extends z.ZodType>(
  schema: Schema,
): z.ZodType<z.output<Schema> & Cron['launch'], z.input<Schema>> {
  return schema as never;
}

function viewCron({ workflowsUrl }: ToolCall, cron: Cron): z.infer<typeof cronView> {
  const { name, owner, schedule, timezone, concurrencyPolicy, enabled, createdAt, problem } = cron;
  const scheduleId = scheduleIdOf(cron);
  return {
    ...{ name, owner, schedule, timezone, concurrencyPolicy, enabled, createdAt, problem, scheduleId },
    ...cron.launch,
    nextFireTimes: enabled ? nextFireTimes(parseCrontab(schedule), new TimeZone(timezone), Date.now(), NEXT_TIMES) : [],
    temporalUrl: workflowsUrl?.replace(/workflows$/, `schedules/${scheduleId}`),
  };
}

function ownerFor({ caller }: ToolCall, owner = caller.user): string {
  if (owner !== caller.user && !caller.admin)
    throw new Refusal(403, `user:${caller.user} cannot read or change the crons of ${owner}`);
  return owner;
}

async function cronNamed(call: ToolCall, { name, owner }: { name: string; owner?: string }): Promise<Cron> {
  const [cron] = await listCrons(call.database, { owner: ownerFor(call, owner), name });
  if (!cron) throw new Refusal(404, `cron "${name}" not found; cron.list shows yours`);
  return cron;
}

async function untilSynced({ database, wakeups, signal }: ToolCall, cronId: string): Promise<void> {
  await wakeups.until([topics.cron(cronId)], () => isSynced(database, cronId), Boolean, {
    timeoutMs: SYNC_WAIT_MS,
    signal,
  });
}

export const cronTools = [
  defineTool({
    name: 'cron.create',
    description:
      'Start a run, or with agents a pipeline, on a schedule. Each starts from the newest commit of its branch, which for a checkout is by default the one that it is on now.',
    access: 'person',
    input: strict({
      name,
      schedule: text(1000).describe('As in crontab: five fields, or @hourly, @daily, @weekly, @monthly or @yearly.'),
      timezone: id.default('UTC').describe('An IANA name, such as Europe/Berlin.'),
      concurrencyPolicy: z
        .enum(CONCURRENCY_POLICIES)
        .default('Forbid')
        .describe('While the last run goes on: skip this one, start it too, or end the last one first.'),
      enabled: z.boolean().default(true),
      ...stepFields,
      land: landArgument,
      storage: stepFields.storage.unwrap().default('tmpfs'),
      agents: graphArguments.shape.agents.describe('The steps of a pipeline, in place of a prompt.'),
      ...graphArguments.pick({ description: true, uses: true, inputs: true, with: true, files: true }).shape,
      finalCheck,
      ref: graphArguments.shape.ref,
      pr: prField,
      partyId: id.optional().describe('Its runs join this party.'),
      idempotencyKey,
    }),
    output: withLaunch(cronView),
    async handle({ name, schedule, timezone, concurrencyPolicy, enabled, idempotencyKey: _, ...launch }, call) {
      const { caller, database } = call;
      parseCrontab(schedule);
      new TimeZone(timezone);
      const isRun = shapeOf(launch) === 'run';
      if (isRun && !launch.prompt?.trim()) throw refusalAt(['prompt'], 'is required, unless you give agents or uses');
      if (isRun && (launch.inputs || launch.with))
        throw refusalAt([launch.with ? 'with' : 'inputs'], 'needs agents or uses beside it');
      if (launch.finalCheck && isRun) throw refusalAt(['finalCheck'], 'needs agents beside it; one run has check');
      // A launch that would be refused at each firing is refused now.
      await checkLaunch(call, shapeOf(launch), launch);
      const terms = { name, schedule, timezone, concurrencyPolicy, enabled };
      const given = { ...terms, owner: caller.user, via: caller.via, launch: await withPinnedBranches(call, launch) };
      const cronId = await transactOnce(call, async (transaction) => {
        const stored = await insertCron(transaction, { ...given, id: newId('cron') });
        if (!stored) throw new Refusal(409, `cron "${name}" exists already; delete it, or choose another name`);
        return stored;
      });
      await untilSynced(call, cronId);
      const cron = await findCron(database, cronId);
      if (!cron) throw new Refusal(409, `cron "${name}" was made and has been deleted since`);
      return viewCron(call, cron);
    },
  }),
  defineTool({
    name: 'cron.list',
    description: 'Your crons.',
    access: 'person',
    readOnly: true,
    input: strict({ owner, all: z.boolean().default(false).describe("For admins: everyone's.") }),
    output: z.array(withLaunch(cronView)),
    async handle({ owner, all }, call) {
      const whose = all && call.caller.admin ? owner : ownerFor(call, all ? 'others' : owner);
      return (await listCrons(call.database, { owner: whose })).map((cron) => viewCron(call, cron));
    },
  }),
  defineTool({
    name: 'cron.get',
    description: 'One cron, with its next fire times and its recent runs. A firing that started no run has a reason.',
    access: 'person',
    readOnly: true,
    input: strict(named),
    output: withLaunch(
      cronView.extend({
        recentRuns: z.array(
          z.object({
            at: z.number(),
            runId: z.string().optional(),
            status: status.optional(),
            summary: z.string().optional(),
            reason: z.string().optional(),
            skipped: z.boolean().optional().describe('The run before had not ended.'),
          }),
        ),
      }),
    ),
    async handle(which, call) {
      const cron = await cronNamed(call, which);
      return { ...viewCron(call, cron), recentRuns: await recentFirings(call.database, cron.id, RECENT_RUNS) };
    },
  }),
  defineTool({
    name: 'cron.enable',
    description: 'Resume a cron, or with enabled false pause it. Times that pass in a pause are not made up for.',
    access: 'person',
    input: strict({ ...named, enabled: z.boolean().default(true) }),
    output: withLaunch(cronView.and(z.object(effect))),
    async handle({ enabled, ...which }, call) {
      const cron = await cronNamed(call, which);
      if (enabled && cron.launch.land && call.noLanding) throw call.noLanding;
      await call.database.transaction((transaction) => changeCron(transaction, cron.id, { enabled }));
      await untilSynced(call, cron.id);
      const noEffect = cron.enabled === enabled ? `${cron.name} was ${enabled ? 'on' : 'paused'} already` : undefined;
      return { ...viewCron(call, { ...cron, enabled }), noEffect };
    },
  }),
  defineTool({
    name: 'cron.trigger',
    description: 'Fire a cron now, even a paused one, under its concurrency policy.',
    access: 'person',
    input: strict({ ...named, idempotencyKey }),
    output: z.object({ runId: z.string() }),
    async handle(which, call) {
      const cron = await cronNamed(call, which);
      if (cron.launch.land && call.noLanding) throw call.noLanding;
      const runId = await fire(call, cron);
      if (!runId) throw new Refusal(404, 'the cron has just been deleted');
      return { runId };
    },
  }),
  defineTool({
    name: 'cron.delete',
    description: 'Delete a cron. Its runs go on, and stay readable.',
    access: 'person',
    input: strict(named),
    output: z.object({ ok: z.literal(true) }),
    async handle(which, call) {
      const { database, idempotency } = call;
      const done = { ok: true as const };
      if (idempotency && (await findAnswer(database, idempotency))) return done;
      const cron = await cronNamed(call, which);
      await database.transaction((transaction) =>
        once(transaction, idempotency, () => changeCron(transaction, cron.id, { deleted: true }).then(() => done)),
      );
      await untilSynced(call, cron.id);
      return done;
    },
  }),
];
