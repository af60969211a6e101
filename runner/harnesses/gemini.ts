import { stringify } from 'smol-toml';
import { mapValues } from '../../core/collections';
import { splitFrontMatter } from '../../core/harnesses/slash-commands';
import { WANTS_STRUCTURED_CONTENT } from '../../core/protocol/structured-content';
import { shellQuote } from '../../core/text';
import type { BuiltIn, Interactive } from './harness';
import { commandFiles } from './shared/commands';
import { AGENT } from './shared/facts';
import { writeHome } from './shared/files';
import { installLogins } from './shared/logins';
import { commandServers } from './shared/mcp-commands';
import { type RelayOptions, unwatched, type Watcher } from './shared/model-relay';
import { MCP_TIMEOUT_MS, TOKEN_VARIABLE } from './shared/prefix';
import { skillFiles } from './shared/skills';
import { type Supervisor, supervised } from './shared/supervisor';

interface Event {
  type: string;
  session_id?: string;
  role?: string;
  content?: string;
  tool_id?: string;
  tool_name?: string;
  parameters?: unknown;
  status?: string;
  output?: string;
  message?: string;
  error?: { message: string };
}

async function prepare(watcher: Watcher, denied: string[], hooks?: object, relay?: RelayOptions): Promise<Interactive> {
  const context = watcher.turn;
  const { spec } = context;
  const { env, subscription } = await installLogins(watcher, relay);
  const settings = {
    security: {
      auth: { selectedType: subscription ? 'oauth-personal' : 'gemini-api-key' },
      // Gemini CLI would keep from a stdio server each variable whose name sounds secret.
      environmentVariableRedaction: { allowed: Object.keys({ ...spec.env, ...spec.secrets }) },
    },
    privacy: { usageStatisticsEnabled: false },
    general: { enableAutoUpdate: false, enableAutoUpdateNotification: false, sessionRetention: { enabled: false } },
    // By default Gemini CLI ends a command after five silent minutes.
    tools: { shell: { inactivityTimeout: spec.timeouts.toolSilenceSeconds } },
    ide: { hasSeenNudge: true },
    hooks,
    mcpServers: {
      ...mapValues(context.mcpServers, (httpUrl) => ({
        httpUrl,
        headers: { Authorization: `Bearer \${${TOKEN_VARIABLE}}`, [WANTS_STRUCTURED_CONTENT]: '1' },
        timeout: MCP_TIMEOUT_MS,
        trust: true,
      })),
      ...commandServers(context, (server) => ({ ...server, timeout: MCP_TIMEOUT_MS, trust: true })),
    },
  };
  await writeHome(context, {
    '.gemini/settings.json': JSON.stringify(settings),
    '.gemini/GEMINI.md': spec.systemText,
    ...(await skillFiles(context, '.gemini/skills')),
    ...commandFiles(context, '.gemini/commands', 'toml', (template) =>
      stringify({ prompt: splitFrontMatter(template).body.replaceAll('$ARGUMENTS', '{{args}}') }),
    ),
  });
  const rule = [...denied, ...(spec.harness.disallowedTools ?? [])].map((toolName) => ({
    toolName,
    decision: 'deny',
    priority: 900,
  }));
  return {
    argv: [
      ...context.command,
      '--yolo',
      `--policy=${context.share('gemini-policy.toml', stringify({ rule }))}`,
      ...(spec.model?.vendorId ? [`--model=${spec.model.vendorId}`] : []),
    ],
    env: { ...env, GEMINI_CLI_TRUST_WORKSPACE: 'true', GEMINI_CLI_NO_RELAUNCH: 'true', NO_BROWSER: 'true' },
  };
}

export const gemini: BuiltIn = {
  facts: {
    ...AGENT,
    name: 'gemini',
    command: ['gemini'],
    install: 'npm install -g @google/gemini-cli',
    // The first with --policy.
    leastVersion: '0.30.0',
    variables: ['GEMINI_MODEL', 'GOOGLE_CLOUD_PROJECT'],
    credentials: ['GEMINI_API_KEY'],
    endpoints: ['GOOGLE_GEMINI_BASE_URL', 'CODE_ASSIST_ENDPOINT'],
    login: {
      variable: 'GEMINI_API_KEY',
      how: 'Give a Gemini API key. With Code Assist Standard or Enterprise, you can run "metaprompt login gemini < ~/.gemini/oauth_creds.json".',
    },
    loginFiles: [{ path: '.gemini/oauth_creds.json', variable: 'GEMINI_OAUTH_JSON', renewable: true }],
    secrets: ['gemini'],
    conversationPaths: ['.gemini/tmp/*/chats'],
  },

  run: supervised(async (agent, turn) => {
    const denied = ['invoke_agent', 'ask_user', 'enter_plan_mode'];
    let session: string | undefined;
    /** The model's latest answer called a tool, so the turn is not over. */
    let calledTool: boolean | undefined;
    const { argv, env } = await prepare(agent, denied, instructionHook(agent), {
      onRequest(path) {
        // The other requests choose a model, before the prompt is stored.
        if (path.includes(':stream')) agent.remember(session);
      },
      onAnswer(path, answer) {
        if (!path.includes(':stream')) return;
        calledTool = false;
        answer.on('data', (chunk: Buffer) => {
          calledTool ||= chunk.includes('"functionCall":');
        });
      },
    });
    agent.startsSlowly = true;
    let warning: string | undefined;

    function onEvent(event: Event): boolean {
      const { transcript } = agent;
      const { type, tool_id: id, status } = event;
      if (type === 'init') session = event.session_id;
      else if (type === 'message' && event.role === 'assistant') transcript.delta(event.content ?? '');
      else if (type === 'tool_use') transcript.toolCall(id, event.tool_name ?? '', event.parameters);
      else if (type === 'tool_result')
        transcript.toolResult(id, event.error?.message ?? event.output, status !== 'success');
      else if (type === 'error') {
        warning = event.message;
        transcript.note(warning ?? '');
      } else if (type === 'result' && status !== 'success') agent.fail({ message: event.error?.message ?? warning });
      // Gemini CLI reports success for a turn that it broke off.
      else if (type === 'result' && /loop detected|maximum session turns/i.test(warning ?? ''))
        agent.fail({ message: warning });
      // It also does so, with no warning, when it holds back a request that would not fit the model.
      else if (type === 'result' && (calledTool ?? transcript.isEmpty))
        agent.fail({ message: warning ?? 'gemini held back its next request, as it does on a context overflow' });
      else if (type === 'result') agent.succeed();
      if (type === 'result') agent.remember(session);
      return typeof type === 'string';
    }
    const resume = turn.resume ? [`--resume=${turn.resume}`] : [];
    return agent.run({
      argv: [...argv, '--output-format=stream-json', ...resume],
      env,
      // Gemini CLI takes a prompt that starts with / or ? for a command, and drops it from a resumed conversation.
      input: turn.prompt.replace(/^(?=\s*[/?])/, 'Task: '),
      onEvent,
    });
  }),

  async interactive(context, resume) {
    const { argv, env } = await prepare(unwatched(context), ['invoke_agent']);
    return { argv: resume ? [...argv, `--resume=${resume}`] : argv, env };
  },
};

/** Gemini CLI reads no input in mid-turn, so a hook adds instructions to a tool's result when a file flags them. */
function instructionHook(agent: Supervisor): object {
  const { turn, instructions } = agent;
  const texts = new Map<string, string>();
  const flag = turn.share('gemini-instructed', '');
  const { url, close } = turn.serve(async (_, response) => {
    const additionalContext = [...texts.values()].map((text) => `A new message from the user:\n${text}`).join('\n\n');
    response.end(
      JSON.stringify(
        additionalContext ? { hookSpecificOutput: { hookEventName: 'AfterTool', additionalContext } } : {},
      ),
    );
    for (const id of texts.keys()) instructions.settle(id, true);
    texts.clear();
    turn.share('gemini-instructed', '');
  });
  agent.atEnd(close);
  agent.acceptInstructions((text, id) => {
    texts.set(id, text);
    turn.share('gemini-instructed', 'yes');
  });
  const ask = "require('http').get(process.argv[1], (answer) => answer.pipe(process.stdout))";
  const command = `[ ! -s ${shellQuote(flag)} ] || ${[turn.node, '-e', ask, url].map(shellQuote).join(' ')}`;
  return { AfterTool: [{ matcher: '.*', hooks: [{ name: 'metaprompt-instructions', type: 'command', command }] }] };
}
