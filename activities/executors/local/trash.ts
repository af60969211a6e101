import { existsSync, mkdirSync, renameSync } from 'node:fs';
import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { namesIn, removeFolder } from '../../../core/host/files';
import type { Home } from '../../../core/host/home';
import { newId } from '../../../core/host/ids';
import type { Logger } from '../../../core/log';

const GATHER_MS = 1000;
const BATCH = 200;

/** Deletes folders off the path to the next step, and several with one process. */
export class Trash {
  private readonly names = new Set<string>();
  private readonly closing = new AbortController();
  private emptying?: Promise<void>;

  constructor(
    private readonly home: Home,
    private readonly log: Logger,
  ) {}

  /** The folder is gone from its place at once. */
  add(folder: string): void {
    if (!existsSync(folder)) return;
    const name = newId(basename(folder));
    mkdirSync(this.home.path('trash'), { recursive: true });
    renameSync(folder, this.home.path('trash', name));
    this.queue(name);
  }

  /** What an earlier plane did not get to. */
  takeLeftovers(): void {
    for (const name of namesIn(this.home.path('trash'))) this.queue(name);
  }

  async close(): Promise<void> {
    this.closing.abort();
    await this.emptying;
  }

  private queue(name: string): void {
    this.names.add(name);
    this.emptying ??= this.empty();
  }

  private async empty(): Promise<void> {
    while (this.names.size) {
      if (this.names.size < BATCH) await sleep(GATHER_MS, undefined, { signal: this.closing.signal }).catch(() => {});
      const batch = [...this.names].slice(0, BATCH);
      await removeFolder(...batch.map((name) => this.home.path('trash', name))).catch((err) =>
        this.log.warn({ err }, 'cannot delete a workspace'),
      );
      for (const name of batch) this.names.delete(name);
    }
    this.emptying = undefined;
  }
}
