import { createHash } from 'node:crypto';
import { join } from 'node:path';
import type { Tokens } from '../../core/budgets/prices';
import { mapValues } from '../../core/collections';
import { shellQuote } from '../../core/text';
import type { BuiltIn, HarnessContext, Interactive } from './harness';
import { commandFiles } from './shared/commands';
import { AGENT } from './shared/facts';
import { lostConversation } from './shared/faults';
import { installLogins } from './shared/logins';
import { commandServers, runVariableNames } from './shared/mcp-commands';
import { unwatched } from './shared/model-relay';
import { TOKEN_VARIABLE } from './shared/prefix';
import { skillFiles } from './shared/skills';
import { supervised } from './shared/supervisor';
import { textOf } from './shared/transcript';

const CHAT_FOLDERS = ['.cursor/chats', '.config/cursor/chats'];

interface Output {
  /** A file's text, or the blocks of an MCP result. */
  content?: string | { text?: { text?: string } }[];
  isError?: boolean;
  stdout?: string;
  stderr?: string;
}

interface ToolCall {
  name?: string;
  /** An MCP call has the tool's own name and arguments in here. */
  args?: { name?: string; args?: unknown };
  arguments?: string;
  /** Under `success`, or under `failure`, `error`, `rejected` and the like. */
  result?: Record<string, Output>;
}

interface Event {
  type: string;
  subtype?: string;
  session_id?: string;
  message?: { content: unknown };
  call_id?: string;
  /** Under a key such as `readToolCall`, or under `function`. */
  tool_call?: Record<string, ToolCall>;
  is_error?: boolean;
  result?: string;
  /** Not in every release. */
  usage?: Partial<Tokens>;
}

async function prepare(context: HarnessContext): Promise<Interactive> {
  const model = context.spec.model?.vendorId;
  const flags = ['--disable-auto-update', '--force', '--approve-mcps', ...(model ? ['--model', model] : [])];
  // On macOS, Cursor would put the run's login in the Keychain, in place of the person's own.
  const env = { ...(await installLogins(unwatched(context))).env, AGENT_CLI_CREDENTIAL_STORE: 'file' };
  return { argv: [...context.command, ...flags], env };
}

/** No flag or permission takes a tool away, but a hook can refuse each call of it. */
function hooksAgainst(tools: string[]): object {
  const refusal = {
    permission: 'deny',
    user_message: 'This tool is off. Hand out work with job_spawn if you have it.',
  };
  const matcher = `^(${[...new Set(tools)].map((tool) => tool.replace(/\W/g, '\\$&')).join('|')})$`;
  const command = `echo ${shellQuote(JSON.stringify(refusal))}`;
  return { version: 1, hooks: { preToolUse: [{ matcher, command, failClosed: true }] } };
}

/** Told to resume a chat that it does not have for this folder, Cursor starts an empty one and says nothing. */
async function hasChat({ shell, paths, cwd }: HarnessContext, id: string): Promise<boolean> {
  const project = createHash('md5').update(cwd).digest('hex');
  const stores = CHAT_FOLDERS.map((folder) => shellQuote(`${paths.home}/${folder}/${project}/${id}/store.db`));
  return (await shell.run(`head -c 15 ${stores.join(' ')} 2>/dev/null || :`)).includes('SQLite format 3');
}

function shownOf(output: Output): unknown {
  const { content, stdout, stderr } = output;
  if (Array.isArray(content)) return content.map((block) => block?.text ?? { type: 'not text' });
  return content ?? ((stdout ?? stderr) === undefined ? output : `${stdout ?? ''}${stderr ?? ''}`);
}

export const cursor: BuiltIn = {
  facts: {
    ...AGENT,
    name: 'cursor',
    command: ['cursor-agent'],
    install: 'see https://cursor.com/cli',
    defaultModel: 'auto',
    credentials: ['CURSOR_API_KEY'],
    login: { variable: 'CURSOR_API_KEY', how: 'Give an API key from the Cursor dashboard.' },
    loginFiles: [{ path: '.config/cursor/auth.json', variable: 'CURSOR_AUTH_JSON' }],
    secrets: ['cursor'],
    conversationPaths: CHAT_FOLDERS,
  },

  async files(context) {
    const { spec, cwd } = context;
    const headers = { Authorization: `Bearer \${env:${TOKEN_VARIABLE}}` };
    const project = cwd.match(/[a-z\d]+/gi)?.join('-');
    const names = spec.mcpCommands?.length ? await runVariableNames(context) : [];
    const env = Object.fromEntries(names.map((name) => [name, `\${env:${name}}`]));
    const mcpServers = {
      ...mapValues(context.mcpServers, (url) => ({ url, headers })),
      ...commandServers(context, (server) => ({ type: 'stdio', ...server, env })),
    };
    return {
      '~/.cursor/mcp.json': JSON.stringify({ mcpServers }),
      '~/.cursor/hooks.json': JSON.stringify(hooksAgainst(['Task', ...(spec.harness.disallowedTools ?? [])])),
      '~/.cursor/cli-config.json': JSON.stringify({
        version: 1,
        editor: { vimMode: false },
        permissions: { allow: [], deny: [] },
        // Cursor needs HTTP/1 behind a proxy, and a proxy is the sandbox's only way out.
        network: { useHttp1ForAgent: true },
      }),
      // Without this file a session would open with a question. Some releases take --trust only with --print.
      [`~/.cursor/projects/${project}/.workspace-trusted`]: JSON.stringify({
        trustedAt: new Date(),
        workspacePath: cwd,
      }),
      // Cursor has no flag for system text, and reads rules only from the folder that it starts in.
      [join(spec.cwd ?? '', '.cursor/rules/metaprompt.mdc')]: `---\nalwaysApply: true\n---\n${spec.systemText}\n`,
      ...(await skillFiles(context, '~/.cursor/skills')),
      ...commandFiles(context, '~/.cursor/commands'),
    };
  },

  run: supervised(async (agent, turn) => {
    if (turn.resume && !(await hasChat(turn, turn.resume)))
      return lostConversation('cursor has no such chat in this folder');
    const { transcript, meter } = agent;
    const { argv, env } = await prepare(turn);

    function onToolCall({ subtype, call_id: id, tool_call: calls = {} }: Event): void {
      const [kind = 'tool', call = {}] = Object.entries(calls).find(([key]) => /ToolCall$|^function$/.test(key)) ?? [];
      const { name = kind.replace(/ToolCall$/, ''), args = call.arguments } =
        (kind === 'mcpToolCall' && call.args) || call;
      const { success, ...others } = call.result ?? {};
      const output = success ?? Object.values(others).find((value) => typeof value === 'object');
      if (subtype === 'started') transcript.toolCall(id, name, args);
      else transcript.toolResult(id, output && shownOf(output), !!output && (!success || !!success.isError));
    }

    function onEvent(event: Event): boolean {
      const { type, subtype } = event;
      // Cursor echoes the prompt before sending it, so only an answer shows that the chat holds the prompt.
      if (type === 'assistant' || type === 'tool_call' || subtype === 'success') agent.remember(event.session_id);
      if (type === 'assistant') transcript.text(textOf(event.message?.content));
      if (type === 'tool_call') onToolCall(event);
      if (type === 'result') {
        if (event.usage) meter.reconcile(undefined, event.usage);
        // Cursor's `result` runs all of the turn's messages together, so only what follows them is its error.
        const { lastText } = transcript;
        const error = lastText ? textOf(event.result).split(lastText.trim()).at(-1)?.trim() : event.result;
        if (event.is_error || subtype !== 'success') agent.fail({ message: error || 'cursor reported a failure' });
        else agent.succeed(lastText || event.result);
      }
      return typeof type === 'string';
    }
    const headless = [
      '--print',
      '--output-format',
      'stream-json',
      '--trust',
      ...(turn.resume ? ['--resume', turn.resume] : []),
    ];
    return meter.estimateDuring(
      turn.spec.systemText + turn.prompt,
      agent.run({ argv: [...argv, ...headless], env, input: turn.prompt, onEvent }),
    );
  }),

  async interactive(context, resume) {
    const { argv, env } = await prepare(context);
    return { argv: resume ? [...argv, '--resume', resume] : argv, env };
  },
};
