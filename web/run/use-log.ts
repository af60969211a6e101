import { useState } from 'preact/hooks';
import type { LogLine } from '../../core/runs/log-events';
import { call } from '../data/api';
import { type Reading, useLive } from '../data/use-tool';
import { Blocks } from './blocks';

const PAGE = 500;
const READS_AT_ONCE = 3;

/** The end of a run's log, which grows forward as it is written and backward on request. */
export class Log {
  blocks = new Blocks();
  lines: LogLine[] = [];

  constructor(private readonly runId: string) {}

  /** How many lines come before those that it has. */
  get earlier(): number {
    return (this.lines[0]?.seq ?? 1) - 1;
  }

  private async read(range: { since?: number; tailLines: number }): Promise<LogLine[]> {
    return (await call('run.logs', { runId: this.runId, events: true, ...range }))[this.runId] ?? [];
  }

  /** The lines after `since`, up to and with `last`. A plane may give fewer at a time than it is asked for. */
  private async between(since: number, last: number): Promise<LogLine[]> {
    const lines = since < last ? await this.read({ since, tailLines: last - since }) : [];
    const reached = lines.at(-1)?.seq;
    return reached ? [...lines, ...(await this.between(reached, last))] : [];
  }

  /** Returns whether there was anything new. */
  async readOn(): Promise<boolean> {
    const lines = await this.read({ since: this.lines.at(-1)?.seq, tailLines: PAGE });
    this.lines.push(...lines);
    this.blocks.add(lines);
    return lines.length > 0;
  }

  async readEarlier(onProgress: (share: number) => void): Promise<void> {
    const last = this.earlier;
    const pages: LogLine[][] = [];
    let next = 0;
    const work = async (): Promise<void> => {
      for (let page = next++; page * PAGE < last; page = next++) {
        pages[page] = await this.between(page * PAGE, Math.min(last, (page + 1) * PAGE));
        onProgress(Math.min(1, (next * PAGE) / last));
      }
    };
    await Promise.all(Array.from({ length: READS_AT_ONCE }, work));
    this.lines = pages.flat().concat(this.lines);
    this.blocks = new Blocks().add(this.lines);
  }
}

export function useLog(runId: string): Reading<{ log: Log }> {
  const [log] = useState(() => new Log(runId));
  const reading = useLive(runId, [`log:${runId}`], async () => {
    // Reads until it has caught up, but draws every ten pages, in case the log grows faster than it is read.
    for (let pages = 1; await log.readOn(); pages++) {
      if (pages < 10) continue;
      reading.reload();
      break;
    }
    return { log };
  });
  return reading;
}
