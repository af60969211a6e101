import { randomUUID } from 'node:crypto';
import type { Tokens } from '../../core/budgets/prices';
import { LINUX } from '../../core/host/processes';
import { MAX } from '../../core/limits';
import type { Adapter, Interactive } from './harness';
import { installLogins } from './shared/logins';
import { unwatched, type Watcher } from './shared/model-relay';
import { mcpJson, prefixFiles } from './shared/prefix';
import { type Supervisor, supervised } from './shared/supervisor';

/** The lines that a CLI may print to say more than plain text can. docs/harnesses.md describes them. */
type TranscriptEvent =
  | { type: 'session'; id: string }
  | { type: 'text'; text: string }
  | { type: 'tool_call'; id?: string; name: string; input?: unknown }
  | { type: 'tool_result'; id?: string; output?: unknown; isError?: boolean }
  | ({ type: 'usage'; model?: string; costUsd?: number } & Partial<Tokens>)
  | { type: 'error'; status?: number; message?: string; retryAfterMs?: number };

function readTranscriptEvent(agent: Supervisor, event: TranscriptEvent): boolean {
  const { transcript } = agent;
  if (event.type === 'session' && typeof event.id === 'string') agent.remember(event.id);
  else if (event.type === 'text' && typeof event.text === 'string') transcript.text(event.text);
  else if (event.type === 'tool_call' && event.name) transcript.toolCall(event.id, event.name, event.input);
  else if (event.type === 'tool_result') transcript.toolResult(event.id, event.output, event.isError);
  else if (event.type === 'usage') agent.meter.count(event.model, event, event.costUsd);
  else if (event.type === 'error' && typeof event.message === 'string') agent.fail(event);
  else return false;
  return true;
}

async function prepare(watcher: Watcher, values: Record<string, string>): Promise<Interactive> {
  const context = watcher.turn;
  const { spec, command } = context;
  const all: Record<string, string> = {
    model: spec.model?.vendorId ?? '',
    effort: spec.effort ?? '',
    systemFile: context.share('system.md', spec.systemText),
    mcpConfig: context.share('mcp.json', mcpJson(context)),
    ...values,
  };
  const filled = (word: string): string =>
    word.replace(/\{(\w+)\}/g, (whole, key) => (Object.hasOwn(all, key) ? (all[key] as string) : whole));
  return {
    argv: command.map(filled),
    env: {
      ...(await installLogins(watcher, { reportsFaults: true, atRoot: true })).env,
      METAPROMPT_SYSTEM_FILE: all.systemFile as string,
      METAPROMPT_MCP_CONFIG: all.mcpConfig as string,
      METAPROMPT_VENDOR_MODEL: all.model as string,
      METAPROMPT_EFFORT: all.effort as string,
      METAPROMPT_DISALLOWED_TOOLS: spec.harness.disallowedTools?.join() ?? '',
    },
  };
}

/** The launch cannot tell, since a turn's prompt also holds what the agent is told of earlier steps and of its check. */
function whyTooLong(harness: string, argv: string[]): string | undefined {
  const bytes = Math.max(...argv.map((word) => Buffer.byteLength(word)));
  if (!LINUX || bytes <= MAX.argumentBytes) return undefined;
  return `the prompt makes an argument of ${bytes} bytes for harness ${harness}, and Linux takes at most ${MAX.argumentBytes}; in the harness's command, use {promptFile} or stdin in place of {prompt}`;
}

/** Any CLI, as the config describes it. */
export const custom: Adapter = {
  files: (context) => prefixFiles(context, true),

  setsEffort: true,
  run: supervised(async (agent, turn) => {
    const { prompt, resume, spec } = turn;
    const session = resume ?? randomUUID();
    const { argv, env } = await prepare(agent, { session, prompt, promptFile: turn.share('prompt.md', prompt) });
    const tooLong = whyTooLong(spec.harness.name, argv);
    if (tooLong) return { kind: 'fatal', reason: tooLong };
    const { command = [], resumeCommand } = spec.harness;
    const namesSession = (words: string[]): boolean => words.some((word) => word.includes('{session}'));
    // Otherwise the CLI makes the id, and has to tell us.
    const idIsOurs = resumeCommand && (resume || namesSession(command) || !namesSession(resumeCommand));
    const onEvent = (event: TranscriptEvent): boolean =>
      (event.type === 'session' && !resumeCommand) || readTranscriptEvent(agent, event);
    const running = agent.run({ argv, env, input: prompt, onEvent, exitIsResult: true }, () => {
      if (idIsOurs) agent.remember(session);
    });
    return agent.meter.estimateDuring(spec.systemText + prompt, running);
  }),

  interactive: (context, resume) => prepare(unwatched(context), { session: resume ?? randomUUID() }),
};
