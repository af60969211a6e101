import { newId } from '../../../core/host/ids';
import { MAX } from '../../../core/limits';
import type { LogEvent } from '../../../core/runs/log-events';
import { oneLine, truncate } from '../../../core/text';
import { LastLine, type RunLog, type TextSink } from '../../logs/run-log';
import { boundedInput } from './tool-input';

/** Enough to find any secret that starts within what is shown. */
const SCANNED = 64 << 10;
const MAX_OPEN_TOOLS = 1000;
const GIST_BYTES = 120;

/**
 * Logs the same events for every harness, each with its text: words as they are, `>` before a tool call, and
 * its result indented, or after `!` if it failed. `<` names the call of a result that does not follow it.
 */
export class Transcript {
  /** The agent's latest message. */
  lastText = '';
  /** The agent has neither spoken nor called a tool. */
  isEmpty = true;
  private readonly openTools = new Map<string, { name: string; gist: string }>();
  /** The call that is the last thing logged. */
  private justCalled?: string;
  private streamed?: TextSink;

  constructor(private readonly log: RunLog) {}

  get toolRunning(): boolean {
    return this.openTools.size > 0;
  }

  text(content: unknown): void {
    const text = textOf(content);
    if (!text.trim()) return;
    this.flush();
    this.isEmpty = false;
    this.lastText = text;
    this.log.print('stdout', text, { type: 'text' });
  }

  /** Part of a message, which goes on until something else is written. */
  delta(content: unknown): void {
    const text = textOf(content);
    if (!text) return;
    this.isEmpty = false;
    if (!this.streamed) this.lastText = '';
    this.justCalled = undefined;
    this.streamed ??= this.log.writer('stdout', undefined, { type: 'text' });
    if (this.lastText.length < SCANNED) this.lastText += text;
    this.streamed.write(text);
  }

  toolCall(given: string | undefined, tool: string, input: unknown): void {
    this.flush();
    this.isEmpty = false;
    const [id, name] = [this.word(given) || newId('call'), oneLine(this.word(tool))];
    const json = this.cut(JSON.stringify(input ?? {}));
    if (this.openTools.size < MAX_OPEN_TOOLS)
      this.openTools.set(id, { name, gist: truncate(`${name} ${json}`, GIST_BYTES) });
    const bounded = boundedInput(input ?? {}, (text) => this.masked(text)) ?? json;
    this.log.print('stdout', `> ${name} ${json}`, { type: 'tool_call', id, name, input: bounded });
    this.justCalled = id;
  }

  /** A result that names no call is that of the oldest one which has none yet. */
  toolResult(given: string | undefined, content: unknown, failed = false): void {
    const { justCalled } = this;
    const id = this.word(given) || (this.openTools.keys().next().value ?? newId('call'));
    const call = this.openTools.get(id);
    const output = this.cut(textOf(content)).trimEnd();
    if (!call && !output && !failed) return;
    this.flush();
    this.openTools.delete(id);
    const heading = call && id !== justCalled ? `< ${call.gist}\n` : '';
    const shown = (output || (failed ? 'failed' : '(no output)')).replace(/^/gm, failed ? '! ' : '  ');
    this.log.print('stdout', heading + shown, { type: 'tool_result', id, name: call?.name, output, isError: !!failed });
  }

  note(text: string, event?: LogEvent): void {
    this.flush();
    this.log.print('system', this.cut(text), event);
  }

  flush(): void {
    if (this.streamed && !this.lastText.endsWith('\n')) this.streamed.write('\n');
    this.streamed?.end();
    this.streamed = undefined;
    this.justCalled = undefined;
  }

  private masked(text: string): string {
    return this.log.masker.mask(text.slice(0, SCANNED));
  }

  private word(given: unknown): string {
    return truncate(this.masked(textOf(given)), MAX.idBytes);
  }

  private cut(text: string): string {
    return truncate(this.masked(text), MAX.toolTextBytes);
  }
}

/** Of a string, a list of content blocks, or any other value. */
export function textOf(content: unknown): string {
  if (typeof content === 'string') return content;
  if (!Array.isArray(content)) return content === undefined || content === null ? '' : JSON.stringify(content);
  return content
    .map((block) =>
      textOf(block?.text ?? (typeof block?.type === 'string' ? `[${block.type}]` : (block?.json ?? block))),
    )
    .join('\n');
}

/** The end of a stream, for telling why a CLI stopped. */
export class LastWords {
  private readonly line = new LastLine(SCANNED);
  tail = '';

  readonly write = (text: string): void => {
    this.line.write(text);
    this.tail = (this.tail + text.slice(-MAX.toolTextBytes)).slice(-MAX.toolTextBytes);
  };

  get lastLine(): string {
    return this.line.value;
  }
}
