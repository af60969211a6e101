import { once } from 'node:events';
import { EventJoiner, type LogLine, type RunEvent } from '../../../core/runs/log-events';
import type { Progress } from '../../../mcp-gateway/tool-types';
import { Client, type ClientOptions } from '../../client';
import { plainJson, plainText, wantsJson } from '../../output';
import { pathsOf } from '../../tree-rows';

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

/** Prints a log as text, or with --json as events. `step` goes before each line, and in each event. Returns the last line's seq. */
export async function printLog(
  client: Client,
  runId: string,
  { since, follow, step }: { since: number; follow: boolean; step?: string },
): Promise<number> {
  const joiner = new EventJoiner();
  const asJson = (event: RunEvent): string => `${plainJson({ runId, step, ...event })}\n`;
  const asText = ({ stream, chunk }: LogLine): string => {
    const text = plainText(stream === 'system' ? `[${chunk.trimEnd()}]\n` : chunk);
    return step ? `${step} | ${text.replace(/\n?$/, '\n')}` : text;
  };
  let last = since;
  for await (const lines of readLog(client, runId, since, follow, wantsJson())) {
    await write(wantsJson() ? joiner.add(lines).map(asJson) : lines.map(asText));
    last = lines.at(-1)?.seq ?? last;
  }
  await write(joiner.end().map(asJson));
  return last;
}

export async function logs(runId: string, flags: ClientOptions & { follow?: boolean; tail?: number }): Promise<void> {
  const client = new Client(flags);
  const { follow = false, tail } = flags;
  const readTree = async (follow?: boolean): Promise<[Progress, ...Progress[]]> =>
    (await client.call('job.progress', { runIds: [runId], depth: 'tree', follow, timeoutSeconds: 1 })) as [Progress];
  const startOf = (run: Progress): number => (tail === undefined ? 0 : Math.max(0, run.lastSeq - tail));
  let [top, ...below] = await readTree();
  if (top.harness !== 'pipeline') return void (await printLog(client, runId, { since: startOf(top), follow }));

  // Items, rounds and final checks are made as a pipeline goes, so its tree is read until it has ended.
  const printed = new Map(below.map((run) => [run.runId, startOf(run)]));
  for (;;) {
    const pathOf = pathsOf([top, ...below]);
    for (const run of below) {
      const since = printed.get(run.runId) ?? 0;
      if (run.lastSeq > since)
        printed.set(run.runId, await printLog(client, run.runId, { since, follow: false, step: pathOf(run) }));
    }
    if (!follow || top.endedAt) return;
    [top, ...below] = await readTree(true);
  }
}
