import { setTimeout as sleep } from 'node:timers/promises';
import { TERMINAL_CLOSED, terminalOpen } from '../../../core/runs/takeover';
import type { Run } from '../../../mcp-gateway/tool-types';
import { Client, type ClientOptions } from '../../client';
import { UsageError } from '../../errors';
import { hint, note, result, resultOfAction, wantsJson } from '../../output';
import { readLog } from './logs';
import { followPipeline } from './pipeline';
import { followRun } from './run';
import { connectTerminal } from './session';

const POLL_MS = 250;
/** A terminal that is still open this long after its connection ended was not left on purpose. */
const CLOSING_MS = 10_000;

export async function takeover(
  runId: string,
  flags: ClientOptions & { budget?: number; release?: boolean; detach?: boolean },
): Promise<void> {
  const client = new Client(flags);
  if (flags.release) {
    const run = await client.call('run.takeover', { runId, release: true });
    return resultOfAction(run, `${run.id} is released`);
  }
  const attaches = !flags.detach && !wantsJson();
  if (attaches && !process.stdin.isTTY)
    throw new UsageError('takeover needs a terminal; to send the agent some text, use "metaprompt instruct"');
  const before = await client.call('run.get', { runId });
  const run = await client.call('run.takeover', { runId, budgetUsd: flags.budget });
  if (!attaches) return result(run, run.id);
  note(run.id === runId ? `Opening a terminal on ${runId}.` : `${runId} has ended, so you go on in ${run.id}.`);

  const watcher = new TerminalWatcher(client, run.id);
  let hasAttached = false;
  while (await watcher.opens()) {
    await connectTerminal(client, run.id, 'cli', flags).catch(async (error) => {
      // Nobody else knows that the run waits for a person who cannot reach it.
      if (!hasAttached && run.takeover?.since !== before.takeover?.since)
        await client.call('run.takeover', { runId: run.id, release: true });
      throw error;
    });
    hasAttached = true;
  }
  await followRun(client, await client.call('run.get', { runId: run.id }), false, watcher.closedAt);
  if (before.endedAt && before.pipelineRunId && before.status !== 'succeeded' && !process.exitCode)
    await goOnWithPipeline(client, before.pipelineRunId, before);
}

/** A retry uses the mended step. It would also start the other failed steps afresh, which the person may want to mend first. */
async function goOnWithPipeline(client: Client, runId: string, mended: Run): Promise<void> {
  const [pipeline] = await client.call('run.list', { ids: [runId], withSteps: true });
  const command = `metaprompt retry ${runId}`;
  if (!pipeline?.endedAt) return hint(`Its pipeline is still at work. Once that has ended, go on with: ${command}`);
  const isOnlyFault = mended.status === 'failed' && pipeline.status === 'failed' && pipeline.steps?.counts.failed === 1;
  if (!isOnlyFault || pipeline.parentRunId || pipeline.continuedBy)
    return hint(`To go on with its pipeline: ${command}`);
  note('Its pipeline goes on from your work.');
  await followPipeline(client, await client.call('pipeline.retry', { runId }));
}

/** Follows a run through its takeover. A crash or a budget can end one terminal, and the next attempt opens another. */
class TerminalWatcher {
  /** Where the log stood when the last terminal closed. */
  closedAt = 0;
  private seq = 0;
  private lastNotice?: string;
  private attachedTo?: number;

  constructor(
    private readonly client: Client,
    private readonly runId: string,
  ) {}

  /** Waits for a terminal that has not been attached to. Returns false once the takeover is over. */
  async opens(): Promise<boolean> {
    const { client, runId } = this;
    const began = Date.now();
    for (let said: string | undefined; ; await sleep(POLL_MS)) {
      const run = await client.call('run.get', { runId });
      const isOpen = await this.isOpen(run);
      if (!run.takeover) return false;
      if (isOpen && run.attempt !== this.attachedTo) {
        this.attachedTo = run.attempt;
        return true;
      }
      if (isOpen && Date.now() - began > CLOSING_MS)
        throw new Error(`the connection ended, and the run is still yours; return with "metaprompt takeover ${runId}"`);
      const wait = ['queued', 'suspended'].includes(run.status) ? (run.reason ?? 'it needs a free slot') : undefined;
      if (wait && wait !== said) note(`Waiting: ${wait}`);
      said = wait;
    }
  }

  private async isOpen({ status, attempt }: Run): Promise<boolean> {
    for await (const lines of readLog(this.client, this.runId, this.seq, false))
      for (const { seq, stream, chunk } of lines) {
        this.seq = seq;
        if (stream !== 'system') continue;
        const text = chunk.trimEnd();
        if (text === TERMINAL_CLOSED) this.closedAt = seq;
        if (/^(the terminal |attempt \d+ ended)/.test(text)) this.lastNotice = text;
      }
    return ['running', 'ready'].includes(status) && this.lastNotice === terminalOpen(attempt);
  }
}
