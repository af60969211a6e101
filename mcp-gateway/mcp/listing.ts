// What an MCP client is shown. Its model reads the whole listing with every request, so by default that is short.
import { groupOf } from '../../core/harnesses/tool-groups';
import type { RunRecord } from '../../core/runs/run';
import { hasOtherRuns } from '../../store/parties/company';
import { TOOLS } from '../tools';
import { pagedVersionOf } from './pages';
import { narrowed, type ObjectSchema, portableSchemaOf } from './schemas';
import { isOffered, refusalFor, type Tool, type ToolCall, underscored } from './tool';

const INDIRECT = ['tool.find', 'tool.read', 'tool.call'];

/** At most 24, which leaves room for the `run.apply` of "metaprompt mcp". */
const FOR_PEOPLE = [
  ...['harness.list', 'repo.list', 'pipeline.list'],
  ...['run.create', 'pipeline.run', 'pipeline.retry', 'run.followup', 'run.instruct'],
  ...['run.wait', 'run.get', 'run.list', 'run.result', 'run.logs', 'run.patch', 'run.attention', 'run.kill'],
  ...['run.approve', 'run.reject', 'run.budget', 'repo.land', 'pr.open'],
];

const FOR_RUNS = ['self.exit', 'self.ask'];
const FOR_PARENTS = ['job.spawn', 'job.wait', 'job.merge'];
/** A run is shown the tools of one of these, which keeps it to 12. */
const FOR_JUDGES = ['run.patch'];
const FOR_SWARMS = ['task.claim', 'task.release', 'task.list'];
const FOR_PARTIES = ['coord.post', 'coord.inbox', 'coord.artifact.put', 'coord.artifact.get'];

const STEP = ['id', 'prompt', 'after', 'harness', 'check', 'outputSchema'].map((field) => `agents.${field}`);
const LAUNCH = ['harness', 'model', 'repo', 'ref', 'setup', 'budgetUsd', 'land.branch', 'pr.title', 'idempotencyKey'];

/** The arguments that a default listing shows of tools which have many. A new argument adds nothing to it. */
export const COMMON_ARGUMENTS: Record<string, string[]> = {
  'job.spawn': [...STEP, 'harness', 'budgetUsd'],
  'pipeline.run': [
    ...STEP,
    'agents.model',
    'agents.approval',
    ...LAUNCH,
    'name',
    'uses',
    'with',
    'finalCheck',
    'dryRun',
  ],
  'run.create': [...LAUNCH, 'prompt', 'check', 'outputSchema'],
  'repo.land': ['branch', 'newBranch', 'check', 'message'],
  'coord.post': ['partyId', 'body'],
};

export interface ListedTool {
  name: string;
  description: string;
  inputSchema: ObjectSchema;
  annotations: { readOnlyHint: boolean };
}

function listed(tool: Tool, name: string, common?: string[]): ListedTool {
  const whole = portableSchemaOf(tool);
  return {
    name,
    description: common ? `${tool.description} tool_find has its other arguments.` : tool.description,
    inputSchema: common ? (narrowed(whole, common) as ObjectSchema) : whole,
    annotations: { readOnlyHint: tool.readOnly ?? false },
  };
}

/** For a bare client: every tool, less those that a run may not call. */
export function listAll({ caller }: Pick<ToolCall, 'caller'>, prefix: string): ListedTool[] {
  return TOOLS.filter((tool) => tool.name.startsWith(prefix) && !(caller.run && refusalFor(tool, caller))).map((tool) =>
    listed(tool, tool.name),
  );
}

/** For an MCP client: its defaults, and in whole the groups that it has asked for. A `prefix` asks for those tools. */
export async function listChosen(call: ToolCall, prefix: string): Promise<ListedTool[]> {
  const { caller } = call;
  const choice = prefix ? 'all' : (call.toolChoice ?? []);
  if (choice === 'none') return [];
  const defaults = [...INDIRECT, ...(caller.run ? await defaultsOfRun(call, caller.run) : FOR_PEOPLE)];
  return TOOLS.filter((tool) => tool.name.startsWith(prefix) && isOffered(tool, caller)).flatMap((tool) => {
    const isAsked = choice === 'all' || choice.includes(groupOf(tool.name));
    if (!isAsked && !defaults.includes(tool.name)) return [];
    return listed(pagedVersionOf(tool), underscored(tool.name), isAsked ? undefined : COMMON_ARGUMENTS[tool.name]);
  });
}

async function defaultsOfRun({ config, database }: ToolCall, run: RunRecord): Promise<string[]> {
  const common = [
    ...FOR_RUNS,
    ...(run.ancestors.length - (run.step?.nesting ?? 0) < config.limits.maxDepth ? FOR_PARENTS : []),
  ];
  if (run.origin.kind === 'judge') return [...common, ...FOR_JUDGES];
  if (run.origin.kind === 'swarm-turn') return [...common, ...FOR_SWARMS];
  return (await hasOtherRuns(database, run)) ? [...common, ...FOR_PARTIES] : common;
}
