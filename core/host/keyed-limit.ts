import pLimit, { type LimitFunction } from 'p-limit';

/** Runs at most `concurrency` tasks of each key at once, in the order given. */
export class KeyedLimit {
  private readonly queues = new Map<string, { limit: LimitFunction; tasks: number }>();

  constructor(private readonly concurrency: number) {}

  async run<Value>(key: string, task: () => Promise<Value>): Promise<Value> {
    const queue = this.queues.get(key) ?? { limit: pLimit(this.concurrency), tasks: 0 };
    this.queues.set(key, queue);
    queue.tasks++;
    try {
      return await queue.limit(task);
    } finally {
      if (--queue.tasks === 0) this.queues.delete(key);
    }
  }
}
