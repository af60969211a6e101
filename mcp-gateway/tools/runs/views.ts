import { z } from 'zod';
import { controlsRun } from '../../../core/access/callers';
import { chargeOf } from '../../../core/budgets/budget';
import { budgetedUsage, tightestOf } from '../../../core/budgets/shared-budget';
import { whyNetworkIsOpen } from '../../../core/config/network';
import { MAX } from '../../../core/limits';
import { networkOf } from '../../../core/network/network';
import { type Agent, pickFields } from '../../../core/runs/definition';
import { fallbacksLeft } from '../../../core/runs/fallback';
import { HOLD_CAUSES, holdsOf } from '../../../core/runs/holds';
import { finalRole, purposeOf } from '../../../core/runs/origin';
import { FINAL_STATUSES, LIVE_STATUSES, NO_USAGE, type RunRecord } from '../../../core/runs/run';
import { CONSTRUCTS } from '../../../core/runs/step';
import { truncate } from '../../../core/text';
import { WARNING_KINDS } from '../../../core/verdicts/warnings';
import { runNotFound } from '../../../services/access/guards';
import { nameRuns } from '../../../services/runs/titles';
import { findExtras, findRunWithExtras, type RunExtras } from '../../../store/runs/extras';
import { summarizeSteps } from '../../../store/runs/lists';
import type { Gateway } from '../../context';
import { shapedAs, type ToolCall } from '../../mcp/tool';

export const status = z.enum([...LIVE_STATUSES, ...FINAL_STATUSES]);
export const words = z.string().optional();
export const time = z.number().optional();

export const usage = z.object({
  inputTokens: z.number(),
  outputTokens: z.number(),
  cacheReadTokens: z.number(),
  cacheWriteTokens: z.number(),
  costUsd: z.number(),
  unpricedTokens: z.number(),
  prefixHash: z.string(),
});

const plainUsage = usage.omit({ prefixHash: true });

/** For the answer of a tool that changes something. */
export const effect = { noEffect: words.describe('Why the call did not do what it is for.') };

export const warnings = z.array(z.object({ kind: z.enum(WARNING_KINDS), message: z.string() }));

export const holds = z
  .array(z.object({ cause: z.enum(HOLD_CAUSES), from: z.number(), to: time }))
  .optional()
  .describe('The times since its start at which it waited, and did no work.');

export const awaiting = z.object({
  questionId: z.int(),
  kind: z.enum(['approval', 'answer']),
  question: words,
  landingId: words,
  expiresAt: time,
  previous: z.enum(['answered', 'unanswered']).optional(),
});

export const child = z
  .object({
    runId: z.string(),
    spawnKey: words,
    harness: z.string(),
    status,
    summary: words,
    reason: words,
    warnings: warnings.optional(),
    usage,
  })
  .meta({ title: 'Child' });

const agent = z.object({ harness: z.string(), model: words });

export const turn = z.object({ turn: z.int(), runId: z.string(), endedAt: z.number(), summary: words, reason: words });

export const runView = z
  .object({
    id: z.string(),
    title: z
      .string()
      .describe("What a person would call it: a step's name, a pipeline's name and inputs, or its task."),
    rootTitle: words.describe('That of the root of its tree.'),
    owner: z.string(),
    harness: z.string(),
    kind: z.enum(['job', 'session', 'pipeline']),
    status,
    attempt: z.number(),
    depth: z.number(),
    rootRunId: z.string(),
    partyId: z.string(),
    children: z.array(z.string()),
    storage: z.string(),
    network: z.union([z.enum(['all', 'setup']), z.array(z.string())]),
    skills: z.array(z.object({ name: z.string(), url: words })),
    mcpServers: z.array(
      z.object({
        name: z.string(),
        url: words,
        secretRef: words,
        command: words,
        args: z.array(z.string()).optional(),
        env: z.record(z.string(), z.string()).optional(),
      }),
    ),
    assets: z.array(z.string()),
    share: z.record(z.string(), z.literal('read')),
    usage,
    prefixHash: z.string(),
    cacheHint: words,
    config: words,
    tag: words,
    label: words,
    createdAt: z.number(),
    updatedAt: z.number(),
    startedAt: time,
    endedAt: time,
    holds,
    repo: words,
    sha: words,
    uncommittedOn: words.describe('Set if sha holds uncommitted work: the commit that the checkout was on.'),
    generation: words,
    model: words,
    usedModels: z.array(z.string()).optional(),
    resolvedModel: z.object({ id: z.string(), provider: z.string(), vendorId: words }).optional(),
    effort: words,
    fallback: z.array(agent).optional().describe('The other agents that it could still go on with.'),
    switches: z
      .array(z.object({ attempt: z.int(), at: z.number(), from: agent, to: agent, reason: z.string() }))
      .optional()
      .describe('Each time that it went on with a fallback. harness and model are those that it has now.'),
    takeover: z.object({ by: z.string(), since: z.number() }).optional().describe('A person has its terminal.'),
    prompt: words,
    parentRunId: words,
    createdByRunId: words,
    spawnGroupId: words,
    spawnKey: words,
    cron: words,
    purpose: words.describe('What the plane started it for, unless somebody simply asked for it.'),
    after: z.array(z.string()).optional(),
    name: words.describe('Of a pipeline, or of the one that a step uses.'),
    with: z.record(z.string(), z.unknown()).optional().describe('The values of its inputs.'),
    construct: z
      .enum(CONSTRUCTS)
      .optional()
      .describe('Set for a step with no process. The runs inside it are its children.'),
    item: words.describe('The start of its item in a forEach.'),
    index: z.number().optional(),
    round: z.number().optional(),
    readOnly: z.boolean().optional(),
    skipped: z.boolean().optional().describe('Its "if" or "when" did not call for it.'),
    reusedFrom: words.describe('The run whose result it took, in place of running.'),
    summary: words,
    reason: words,
    warnings,
    sideBranches: z.array(z.string()).optional(),
    final: z.enum(['check', 'repair']).optional(),
    jobName: words,
    pvcName: words,
    pvcDeleted: z.boolean().optional(),
    activeDeadlineSeconds: z.number().optional(),
    ownUsage: plainUsage,
    budgetUsd: z
      .number()
      .optional()
      .describe('The most that usage may reach: its own budget, or else what others have left of sharedBudget.'),
    spentUsd: z.number().optional().describe('What counts against its budget, tokens with no price included.'),
    continuedUsage: plainUsage
      .optional()
      .describe('What its retries, follow-ups and repairs have spent of its budget.'),
    sharedBudget: z
      .object({ runId: z.string(), budgetUsd: z.number(), usage: plainUsage })
      .optional()
      .describe('The tightest budget that it shares with what it continues, and the usage of all who share it.'),
    instruction: words,
    resumeSuffix: words,
    waitFor: z.array(z.string()).optional(),
    awaiting: awaiting.optional(),
    originRunId: words,
    continuedBy: z.array(z.string()).optional().describe('Its newest retries and follow-ups.'),
    pipelineRunId: words,
    temporalUrl: words,
  })
  .meta({ title: 'Run' });

export const changedRun = runView.and(z.object(effect));

export type RunView = z.infer<typeof runView>;

/** Runs as clients see them in a list, where long prompts are cut. */
export async function viewRuns(call: ToolCall, runs: readonly RunRecord[]): Promise<RunView[]> {
  const ids = runs.map(({ id }) => id);
  const found = await findExtras(call.database, ids, MAX.listedPromptBytes + 1);
  const extras = new Map(found.map((extra) => [extra.id, extra]));
  const names = await nameRuns(
    call,
    runs.map((run) => ({ ...run, prompt: extras.get(run.id)?.prompt })),
  );
  return runs.map((run, index) => viewOf(call, { ...run, ...names[index] }, extras.get(run.id), MAX.listedPromptBytes));
}

/** One run, with its whole prompt. */
export async function viewWhole(call: ToolCall, run: RunRecord & RunExtras): Promise<RunView> {
  const [names] = await nameRuns(call, [run]);
  return viewOf(call, { ...run, ...names }, run, MAX.promptBytes);
}

function viewOf(gateway: Gateway, run: RunRecord, extras: RunExtras | undefined, promptBytes: number): RunView {
  const { definition, origin, delivery, source } = run;
  const { prompt, instruction, children = [], afterKeys = [], ownUsage = NO_USAGE, drawnBudgets = [] } = extras ?? {};
  const tightest = tightestOf(drawnBudgets, run.usage, (spent) => chargeOf(spent, gateway.config.limits));
  return shapedAs(runView, {
    title: run.id,
    ...run,
    ...extras,
    ...run.objects,
    ...pickFields(definition, ['storage', 'mcpServers', 'prefixHash', 'cacheHint', 'config', 'activeDeadlineSeconds']),
    ...pickFields(definition, ['name', 'with', 'readOnly']),
    ...pickFields(run.step ?? {}, ['construct', 'item', 'index', 'round', 'reusedFrom']),
    skipped: run.skipped || undefined,
    depth: run.ancestors.length,
    children,
    network: networkOf(whyNetworkIsOpen(gateway.config) ? undefined : definition.network),
    skills: definition.skills.map(({ name, url }) => ({ name, url })),
    assets: definition.assets.map(({ name }) => name),
    share: Object.fromEntries(run.share.map((subject) => [subject, 'read' as const])),
    usage: { ...run.usage, prefixHash: definition.prefixHash },
    tag: delivery.subagent?.tag,
    label: delivery.subagent?.label,
    repo: source?.name,
    sha: source?.sha,
    uncommittedOn: source?.uncommittedOn,
    generation: source?.generation,
    model: definition.model?.id,
    resolvedModel: definition.model,
    effort: definition.effort,
    fallback: definition.fallback && fallbacksLeft(run).map(({ agent }) => agentView(agent)),
    switches: run.switches?.map(({ attempt, at, from, to, reason }) => ({
      attempt,
      at,
      from: agentView(from),
      to: agentView(to),
      reason,
    })),
    takeover: run.endedAt ? undefined : run.takeover,
    prompt: prompt && truncate(prompt, promptBytes),
    createdByRunId: run.parentRunId,
    cron: origin.kind === 'cron' ? origin.name : undefined,
    purpose: purposeOf(origin),
    after: run.parentRunId ? afterKeys : undefined,
    warnings: run.warnings ?? [],
    sideBranches: extras?.sideBranches.length ? extras.sideBranches : undefined,
    final: finalRole(origin),
    holds: holdsOf(extras?.pauses, run.endedAt),
    pvcDeleted: run.endedAt ? run.workspaceDeleted : undefined,
    ownUsage,
    budgetUsd: run.budgetUsd ?? tightest?.reachUsd,
    spentUsd: chargeOf(budgetedUsage(run), gateway.config.limits) || undefined,
    sharedBudget: tightest?.shared,
    instruction: instruction && truncate(instruction, promptBytes),
    temporalUrl: gateway.workflowsUrl && `${gateway.workflowsUrl}/${workflowOf(run)}`,
  });
}

function agentView({ harness, model }: Agent): z.infer<typeof agent> {
  return { harness, model: model?.id };
}

/** A step that its graph has not released has no workflow of its own, so the graph's stands for it. */
function workflowOf({ id, status, startedAt, killReason, spawnGroupId = id }: RunRecord): string {
  const wasDropped = status === 'cancelled' && !startedAt && killReason === undefined;
  return status === 'blocked' || wasDropped ? spawnGroupId : id;
}

export async function viewRun(call: ToolCall, runId: string): Promise<RunView> {
  const run = await findRunWithExtras(call.database, runId);
  if (!run) throw runNotFound(runId);
  return viewWhole(call, run);
}

export const listedRun = runView.extend({
  steps: z
    .object({ names: z.array(z.string()), counts: z.partialRecord(status, z.number()), awaiting: z.number() })
    .optional(),
});

/** Sharing a run does not share its children, so only a caller who controls the run gets a summary of them. */
export async function viewWithSteps(call: ToolCall, runs: readonly RunRecord[]): Promise<z.infer<typeof listedRun>[]> {
  const controlled = runs.flatMap((run) => (controlsRun(call.caller, run) ? run.id : []));
  const [views, steps] = await Promise.all([viewRuns(call, runs), summarizeSteps(call.database, controlled)]);
  return views.map((view) => ({ ...view, steps: steps.get(view.id) }));
}
