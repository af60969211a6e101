// The transcript's events. The log stores each on the first of the lines that show it as text.
import { parseJson } from '../json';
import type { Usage } from './run';

export type LogStream = 'stdout' | 'stderr' | 'system';

export interface LogLine {
  seq: number;
  at: number;
  stream: LogStream;
  chunk: string;
  /** Absent unless it was asked for, and from the lines that releases before 0.2.0 wrote. */
  event?: LineEvent;
}

export type LogEvent =
  /** The agent's words, and what anything else printed. The lines are the text. */
  | { type: 'text' | 'output' }
  | { type: 'tool_call'; id: string; name: string; input?: unknown }
  | { type: 'tool_result'; id: string; name?: string; output: string; isError: boolean }
  | { type: 'instruction'; text: string }
  | { type: 'usage'; usage: Usage; estimated: boolean };

/** What a line is part of. `lines` counts the lines of an event that has several. */
export type LineEvent = (LogEvent & { lines?: number }) | { type: 'continued' };

/** An event with all of its lines: `chunk` is their text, and `seq` is that of the last. */
export type RunEvent = Omit<LogLine, 'event'> &
  (Exclude<LogEvent, { type: 'text' | 'output' }> | { type: 'text' | 'output'; text: string });

const OLD_CALL = /^> (\S+) ([{["].*?)\s*$/s;
const OLD_RESULT = /^[ !] /;

/** Turns the lines of one log, a page at a time, into whole events. */
export class EventJoiner {
  private open?: { event: RunEvent; missing: number };
  private oldCall?: { id: string; name: string };

  /** An event whose last lines are still to come is held back. */
  add(lines: readonly LogLine[]): RunEvent[] {
    const events: RunEvent[] = [];
    for (const { event: stored, ...line } of lines) {
      if (stored?.type === 'continued' && this.open) {
        extend(this.open.event, line);
        if (--this.open.missing === 0) events.push(...this.end());
        continue;
      }
      events.push(...this.end());
      if (!stored) {
        this.readOld(line, events);
        continue;
      }
      this.oldCall = undefined;
      // A reader that starts in the middle of an event has only its text.
      const { lines: count = 1, ...event } = stored.type === 'continued' ? { type: 'output' as const } : stored;
      const isText = event.type === 'text' || event.type === 'output';
      const whole = { ...line, ...event, ...(isText && { text: line.chunk }) } as RunEvent;
      if (count > 1) this.open = { event: whole, missing: count - 1 };
      else events.push(whole);
    }
    return events;
  }

  /** Gives up what is held back. */
  end(): RunEvent[] {
    const held = this.open ? [this.open.event] : [];
    this.open = undefined;
    return held;
  }

  /** Releases before 0.2.0 stored only text, in which a result is known by following its call. */
  private readOld(line: LogLine, events: RunEvent[]): void {
    const { seq, stream, chunk } = line;
    const [, name, input] = (stream === 'stdout' && OLD_CALL.exec(chunk)) || [];
    const last = events.at(-1);
    if (name && input) {
      this.oldCall = { id: `line-${seq}`, name };
      events.push({ ...line, type: 'tool_call', ...this.oldCall, input: parseJson(input) ?? input });
    } else if (!this.oldCall || stream !== 'stdout' || !OLD_RESULT.test(chunk)) {
      this.oldCall = undefined;
      events.push({ ...line, type: 'output', text: chunk });
    } else {
      const [output, isError] = [chunk.slice(2).replace(/\n$/, ''), chunk.startsWith('!')];
      if (last?.type !== 'tool_result') events.push({ ...line, type: 'tool_result', ...this.oldCall, output, isError });
      else {
        extend(last, line);
        last.output += `\n${output}`;
        last.isError ||= isError;
      }
    }
  }
}

function extend(event: RunEvent, { seq, chunk }: LogLine): void {
  event.seq = seq;
  event.chunk += chunk;
  if (event.type === 'text' || event.type === 'output') event.text = event.chunk;
}
