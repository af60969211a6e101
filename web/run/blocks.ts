import { EventJoiner, type LogLine, type LogStream, type RunEvent } from '../../core/runs/log-events';

interface Shown {
  seq: number;
  text: string;
  /** Grows whenever the block does. */
  lines: number;
}

export interface CallBlock extends Shown {
  kind: 'tool';
  name: string;
  input?: unknown;
  failed: boolean;
}

export type Block = CallBlock | (Shown & { kind: LogStream | 'instruction' });

/** A block of output is capped, so that showing one more line costs the same however long the log is. */
const MOST_LINES = 200;

/** A transcript as the page draws it: neighbouring output is one block, and each result is in its call's. */
export class Blocks {
  readonly all: Block[] = [];
  private readonly joiner = new EventJoiner();
  /** A CLI may use an id again, and then means its newest call. */
  private readonly calls = new Map<string, CallBlock>();

  add(lines: readonly LogLine[]): this {
    for (const event of this.joiner.add(lines)) this.take(event);
    return this;
  }

  private take(event: RunEvent): void {
    const { seq, stream, chunk } = event;
    const last = this.all.at(-1);
    const lines = chunk.trimEnd().split('\n').length;
    if (event.type === 'tool_call') this.addCall(seq, event.id, event.name, event.input);
    else if (event.type === 'tool_result') {
      // The call may be among the earlier lines, which are not loaded.
      const call = this.calls.get(event.id) ?? this.addCall(seq, event.id, event.name ?? 'Result');
      call.text += call.lines ? `\n${event.output}` : event.output;
      call.lines += lines;
      call.failed ||= event.isError;
    } else if (event.type === 'instruction') this.all.push({ kind: 'instruction', seq, text: event.text, lines });
    else if (last?.kind === stream && stream !== 'system' && last.lines < MOST_LINES) {
      last.text += chunk;
      last.lines += lines;
    } else this.all.push({ kind: stream, seq, text: chunk, lines });
  }

  private addCall(seq: number, id: string, name: string, input?: unknown): CallBlock {
    const call: CallBlock = { kind: 'tool', seq, name, input, text: '', lines: 0, failed: false };
    this.calls.set(id, call);
    this.all.push(call);
    return call;
  }
}
