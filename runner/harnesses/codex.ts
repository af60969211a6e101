import { stringify } from 'smol-toml';
import { messageOf } from '../../core/errors';
import { type Effort, nearestEffort } from '../../core/runs/effort';
import { codexServers } from './codex-servers';
import type { BuiltIn, Interactive } from './harness';
import { AGENT } from './shared/facts';
import type { Fault } from './shared/faults';
import { lostConversation } from './shared/faults';
import { writeHome } from './shared/files';
import { installLogins } from './shared/logins';
import { didNotStart } from './shared/mcp-commands';
import { unwatched, type Watcher } from './shared/model-relay';
import { Rpc, type RpcMessage } from './shared/rpc';
import { skillFiles } from './shared/skills';
import { type Supervisor, supervised } from './shared/supervisor';

/** For a model that Codex does not list, and for a terminal. */
const USUAL_EFFORTS = ['low', 'medium', 'high', 'xhigh'];

const STATUS_OF_ERROR: Record<string, number> = {
  unauthorized: 401,
  usageLimitExceeded: 429,
  rateLimitExceeded: 429,
  serverOverloaded: 503,
};

interface TurnError {
  message: string;
  additionalDetails?: string | null;
  codexErrorInfo?: string | Record<string, { httpStatusCode?: number }> | null;
}

interface Item {
  type: string;
  id: string;
  clientId?: string | null;
  text?: string;
  status?: string;
  command?: string;
  aggregatedOutput?: string | null;
  changes?: { path: string; diff: string }[];
  server?: string;
  tool?: string;
  arguments?: unknown;
  query?: string;
  result?: { content: unknown } | null;
  error?: { message: string } | null;
}

interface Window {
  usedPercent: number;
  resetsAt: number | null;
}

interface Params {
  item: Item;
  error: TurnError;
  willRetry: boolean;
  /** Of an MCP server that is starting. */
  name: string;
  status: string;
  turn: { status: string; error: TurnError | null };
  rateLimits: { primary: Window | null; secondary: Window | null };
}

async function prepare(watcher: Watcher): Promise<Interactive> {
  const context = watcher.turn;
  const { spec, paths } = context;
  const { env: given, subscription } = await installLogins(watcher);
  const { METAPROMPT_CODEX_PROVIDER: name, METAPROMPT_CODEX_ACCOUNT_URL: accountUrl, ...env } = given;
  const provider = {
    // By the name "OpenAI", Codex knows that it may use what only OpenAI's own API has.
    name,
    base_url: env.OPENAI_BASE_URL,
    wire_api: 'responses',
    ...(subscription ? { requires_openai_auth: true } : { env_key: 'OPENAI_API_KEY' }),
  };
  const { servers, flags } = await codexServers(context);
  const config = {
    model: spec.model?.vendorId,
    model_reasoning_effort: spec.effort && nearestEffort(spec.effort, USUAL_EFFORTS),
    model_provider: 'metaprompt',
    model_providers: { metaprompt: provider },
    chatgpt_base_url: accountUrl,
    developer_instructions: spec.systemText,
    approval_policy: 'never',
    sandbox_mode: 'danger-full-access',
    // A login shell would reset the run's PATH.
    allow_login_shell: false,
    check_for_update_on_startup: false,
    agents: { enabled: false },
    analytics: { enabled: false },
    features: {
      plugins: false,
      apps: false,
      daemon_auto_start: false,
      unbounded_connection_retries: false,
      // The model proxy reads each request.
      enable_request_compression: false,
    },
    shell_environment_policy: { ignore_default_excludes: true },
    projects: { [paths.workspace]: { trust_level: 'trusted' } },
    mcp_servers: servers,
  };
  await writeHome(context, {
    '.codex/config.toml': stringify(config),
    ...(await skillFiles(context, '.agents/skills')),
  });
  return { argv: [...context.command, ...flags], env };
}

/** Driven through its app server, since `codex exec` takes no message in mid-turn. */
export const codex: BuiltIn = {
  facts: {
    ...AGENT,
    name: 'codex',
    command: ['codex'],
    install: 'npm install -g @openai/codex',
    // The first with turn/steer.
    leastVersion: '0.99.0',
    credentials: ['CODEX_API_KEY', 'OPENAI_API_KEY'],
    endpoints: ['OPENAI_BASE_URL'],
    login: {
      variable: 'OPENAI_API_KEY',
      how: 'Give an OpenAI API key, or for a ChatGPT plan run "metaprompt login codex < ~/.codex/auth.json".',
    },
    loginFiles: [{ path: '.codex/auth.json', variable: 'CODEX_AUTH_JSON' }],
    secrets: ['openai'],
    conversationPaths: ['.codex/sessions'],
  },

  setsEffort: true,
  run: supervised(async (agent) => {
    agent.startsSlowly = true;
    const state: State = {};
    const { argv, env } = await prepare(agent);
    const rpc = new Rpc(agent);
    const read = reader(agent, state);
    const onEvent = (message: RpcMessage<Params>): boolean => rpc.take(message) || read(message);
    return agent.run({ argv: [...argv, 'app-server'], env: { ...env, RUST_LOG: 'off' }, onEvent }, () => {
      converse(agent, rpc, state).catch((error) => agent.fail({ message: messageOf(error) }));
    });
  }),

  async interactive(context, resume) {
    const { argv, env } = await prepare(unwatched(context));
    return { argv: resume ? [...argv, 'resume', '--', resume] : argv, env };
  },
};

interface State {
  threadId?: string;
}

async function converse(agent: Supervisor, rpc: Rpc, state: State): Promise<void> {
  const { turn } = agent;
  await rpc.call('initialize', { clientInfo: { name: 'metaprompt', version: '1' } });
  agent.send({ method: 'initialized' });
  type Opened = { thread: { id: string }; model: string };
  const settings = { cwd: turn.cwd, model: turn.spec.model?.vendorId };
  const opened = turn.resume
    ? await rpc
        .call<Opened>('thread/resume', { ...settings, threadId: turn.resume, excludeTurns: true })
        .catch((error) => {
          if (/MCP server/i.test(messageOf(error))) throw error;
          agent.finish(lostConversation(messageOf(error)));
        })
    : await rpc.call<Opened>('thread/start', settings);
  if (!opened) return;
  const threadId = opened.thread.id;
  state.threadId = threadId;
  const input = (text: string): object => ({ threadId, input: [{ type: 'text', text }] });
  const effort = turn.spec.effort && (await effortFor(rpc, opened.model, turn.spec.effort));
  const started = await rpc.call<{ turn: { id: string } }>('turn/start', { ...input(turn.prompt), effort });
  agent.acceptInstructions((text, id) =>
    rpc.call('turn/steer', { ...input(text), expectedTurnId: started.turn.id, clientUserMessageId: id }),
  );
}

/** The API refuses a level that the model lacks. */
async function effortFor(rpc: Rpc, model: string, wanted: Effort): Promise<Effort | undefined> {
  type Listed = { data: { model: string; supportedReasoningEfforts: { reasoningEffort: string }[] }[] };
  const listed = await rpc.call<Listed>('model/list', { includeHidden: true }).catch(() => undefined);
  const levels = listed?.data.find((each) => each.model === model)?.supportedReasoningEfforts;
  return nearestEffort(wanted, levels?.map(({ reasoningEffort }) => reasoningEffort) ?? USUAL_EFFORTS);
}

function reader(agent: Supervisor, state: State): (message: RpcMessage<Params>) => boolean {
  let retryAfterMs: number | undefined;
  const faultOf = ({ message, additionalDetails, codexErrorInfo: info }: TurnError): Fault => ({
    status: typeof info === 'string' ? STATUS_OF_ERROR[info] : Object.values(info ?? {})[0]?.httpStatusCode,
    message: additionalDetails || message,
    details: JSON.stringify(info),
    retryAfterMs,
  });

  return ({ id, method, params }) => {
    if (!method) return false;
    if (id !== undefined)
      agent.send({ id, error: { code: -32601, message: 'nobody is here to answer; decide yourself' } });
    else if (method === 'item/started') showStart(agent, params.item);
    else if (method === 'item/completed') showEnd(agent, params.item, state);
    else if (method === 'error' && params.willRetry) agent.retrying(faultOf(params.error));
    else if (method === 'mcpServer/startupStatus/updated' && params.status === 'failed')
      agent.transcript.note(didNotStart(params.name, String(params.error)));
    else if (method === 'account/rateLimits/updated') {
      const { primary, secondary } = params.rateLimits;
      const resets = [primary, secondary].map(
        (window) => (window && window.usedPercent >= 100 && window.resetsAt) || 0,
      );
      retryAfterMs = Math.max(...resets) * 1000 - Date.now();
    } else if (method === 'turn/completed') {
      const { status, error } = params.turn;
      if (status === 'completed') agent.succeed();
      else agent.fail(error ? faultOf(error) : { message: `the turn was ${status}` });
    }
    return true;
  };
}

function showStart({ transcript }: Supervisor, item: Item): void {
  const { type, id } = item;
  if (type === 'commandExecution') transcript.toolCall(id, 'shell', { command: item.command });
  if (type === 'fileChange')
    transcript.toolCall(
      id,
      'apply_patch',
      item.changes?.map(({ path, diff }) => ({ path, diff })),
    );
  if (type === 'mcpToolCall') transcript.toolCall(id, `${item.server}.${item.tool}`, item.arguments);
  if (type === 'webSearch' || type === 'sleep') transcript.toolCall(id, type, { query: item.query });
}

function showEnd(agent: Supervisor, item: Item, { threadId }: State): void {
  if (item.type === 'userMessage') {
    agent.remember(threadId);
    agent.instructions.settle(item.clientId, true);
  } else if (item.type === 'agentMessage') agent.transcript.text(item.text ?? '');
  else {
    const output = item.error?.message ?? item.aggregatedOutput ?? item.result?.content;
    agent.transcript.toolResult(item.id, output, item.status === 'failed');
  }
}
