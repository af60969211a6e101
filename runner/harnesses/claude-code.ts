import { randomUUID } from 'node:crypto';
import type { Tokens } from '../../core/budgets/prices';
import { isAtLeast } from '../../core/harnesses/versions';
import type { BuiltIn, HarnessContext, Interactive } from './harness';
import { commandCall, commandFiles } from './shared/commands';
import { AGENT } from './shared/facts';
import { lostConversation } from './shared/faults';
import { writeHome } from './shared/files';
import { installLogins } from './shared/logins';
import { didNotStart } from './shared/mcp-commands';
import { unwatched, type Watcher } from './shared/model-relay';
import { MCP_TIMEOUT_MS, mcpJson } from './shared/prefix';
import { skillFiles } from './shared/skills';
import { type Supervisor, supervised } from './shared/supervisor';
import { versionOfCli } from './shared/version';

/** Naming the tools leaves out every subagent tool, and lists MCP tools directly. */
const TOOLS = ['Bash', 'Read', 'Edit', 'Write', 'Glob', 'Grep', 'NotebookEdit', 'WebFetch', 'WebSearch', 'Skill'];
const HEADLESS = [
  ...['--print', '--input-format', 'stream-json', '--output-format', 'stream-json', '--verbose'],
  ...['--include-partial-messages', '--replay-user-messages'],
];
/** From this release, a conversation of another account resumes only with a flag, which earlier releases refuse. */
const ACCOUNT_SWITCH_SINCE = '2.1.341';

interface ApiUsage {
  input_tokens?: number;
  output_tokens?: number;
  cache_read_input_tokens?: number;
  cache_creation_input_tokens?: number;
}

interface Block {
  type: string;
  id?: string;
  tool_use_id?: string;
  text?: string;
  name?: string;
  input?: unknown;
  content?: unknown;
  is_error?: boolean;
}

interface ModelUsage {
  inputTokens: number;
  outputTokens: number;
  cacheReadInputTokens: number;
  cacheCreationInputTokens: number;
  costUSD: number;
}

interface Event {
  type: string;
  subtype?: string;
  session_id?: string;
  mcp_servers?: { name: string; status: string }[];
  uuid?: string;
  command_uuid?: string;
  state?: string;
  message?: { content?: string | Block[] };
  event?: { type: string; message?: { model?: string; usage?: ApiUsage }; usage?: ApiUsage };
  rate_limit_info?: { status: string; resetsAt?: number };
  error?: string;
  error_status?: number | null;
  retry_delay_ms?: number;
  result?: string;
  errors?: string[];
  startup_failure_reason?: string;
  terminal_reason?: string;
  is_error?: boolean;
  api_error_status?: number | null;
  usage?: ApiUsage;
  total_cost_usd?: number;
  model_usage_since_last_result?: Record<string, ModelUsage>;
}

async function prepare(watcher: Watcher): Promise<Interactive> {
  const context = watcher.turn;
  const { spec } = context;
  const { env } = await installLogins(watcher, { reportsFaults: true });
  await writeHome(context, {
    ...(await skillFiles(context, '.claude/skills')),
    ...commandFiles(context, '.claude/commands'),
  });
  const { disallowedTools = [] } = spec.harness;
  return {
    argv: [
      ...context.command,
      '--dangerously-skip-permissions',
      ...['--tools', TOOLS.filter((tool) => !disallowedTools.includes(tool)).join()],
      ...(disallowedTools.length ? ['--disallowedTools', disallowedTools.join()] : []),
      ...['--append-system-prompt-file', context.share('system.md', spec.systemText)],
      '--mcp-config',
      context.share('claude-mcp.json', mcpJson(context, { timeout: MCP_TIMEOUT_MS })),
      // Keeps the git status out of the system prompt, so that other runs hit its cache.
      '--exclude-dynamic-system-prompt-sections',
      ...(spec.model?.vendorId ? [`--model=${spec.model.vendorId}`] : []),
      ...(spec.effort ? [`--effort=${spec.effort}`] : []),
    ],
    env: {
      ...env,
      IS_SANDBOX: '1',
      DISABLE_AUTOUPDATER: '1',
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
      // The repo's own servers are loaded, but not the connectors of the login's account.
      ENABLE_CLAUDEAI_MCP_SERVERS: 'false',
    },
  };
}

async function resumeFlags(context: HarnessContext, id: string | undefined): Promise<string[]> {
  if (!id) return [];
  const version = await versionOfCli(context);
  const hasSwitch = version && isAtLeast(version, ACCOUNT_SWITCH_SINCE);
  return [`--resume=${id}`, ...(hasSwitch ? ['--allow-account-switch'] : [])];
}

export const claudeCode: BuiltIn = {
  facts: {
    ...AGENT,
    name: 'claude-code',
    command: ['claude'],
    install: 'npm install -g @anthropic-ai/claude-code --allow-scripts=@anthropic-ai/claude-code',
    // The first with --exclude-dynamic-system-prompt-sections.
    leastVersion: '2.1.98',
    variables: [
      'ANTHROPIC_MODEL',
      'ANTHROPIC_CUSTOM_HEADERS',
      'CLAUDE_CODE_MAX_OUTPUT_TOKENS',
      'CLAUDE_CODE_MAX_RETRIES',
    ],
    credentials: ['CLAUDE_CODE_OAUTH_TOKEN', 'ANTHROPIC_API_KEY', 'ANTHROPIC_AUTH_TOKEN'],
    endpoints: ['ANTHROPIC_BASE_URL'],
    aws: true,
    login: {
      variable: 'CLAUDE_CODE_OAUTH_TOKEN',
      byPrefix: { 'sk-ant-api': 'ANTHROPIC_API_KEY' },
      how: 'Run "claude setup-token" to get a subscription token, or give an API key.',
    },
    loginFiles: [{ path: '.claude/.credentials.json', variable: 'CLAUDE_CREDENTIALS_JSON' }],
    secrets: ['anthropic'],
    conversationPaths: ['.claude/projects'],
  },

  runsCommands: true,
  setsEffort: true,
  run: supervised(async (agent, turn) => {
    agent.startsSlowly = true;
    const { argv, env } = await prepare(agent);
    // With a background task open, Claude Code gives a result and then goes on, so a result would not end the turn.
    env.CLAUDE_CODE_DISABLE_BACKGROUND_TASKS = '1';
    env.BASH_MAX_TIMEOUT_MS = String(Math.ceil(turn.spec.timeouts.toolSilenceSeconds * 1000));
    const say = (uuid: string, content: string | Block[]): void =>
      agent.send({ type: 'user', uuid, message: { role: 'user', content } });
    const resume = await resumeFlags(turn, turn.resume);
    return agent.run({ argv: [...argv, ...HEADLESS, ...resume], env, onEvent: reader(agent) }, () => {
      const called = commandCall(turn);
      // Claude Code looks for a command in the last block alone, so what we add is not taken for arguments.
      const blocks =
        called && [called.rest.trim(), called.call].flatMap((text) => (text ? { type: 'text', text } : []));
      say(randomUUID(), blocks ?? turn.prompt);
      agent.acceptInstructions((text, id) => say(id, text));
    });
  }),

  async interactive(context, resume) {
    const { argv, env } = await prepare(unwatched(context));
    const answered = {
      hasCompletedOnboarding: true,
      bypassPermissionsModeAccepted: true,
      // Claude Code asks before it uses a key from the environment, and identifies a key by its last 20 characters.
      customApiKeyResponses: { approved: [env.ANTHROPIC_API_KEY?.slice(-20) ?? ''], rejected: [] },
      projects: Object.fromEntries(
        [context.paths.workspace, context.cwd].map((folder) => [folder, { hasTrustDialogAccepted: true }]),
      ),
    };
    await writeHome(context, { '.claude.json': JSON.stringify(answered) });
    const settings = { skipDangerousModePermissionPrompt: true, enableAllProjectMcpServers: true };
    return { argv: [...argv, '--settings', JSON.stringify(settings), ...(await resumeFlags(context, resume))], env };
  },
};

/** Claude Code's own usage figures count only on a cloud such as Vertex, where requests skip the model proxy. */
function reader(agent: Supervisor): (event: Event) => unknown {
  const { transcript, meter, instructions } = agent;
  const totals = { inputTokens: 0, outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0, costUsd: 0 };
  let request = meter.request();
  let model: string | undefined;
  let retryAfterMs: number | undefined;

  function readResult(event: Event): void {
    // These include requests that show in no event, such as those that compact the conversation.
    for (const usage of usageByModel(event, !!agent.turn.resume))
      for (const key of Object.keys(totals) as (keyof typeof totals)[]) totals[key] += usage[key] ?? 0;
    meter.reconcile(model, totals, totals.costUsd);
    // An API failure comes with the subtype "success".
    if (event.is_error || event.subtype !== 'success') {
      const message = event.result || event.errors?.join('; ') || event.subtype;
      if (event.startup_failure_reason?.startsWith('resume')) agent.finish(lostConversation(message));
      else agent.fail({ status: event.api_error_status, message, details: event.terminal_reason, retryAfterMs });
      // A message that came too late for this result starts another.
    } else if (instructions.pending.length === 0) agent.succeed(event.result);
  }

  return (event) => {
    const { type, message, event: streamed, rate_limit_info: limit } = event;
    if (typeof type !== 'string') return false;
    if (['user', 'assistant', 'stream_event'].includes(type) || event.subtype === 'api_retry')
      agent.remember(event.session_id);
    // Claude Code gives an MCP server 30 s to answer, and would then work without its tools.
    if (event.mcp_servers?.some(({ name, status }) => name === 'plane' && status === 'failed'))
      agent.stop({ kind: 'lost', reason: "claude-code could not get the plane's tools" });
    for (const { name, status } of event.mcp_servers ?? [])
      if (name !== 'plane' && ['failed', 'needs-auth'].includes(status)) transcript.note(didNotStart(name, status));
    if (type === 'user') instructions.settle(event.uuid, true);
    if (event.state === 'started') instructions.settle(event.command_uuid, true);
    if (limit)
      retryAfterMs = limit.status === 'rejected' && limit.resetsAt ? limit.resetsAt * 1000 - Date.now() : undefined;
    if (event.subtype === 'api_retry')
      agent.retrying({
        status: event.error_status,
        message: event.error,
        retryAfterMs: retryAfterMs ?? event.retry_delay_ms,
      });

    if (streamed?.type === 'message_start') [request, model] = [meter.request(), streamed.message?.model];
    const usage = streamed?.message?.usage ?? streamed?.usage;
    if (usage) request(model, tokensIn(usage));

    for (const block of Array.isArray(message?.content) ? message.content : []) {
      if (block.type === 'text' && type === 'assistant') transcript.text(block.text ?? '');
      if (block.type === 'tool_use') transcript.toolCall(block.id, block.name ?? '', block.input);
      if (block.type === 'tool_result') transcript.toolResult(block.tool_use_id, block.content, block.is_error);
    }
    if (type === 'result') readResult(event);
    return true;
  };
}

function tokensIn(usage: ApiUsage): Partial<Tokens> {
  return {
    inputTokens: usage.input_tokens,
    outputTokens: usage.output_tokens,
    cacheReadTokens: usage.cache_read_input_tokens,
    cacheWriteTokens: usage.cache_creation_input_tokens,
  };
}

function usageByModel(result: Event, resumed: boolean): Partial<Tokens & { costUsd: number }>[] {
  const { model_usage_since_last_result: byModel, usage = {}, total_cost_usd: total } = result;
  // Older releases have no figures by model, and after a resume their total includes earlier turns.
  if (!byModel) return [{ ...tokensIn(usage), costUsd: resumed ? undefined : total }];
  return Object.values(byModel).map((used) => ({
    inputTokens: used.inputTokens,
    outputTokens: used.outputTokens,
    cacheReadTokens: used.cacheReadInputTokens,
    cacheWriteTokens: used.cacheCreationInputTokens,
    costUsd: used.costUSD,
  }));
}
