import type { Readable } from 'node:stream';
import { MAX } from '../../core/limits';
import type { LineEvent, LogEvent, LogStream } from '../../core/runs/log-events';
import type { Masker } from './masker';
import type { Spool } from './spool';

const KEPT_TAIL = 16_384;
/** A line without an end, such as a row of dots, is shown after this long. */
const PARTIAL_LINE_MS = 1000;

export interface TextSink {
  write(text: string): void;
  end(): void;
}

/** Turns what a run prints into masked log lines. Past the limit it keeps only the very end. */
export class RunLog {
  private droppedCharacters = 0;
  private tail: { stream: LogStream; text: string; event?: LogEvent }[] = [];

  constructor(
    private readonly spool: Spool,
    readonly masker: Masker,
    private readonly maxBytes: number,
  ) {}

  /** One or more whole lines. The `event` that they show is stored as it is, so it must be masked already. */
  print(stream: LogStream, text: string, event?: LogEvent): void {
    this.record(stream, this.masker.mask(text.endsWith('\n') ? text : `${text}\n`), event);
  }

  /** Logs a process's output until it closes. `tap` sees the same text, masked. */
  async capture(stream: LogStream, output: Readable, tap?: (text: string) => void): Promise<void> {
    const writer = this.writer(stream, tap);
    output.setEncoding('utf8').on('data', writer.write);
    if (!output.closed) await new Promise((resolve) => output.once('close', resolve));
    writer.end();
  }

  /** For text that arrives in pieces. */
  writer(stream: LogStream, tap?: (text: string) => void, event?: LogEvent): TextSink {
    let partial = '';
    let timer: NodeJS.Timeout | undefined;
    const flush = (length: number): void => {
      if (length === 0) return;
      clearTimeout(timer);
      timer = undefined;
      this.record(stream, partial.slice(0, length), event);
      partial = partial.slice(length);
    };
    const masked = this.masker.stream((text) => {
      tap?.(text);
      partial += text;
      flush(partial.lastIndexOf('\n') + 1);
      if (partial.length >= MAX.logLineCharacters) flush(partial.length);
      if (partial) timer ??= setTimeout(() => flush(partial.length), PARTIAL_LINE_MS);
    });
    return {
      write: masked.write,
      end() {
        masked.end();
        flush(partial.length);
      },
    };
  }

  /** Writes the kept end of a log that was cut. */
  close(): void {
    if (this.tail.length === 0) return;
    this.store('system', `[${this.droppedCharacters} characters were left out; the end of the output follows]\n`);
    for (const { stream, text, event } of this.tail.splice(0)) this.store(stream, text, event);
  }

  drain(): Promise<void> {
    return this.spool.drain();
  }

  private record(stream: LogStream, text: string, event?: LogEvent): void {
    if (this.spool.size < this.maxBytes) {
      this.store(stream, text, event);
      return;
    }
    if (this.tail.length === 0)
      this.store('system', `[log cut: it has reached limits.maxLogBytes, ${this.maxBytes}]\n`);
    this.tail.push({ stream, text, event });
    for (let excess = this.tail.reduce((sum, part) => sum + part.text.length, 0) - KEPT_TAIL; excess > 0; ) {
      const oldest = this.tail[0] as { text: string; event?: LogEvent };
      const dropped = Math.min(excess, oldest.text.length);
      oldest.text = oldest.text.slice(dropped);
      oldest.event = undefined;
      if (!oldest.text) this.tail.shift();
      this.droppedCharacters += dropped;
      excess -= dropped;
    }
  }

  private store(stream: LogStream, text: string, event?: LogEvent): void {
    const at = Date.now();
    const lines = text
      .split(/(?<=\n)/)
      .flatMap((line) => (line.length > MAX.logLineCharacters ? (line.match(LINE_PIECES) ?? []) : line));
    const first = event && (lines.length > 1 ? { ...event, lines: lines.length } : event);
    const later: LineEvent | undefined = event && { type: 'continued' };
    this.spool.append(lines.map((chunk, index) => ({ at, stream, chunk, event: index ? later : first })));
  }
}

const LINE_PIECES = new RegExp(`[^]{1,${MAX.logLineCharacters}}`, 'gu');

/** Keeps the start of the last line that is not blank, from text that arrives in pieces. */
export class LastLine {
  private finished = '';
  private current = '';

  constructor(private readonly maxLength: number) {}

  write(text: string): void {
    const end = text.lastIndexOf('\n');
    if (end >= 0) {
      const whole = (this.current + text.slice(0, end)).trimEnd();
      if (whole) this.finished = whole.slice(whole.lastIndexOf('\n') + 1).slice(0, this.maxLength);
      this.current = '';
    }
    this.current = (this.current + text.slice(end + 1)).slice(0, this.maxLength);
  }

  get value(): string {
    return this.current.trim() || this.finished.trim();
  }
}
