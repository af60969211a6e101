import type { Tokens } from '../../core/budgets/prices';
import { mapValues } from '../../core/collections';
import { messageOf } from '../../core/errors';
import { BEDROCK, openCodeConfigOf, type ProviderLogin } from '../../core/harnesses/opencode-providers';
import { splitFrontMatter } from '../../core/harnesses/slash-commands';
import { parseJson } from '../../core/json';
import { nearestEffort } from '../../core/runs/effort';
import { shellQuote } from '../../core/text';
import type { BuiltIn, HarnessContext } from './harness';
import { commandFiles } from './shared/commands';
import { AGENT } from './shared/facts';
import { type Fault, isContextFull, lostConversation, retryAfterOf } from './shared/faults';
import { writeHome } from './shared/files';
import { installLogins } from './shared/logins';
import { commandServers } from './shared/mcp-commands';
import { tokensOf } from './shared/meter';
import { unwatched, type Watcher } from './shared/model-relay';
import { MCP_TIMEOUT_MS, TOKEN_VARIABLE } from './shared/prefix';
import { programPath } from './shared/programs';
import { Rpc, type RpcMessage } from './shared/rpc';
import { skillFiles } from './shared/skills';
import { type Supervisor, supervised } from './shared/supervisor';

const LOGIN_FILE = '.local/share/opencode/auth.json';

interface Part {
  id: string;
  type: string;
  messageID: string;
  text?: string;
  time?: { end?: number };
  metadata?: { instruction?: string };
  tool?: string;
  state?: { status: string; input?: unknown; output?: string; error?: string };
  reason?: string;
  cost?: number;
  tokens?: { input: number; output: number; reasoning: number; cache: { read: number; write: number } };
}

interface Event extends RpcMessage<unknown> {
  type?: string;
  properties: {
    id?: string;
    sessionID?: string;
    part: Part;
    info: { id: string; role: string; parentID?: string; providerID?: string; modelID?: string };
    status: { type: string; message?: string; next?: number };
    error?: {
      name: string;
      data?: { message?: string; statusCode?: number; responseBody?: string; responseHeaders?: Record<string, string> };
    };
  };
}

interface Setup {
  env: Record<string, string>;
  /** The providers that are paid for by a plan. */
  plans: string[];
  /** The model proxy's names for the providers that it stands in front of. */
  upstreams: string[];
}

/** OpenCode shortens a conversation that is too long and tries again for ever. We give up after this many tries. */
const MOST_OVERFLOWS = 3;

/** With nobody there, a tool that asks would wait for ever. */
const ASKING_TOOLS = ['question', 'plan_enter', 'plan_exit'];

function deniedTools({ spec }: HarnessContext): string[] {
  return ['task', ...(spec.harness.disallowedTools ?? [])].map((tool) => tool.toLowerCase());
}

async function prepare(watcher: Watcher): Promise<Setup> {
  const context = watcher.turn;
  const { spec } = context;
  const { env, files, upstreams } = await installLogins(watcher);
  const own = openCodeConfigOf(env) ?? {};
  const logins = Object.entries(parseJson<Record<string, ProviderLogin>>(files[LOGIN_FILE] ?? '{}') ?? {});
  const plans = logins.flatMap(([id, entry]) => (entry?.type === 'oauth' ? id : []));

  const { provider = {} } = own;
  const model =
    spec.model?.vendorId && `${spec.model.provider === 'bedrock' ? `${BEDROCK}/` : ''}${spec.model.vendorId}`;
  const [, providerId, modelId] = /^([^/]+)\/(.+)$/.exec(model ?? '') ?? [];
  // OpenCode refuses a model that is newer than its own list, unless the config names it.
  if (providerId && modelId)
    provider[providerId] = { ...provider[providerId], models: { [modelId]: {}, ...provider[providerId]?.models } };

  const config = {
    ...own,
    ...(model && { model }),
    provider,
    share: 'disabled',
    autoupdate: false,
    // OpenCode's snapshots would keep a second copy of the work.
    snapshot: false,
    instructions: [...(own.instructions ?? []), context.share('system.md', spec.systemText)],
    permission: {
      '*': 'allow',
      external_directory: 'allow',
      doom_loop: 'allow',
      ...Object.fromEntries(deniedTools(context).map((tool) => [tool, 'deny'])),
    },
    mcp: {
      ...own.mcp,
      ...mapValues(context.mcpServers, (url) => ({
        type: 'remote',
        url,
        oauth: false,
        headers: { Authorization: `Bearer {env:${TOKEN_VARIABLE}}` },
        timeout: MCP_TIMEOUT_MS,
      })),
      ...commandServers(context, ({ command, args }) => ({
        type: 'local',
        command: [command, ...args],
        timeout: MCP_TIMEOUT_MS,
      })),
    },
  };
  await writeHome(context, {
    ...(await skillFiles(context, '.agents/skills')),
    // The front matter is dropped, since OpenCode refuses to start if it reads a field there differently.
    ...commandFiles(context, '.config/opencode/commands', 'md', (template) => splitFrontMatter(template).body),
    // Without these files OpenCode installs its plugin kit from the network at every start.
    '.config/opencode/node_modules/.keep': '',
    '.config/opencode/package-lock.json': JSON.stringify({
      packages: { '': { dependencies: { '@opencode-ai/plugin': '*' } } },
    }),
  });
  const quiet = {
    OPENCODE_DISABLE_AUTOUPDATE: '1',
    OPENCODE_DISABLE_LSP_DOWNLOAD: '1',
    OPENCODE_DISABLE_MODELS_FETCH: '1',
  };
  return { plans, upstreams, env: { ...env, ...quiet, OPENCODE_CONFIG_CONTENT: JSON.stringify(config) } };
}

/** Driven through its server, since `opencode run` takes no message in mid-turn and says nothing of retries. */
export const opencode: BuiltIn = {
  facts: {
    ...AGENT,
    name: 'opencode',
    command: ['opencode'],
    install: 'npm install -g opencode-ai --allow-scripts=opencode-ai',
    // The first that keeps its conversations in opencode.db.
    leastVersion: '1.2.0',
    variables: ['OPENCODE_CONFIG_CONTENT'],
    credentials: ['OPENCODE_API_KEY', 'ANTHROPIC_API_KEY', 'OPENAI_API_KEY', 'GEMINI_API_KEY', 'OPENROUTER_API_KEY'],
    // OpenCode has free models.
    keyless: true,
    endpoints: ['ANTHROPIC_BASE_URL', 'OPENAI_BASE_URL', 'GOOGLE_GEMINI_BASE_URL'],
    aws: true,
    login: {
      variable: 'OPENCODE_API_KEY',
      how: 'Give an OpenCode Zen key, or run "metaprompt login opencode < ~/.local/share/opencode/auth.json".',
    },
    loginFiles: [{ path: LOGIN_FILE, variable: 'OPENCODE_AUTH_JSON' }],
    secrets: ['openai', 'opencode', 'anthropic'],
    conversationPaths: ['.local/share/opencode/opencode.db*'],
  },

  setsEffort: true,
  run: supervised(async (agent, turn) => {
    const state: State = {};
    const { env, ...providers } = await prepare(agent);
    agent.startsSlowly = true;
    const rpc = new Rpc(agent);
    const read = reader(agent, rpc, state, providers);
    const argv = [turn.node, programPath('opencode-bridge'), ...turn.command, 'serve'];
    // OpenCode's server sends a heartbeat, which says nothing of the agent.
    const isSignOfLife = (event: Event): boolean => event.type !== 'server.heartbeat';
    const outcome = await agent.run<Event>(
      { argv, env, isSignOfLife, onEvent: (event) => rpc.take(event) || read(event) },
      () => {
        converse(agent, rpc, state).catch((error) => agent.fail({ message: messageOf(error) }));
      },
    );
    const unreadable = !state.session && /sqlite|database/i.test(`${outcome.reason} ${agent.complaints}`);
    if (!turn.resume || !(outcome.conversationLost || unreadable)) return outcome;
    // OpenCode would not start on a broken database, even for a new conversation.
    await turn.shell.run(`rm -f ${shellQuote(turn.paths.home)}/.local/share/opencode/opencode.db*`);
    return { ...outcome, kind: 'failed', conversationLost: true };
  }),

  async interactive(context, resume) {
    const { env } = await prepare(unwatched(context));
    return { argv: resume ? [...context.command, `--session=${resume}`] : context.command, env };
  },
};

interface State {
  session?: string;
  model?: string;
}

async function converse(agent: Supervisor, rpc: Rpc, state: State): Promise<void> {
  const { turn, meter } = agent;
  type Cost = { input: number; output: number; cache: { read: number; write: number } };
  type Listed = { providers: { id: string; models: Record<string, { cost: Cost; variants?: object }> }[] };
  const { providers } = await rpc.call<Listed>('GET /config/providers', {});
  const prices = providers.flatMap(({ id, models }) =>
    Object.entries(models).flatMap(([model, { cost }]) =>
      cost?.input ? [[`${id}/${model}`, { ...cost, cacheRead: cost.cache?.read, cacheWrite: cost.cache?.write }]] : [],
    ),
  );
  meter.learn(Object.fromEntries(prices));

  if (turn.resume) {
    const kept = await rpc
      .call<{ directory: string }>(`GET /session/${encodeURIComponent(turn.resume)}`, {})
      .catch(() => undefined);
    // A session from another folder would run its tools in that folder.
    if (kept?.directory !== turn.cwd)
      return agent.finish(lostConversation('opencode has no such session in this folder'));
  }
  const fresh = {
    // Giving a title saves the model request that would generate one.
    title: 'Metaprompt run',
    // The last rule that matches wins. A repo's own config can reorder those of ours, but a session's come after all.
    permission: [...deniedTools(turn), ...ASKING_TOOLS].map((permission) => ({
      permission,
      pattern: '*',
      action: 'deny',
    })),
  };
  const session = turn.resume ?? (await rpc.call<{ id: string }>('POST /session', fresh)).id;
  state.session = session;
  // OpenCode calls a level of effort a variant, and ignores one that the model lacks.
  const { effort, model } = turn.spec;
  const [, providerId, modelId = ''] = /^([^/]+)\/(.+)$/.exec(model?.vendorId ?? '') ?? [];
  const variants = providers.find(({ id }) => id === providerId)?.models[modelId]?.variants;
  const variant = effort && (nearestEffort(effort, Object.keys(variants ?? {})) ?? effort);
  const say = (text: string, metadata?: object): Promise<unknown> =>
    rpc.call(`POST /session/${session}/prompt_async`, { variant, parts: [{ type: 'text', text, metadata }] });
  await say(turn.prompt);
  agent.acceptInstructions((text, id) => say(text, { instruction: id }));
}

function reader(
  agent: Supervisor,
  rpc: Rpc,
  state: State,
  { plans, upstreams }: Omit<Setup, 'env'>,
): (event: Event) => boolean {
  const { transcript, meter, instructions } = agent;
  const total: Tokens = tokensOf({});
  const running = new Set<string>();
  /** Instructions that are stored, by their message, until the agent answers that message or a later one. */
  const stored = new Map<string, string>();
  let costUsd = 0;
  let answering: string | undefined;
  let lastReason: string | undefined;
  let fault: Fault | undefined;
  let overflows = 0;

  function readPart({ id, type, state: tool, tokens, ...part }: Part): void {
    if (part.metadata?.instruction) stored.set(part.messageID, part.metadata.instruction);
    if (type === 'text' && part.messageID === answering && part.time?.end) transcript.text(part.text ?? '');
    if (type === 'tool' && tool && tool.status !== 'pending') {
      if (!running.has(id)) transcript.toolCall(id, part.tool ?? '', tool.input);
      running.add(id);
      overflows = 0;
      if (tool.status !== 'running' && running.delete(id))
        transcript.toolResult(id, tool.error ?? tool.output, tool.status === 'error');
    }
    if (type !== 'step-finish' || !tokens) return;
    total.inputTokens += tokens.input;
    total.outputTokens += tokens.output + tokens.reasoning;
    total.cacheReadTokens += tokens.cache.read;
    total.cacheWriteTokens += tokens.cache.write;
    costUsd += part.cost ?? 0;
    meter.reconcile(state.model, total, costUsd);
    [lastReason, fault] = [part.reason, undefined];
  }

  function readEnd(): void {
    if (fault) agent.fail(fault);
    else if (!lastReason || ['length', 'content-filter', 'error'].includes(lastReason))
      agent.fail({ message: `opencode stopped without an answer (${lastReason ?? 'no request was made'})` });
    else agent.succeed();
  }

  return ({ type, properties }) => {
    if (!type) return false;
    if (type === 'permission.asked')
      rpc.call(`POST /permission/${properties.id}/reply`, { reply: 'always' }).catch(() => {});
    // An error of no session, such as a skill that it cannot read, stops nothing.
    if (!state.session || properties.sessionID !== state.session) return true;
    const { info, status, error } = properties;
    if (type === 'message.updated' && info.role === 'assistant') {
      agent.remember(state.session);
      [answering, state.model] = [info.id, `${info.providerID}/${info.modelID}`];
      meter.subscription = plans.includes(info.providerID ?? '');
      meter.bypassesProxy = !upstreams.includes(`opencode/${info.providerID}`);
      for (const [message, id] of stored)
        if (message <= (info.parentID ?? '') && stored.delete(message)) instructions.settle(id, true);
    } else if (type === 'message.part.updated') readPart(properties.part);
    else if (type === 'session.status' && status.type === 'retry')
      agent.retrying({ message: status.message, retryAfterMs: (status.next ?? 0) - Date.now() });
    else if (type === 'session.error' && error) {
      const { message = error.name, statusCode, responseBody, responseHeaders } = error.data ?? {};
      const status = error.name === 'ProviderAuthError' ? 401 : statusCode;
      const details = `${error.name} ${responseBody ?? ''}`;
      fault = { status, message, details, retryAfterMs: retryAfterOf(responseHeaders?.['retry-after']) };
      // With no request under way, no idle event follows.
      if (!answering || (isContextFull(fault) && ++overflows >= MOST_OVERFLOWS)) agent.fail(fault);
    } else if (type === 'session.idle') readEnd();
    return true;
  };
}
