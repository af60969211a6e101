import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { canReadRun } from '../../../core/access/callers';
import { MAX } from '../../../core/limits';
import { lineEvent, logLine } from '../../../core/protocol/log-schemas';
import { holdsOf } from '../../../core/runs/holds';
import type { RunRecord } from '../../../core/runs/run';
import { id, refusalAt, strict } from '../../../core/schema';
import { truncate } from '../../../core/text';
import { readableRuns } from '../../../services/access/guards';
import { waitFor } from '../../../services/runs/waiting';
import { readLogs } from '../../../store/runs/logs';
import { findPauses } from '../../../store/runs/pauses';
import { findOpenQuestions } from '../../../store/runs/questions';
import { findChildren, findDescendants, findRuns } from '../../../store/runs/runs';
import { topics } from '../../../store/wakeups';
import { aliasOf, defineTool, shapedAs, type ToolCall, timeoutSeconds } from '../../mcp/tool';
import { awaiting, holds, runView, status, time, warnings, words } from './views';
import { runIds } from './waits';

const PROGRESS_LINES = 5;
const PROGRESS_LINE_BYTES = 500;
const PROGRESS_READ_GAP_MS = 100;

const watching = (runs: readonly RunRecord[]): string[] => runs.flatMap(({ id }) => [topics.run(id), topics.log(id)]);
const allEnded = (runs: readonly RunRecord[]): boolean => runs.every(({ endedAt }) => endedAt);

const logs = defineTool({
  name: 'run.logs',
  description:
    'The last lines of output, or with since the next lines after it. With follow, wait until there is a line to give or the runs have ended. For a pipeline, ask for its steps.',
  access: 'anyone',
  readOnly: true,
  input: strict({
    runId: id.optional(),
    runIds: runIds.optional(),
    since: z.int().min(0).optional().describe('The seq of the last line that you have; 0 reads from the start.'),
    tailLines: z.int().min(0).optional().describe('The most lines to give for each run.'),
    events: z
      .boolean()
      .optional()
      .describe('Give each line the event that it starts or continues, such as a tool call.'),
    follow: z.boolean().optional(),
    timeoutSeconds,
  }),
  output: z.record(
    z.string(),
    z.array(z.object({ seq: z.number(), ...logLine.shape, at: z.number(), event: lineEvent.optional() })),
  ),
  async handle({ runId, runIds = [], since, tailLines, events, follow, timeoutSeconds }, call) {
    const ids = [...new Set(runId ? [runId, ...runIds] : runIds)];
    if (ids.length === 0) throw refusalAt(['runId'], 'is required, or give runIds');
    const runs = await readableRuns(call, ids);
    if (follow) {
      const done = (now: RunRecord[]): boolean => allEnded(now) || now.some(({ logSeq }) => logSeq > (since ?? 0));
      await waitFor(call, { topics: watching(runs), timeoutSeconds, read: () => findRuns(call.database, ids), done });
    }
    const { defaultTailLines, maxTailLines } = call.config.limits;
    const wanted = tailLines ?? (since === undefined ? defaultTailLines : maxTailLines);
    const limit = Math.min(wanted, maxTailLines, Math.floor(MAX.logAnswerLines / ids.length));
    return readLogs(call.database, ids, since, limit, events);
  },
});

const progressView = z.object({
  runId: z.string(),
  parentRunId: words,
  spawnKey: words,
  harness: z.string(),
  status,
  attempt: z.number(),
  queued: z.boolean(),
  lastSeq: z.number(),
  lastAt: time,
  lastLines: z.array(z.string()),
  costUsd: z.number(),
  unpricedTokens: z.number(),
  question: words,
  awaiting: awaiting.optional(),
  summary: words,
  reason: words,
  warnings: warnings.optional(),
  startedAt: time,
  endedAt: time,
  holds,
  ...runView.pick({ construct: true, item: true, index: true, round: true, skipped: true, reusedFrom: true }).shape,
});

const progress = defineTool({
  name: 'job.progress',
  description:
    'The status and last lines of your children, or of the runs named. With follow, wait for a change or the next heartbeat.',
  access: 'anyone',
  readOnly: true,
  input: strict({
    runIds: z.array(id).max(MAX.runIds).optional().describe('Default: your own children.'),
    depth: z.enum(['children', 'tree']).optional().describe('"tree" adds their descendants.'),
    follow: z.boolean().optional(),
    timeoutSeconds,
  }),
  output: z.array(progressView),
  async handle({ runIds, depth, follow, timeoutSeconds }, call) {
    const read = await progressReader(call, runIds, depth === 'tree');
    const first = await read();
    const runs = follow ? await followProgress(call, first, read, timeoutSeconds) : first;

    const ids = runs.map((run) => run.id);
    const tails = await readLogs(call.database, ids, undefined, PROGRESS_LINES);
    const questions = await findOpenQuestions(call.database, ids);
    const pauses = await findPauses(call.database, ids);
    return runs.map((run) => {
      const tail = tails[run.id] ?? [];
      return shapedAs(progressView, {
        ...run,
        ...run.usage,
        ...run.step,
        skipped: run.skipped || undefined,
        runId: run.id,
        queued: run.status === 'queued' || run.status === 'blocked',
        lastSeq: tail.at(-1)?.seq ?? 0,
        lastAt: tail.at(-1)?.at,
        lastLines: tail.map(({ chunk }) => truncate(chunk.trimEnd(), PROGRESS_LINE_BYTES)),
        question: questions.get(run.id)?.question,
        awaiting: questions.get(run.id),
        holds: holdsOf(pauses.get(run.id), run.endedAt),
      });
    });
  },
});

async function progressReader(
  call: ToolCall,
  named: string[] | undefined,
  wholeTree: boolean,
): Promise<() => Promise<RunRecord[]>> {
  const { database, caller } = call;
  const own = caller.run;
  if (!named?.length) {
    if (!own) throw refusalAt(['runIds'], 'is required outside a run');
    return () => (wholeTree ? findDescendants(database, own) : findChildren(database, own.id));
  }
  const tops = await readableRuns(call, named);
  if (!wholeTree) return () => findRuns(database, named);
  return async () => {
    const runs = await findRuns(database, named);
    for (const top of tops) runs.push(...(await findDescendants(database, top)));
    // Being allowed to read a run does not extend to its descendants.
    const readable = runs.filter((run, index) => index < tops.length || canReadRun(caller, run));
    return [...new Map(readable.map((run) => [run.id, run])).values()];
  };
}

function followProgress(
  call: ToolCall,
  first: RunRecord[],
  read: () => Promise<RunRecord[]>,
  timeout: number | undefined,
): Promise<RunRecord[]> {
  const { progressHeartbeatSeconds, progressHeartbeatLines } = call.config.limits;
  const before = new Map(first.map((run) => [run.id, run]));
  const hasNews = (run: RunRecord): boolean => {
    const old = before.get(run.id);
    return (
      old?.status !== run.status || old.attempt !== run.attempt || run.logSeq - old.logSeq >= progressHeartbeatLines
    );
  };
  let readAt = 0;
  return waitFor(call, {
    topics: watching(first),
    timeoutSeconds: Math.min(timeout ?? progressHeartbeatSeconds, progressHeartbeatSeconds),
    // Reads are spaced out, since every batch of output in the tree wakes this call.
    async read() {
      await sleep(Math.max(0, readAt + PROGRESS_READ_GAP_MS - Date.now()));
      readAt = Date.now();
      return read();
    },
    done: (runs) => allEnded(runs) || runs.some(hasNews),
  });
}

export const outputTools = [logs, aliasOf(logs, 'job.logs'), progress];
