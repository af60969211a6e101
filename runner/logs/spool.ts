import { fstatSync, ftruncateSync, openSync, readSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { readIfPresent, writePrivate } from '../../core/host/files';
import { newId } from '../../core/host/ids';
import { parseJson } from '../../core/json';
import type { LaunchSpec, LogBatch, LogCursor } from '../../core/protocol/runner';
import { addUsage, type Usage } from '../../core/runs/run';
import type { PlaneClient } from '../plane-client';

type Line = LogBatch['lines'][number];
/** A spool that a release before 0.2.0 left also holds usage. */
type SpoolEntry = Line | { usage: Usage };

const BATCH_BYTES = 256 << 10;
/** Gathers a trickle of lines into fewer transactions. */
const BATCH_GAP_MS = 25;
const NEWLINE = 10;

/**
 * A run's output, on disk until the plane has it. The plane remembers how far it has
 * stored, so that whoever next opens the file, in any attempt, sends each entry exactly once.
 */
export class Spool {
  private readonly file: number;
  private readonly id: string;
  private sent = 0;
  private sending?: Promise<void>;
  private hurry = new AbortController();
  size: number;

  constructor(
    folder: string,
    { log: cursor }: Pick<LaunchSpec, 'log'>,
    private readonly plane: PlaneClient,
  ) {
    this.file = openSync(join(folder, 'spool'), 'a+', 0o600);
    this.size = fstatSync(this.file).size;
    const idFile = join(folder, 'spool-id');
    const known = readIfPresent(idFile);
    // A power cut can leave the file shorter than what was sent from it.
    const intact = known && (known !== cursor.spool || cursor.offset <= this.size);
    this.id = intact ? known : newId('spool');
    if (!intact) {
      ftruncateSync(this.file);
      this.size = 0;
      writePrivate(idFile, this.id);
    }
    if (this.id === cursor.spool) this.sent = cursor.offset;
    // This newline ends a line that a crash may have left unfinished.
    if (this.size > this.sent) this.write('\n');
  }

  append(lines: readonly Line[]): void {
    if (lines.length) this.write(lines.map((line) => `${JSON.stringify(line)}\n`).join(''));
  }

  /** Resolves once the plane has everything. */
  async drain(): Promise<void> {
    this.hurry.abort();
    await this.sending;
    this.hurry = new AbortController();
  }

  private write(text: string): void {
    const bytes = Buffer.from(text);
    for (let done = 0; done < bytes.length; ) done += writeSync(this.file, bytes, done);
    this.size += bytes.length;
    this.sending ??= this.send();
  }

  private async send(): Promise<void> {
    while (this.sent < this.size) {
      this.sent = (await this.plane.post<LogCursor>('/logs', this.nextBatch())).offset;
      if (this.size - this.sent < BATCH_BYTES)
        await sleep(BATCH_GAP_MS, undefined, { signal: this.hurry.signal }).catch(() => {});
    }
    this.sending = undefined;
  }

  private nextBatch(): LogBatch {
    const buffer = Buffer.allocUnsafe(Math.min(BATCH_BYTES, this.size - this.sent));
    const read = buffer.subarray(0, readSync(this.file, buffer, 0, buffer.length, this.sent));
    const length = read.lastIndexOf(NEWLINE) + 1 || read.length;
    const batch: LogBatch = { spool: this.id, from: this.sent, to: this.sent + length, lines: [], hasEvents: true };
    for (const entry of read
      .toString('utf8', 0, length)
      .split('\n')
      .flatMap((line) => (line && parseJson<SpoolEntry>(line)) || [])) {
      if ('usage' in entry) batch.usage = batch.usage ? addUsage(batch.usage, entry.usage) : entry.usage;
      else batch.lines.push(entry);
    }
    return batch;
  }
}
