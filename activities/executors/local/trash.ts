import { existsSync, mkdirSync, renameSync } from 'node:fs';
import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { namesIn, removeFolder } from '../../../core/host/files';
import type { Home } from '../../../core/host/home';
import { newId } from '../../../core/host/ids';
import { Serial } from '../../../core/host/promises';
import type { Logger } from '../../../core/log';

/** Starting a process stalls the plane for longer than a small workspace takes to delete, so one takes several. */
const GATHER_MS = 1000;
const BATCH = 100;

/** Deletes folders in the background, so that the next step does not wait for that. */
export class Trash {
  private readonly deletions = new Serial();
  private readonly waiting: string[] = [];
  private readonly closing = new AbortController();

  constructor(
    private readonly home: Home,
    private readonly log: Logger,
    private readonly isDiskShort: () => boolean,
  ) {}

  /** Moves the folder away at once, and deletes it later. */
  add(folder: string): void {
    if (!existsSync(folder)) return;
    const name = newId(basename(folder));
    mkdirSync(this.home.path('trash'), { recursive: true });
    renameSync(folder, this.home.path('trash', name));
    this.queue(name);
  }

  /** Deletes what an earlier plane left in the trash. */
  takeLeftovers(): void {
    for (const name of namesIn(this.home.path('trash'))) this.queue(name);
  }

  async close(): Promise<void> {
    this.closing.abort();
    await this.deletions.idle;
  }

  private queue(name: string): void {
    this.waiting.push(this.home.path('trash', name));
    this.deletions
      .run(async () => {
        if (!this.waiting.length) return;
        if (this.waiting.length < BATCH && !this.isDiskShort())
          await sleep(GATHER_MS, undefined, { signal: this.closing.signal }).catch(() => {});
        await removeFolder(...this.waiting.splice(0, BATCH));
      })
      .catch((err) => this.log.warn({ err }, 'cannot delete a workspace'));
  }
}
