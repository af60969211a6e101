import { once } from 'node:events';
import { EventJoiner, type LogLine, type RunEvent } from '../../../core/runs/log-events';
import type { Progress } from '../../../mcp-gateway/tool-types';
import { Client, type ClientOptions } from '../../client';
import { plainJson, plainText, wantsJson } from '../../output';
import { nameOf } from '../../tree';

/** Pages through a log from `since`. With `follow`, until its run has ended. */
export async function* readLog(
  client: Client,
  runId: string,
  since: number,
  follow: boolean,
  withEvents = false,
): AsyncGenerator<LogLine[]> {
  for (let seq = since; ; ) {
    const lines =
      (await client.call('run.logs', { runId, since: seq, follow, events: withEvents || undefined }))[runId] ?? [];
    if (lines.length === 0) return;
    seq = lines.at(-1)?.seq ?? seq;
    yield lines;
  }
}

async function write(parts: string[]): Promise<void> {
  if (!process.stdout.write(parts.join(''))) await once(process.stdout, 'drain');
}

/** Prints a log as text, or with --json as events. `step` goes before each line, and in each event. */
export async function printLog(
  client: Client,
  runId: string,
  { since, follow, step }: { since: number; follow: boolean; step?: string },
): Promise<void> {
  const joiner = new EventJoiner();
  const asJson = (event: RunEvent): string => `${plainJson({ runId, step, ...event })}\n`;
  const asText = ({ stream, chunk }: LogLine): string => {
    const text = plainText(stream === 'system' ? `[${chunk.trimEnd()}]\n` : chunk);
    return step ? `${step} | ${text.replace(/\n?$/, '\n')}` : text;
  };
  for await (const lines of readLog(client, runId, since, follow, wantsJson()))
    await write(wantsJson() ? joiner.add(lines).map(asJson) : lines.map(asText));
  await write(joiner.end().map(asJson));
}

export async function logs(runId: string, flags: ClientOptions & { follow?: boolean; tail?: number }): Promise<void> {
  const client = new Client(flags);
  const [top, ...below] = (await client.call('job.progress', { runIds: [runId], depth: 'tree' })) as [
    Progress,
    ...Progress[],
  ];
  const isPipeline = top.harness === 'pipeline';

  async function print(run: Progress): Promise<void> {
    const since = flags.tail === undefined ? 0 : Math.max(0, run.lastSeq - flags.tail);
    await printLog(client, run.runId, { since, follow: !!flags.follow, step: isPipeline ? nameOf(run) : undefined });
  }

  const runs = isPipeline ? below : [top];
  process.stdout.setMaxListeners(0);
  for (const run of runs) if (run.endedAt || !flags.follow) await print(run);
  if (flags.follow) await Promise.all(runs.filter(({ endedAt }) => !endedAt).map(print));
}
