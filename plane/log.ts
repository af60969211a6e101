import { copyFileSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { messageOf } from '../core/errors';
import { namesIn } from '../core/host/files';
import type { Home } from '../core/host/home';
import { type Repeating, repeat } from '../core/host/repeat';
import type { Logger } from '../core/log';
import { unknownName } from '../core/suggest';
import type { Database } from '../store/database';

const LEVELS = [...Object.keys(pino.levels.values), 'silent'];
const MAX_LOG_FILE_BYTES = 16 << 20;
const ROTATE_CHECK_MS = 2000;

/** An error's other fields can hold a command's arguments, or the row that Postgres refused. */
function withoutData(error: unknown): unknown {
  if (!(error instanceof Error)) return error;
  const { type, message, stack, code, constraint } = pino.stdSerializers.err(error);
  return { type, message: message || messageOf(error), stack, code, constraint };
}

/** JSON lines on stderr. */
export function createLog(env: NodeJS.ProcessEnv): Logger {
  const level = env.METAPROMPT_LOG_LEVEL?.toLowerCase() || 'info';
  if (!LEVELS.includes(level)) throw new Error(`METAPROMPT_LOG_LEVEL: ${unknownName('level', level, LEVELS)}`);
  return pino(
    { base: undefined, level, formatters: { level: (level) => ({ level }) }, serializers: { err: withoutData } },
    // On a full disk, lines wait in memory up to this size, and the work that logs them goes on.
    pino.destination({ fd: 2, sync: true, maxLength: 1 << 20 }).on('error', () => {}),
  );
}

/** Ids and statuses only: summaries and reasons quote what agents wrote. */
export function logRuns({ events, log }: Database): void {
  events.on('attemptClaimed', ({ run: { id, rootRunId, owner, harness }, attempt: { attempt } }) =>
    log.info({ runId: id, rootRunId, attempt, owner, harness }, 'attempt started'),
  );
  events.on('attemptEnded', ({ runId, attempt, outcome }) => {
    if (outcome?.kind !== 'succeeded') log.info({ runId, attempt, outcome: outcome?.kind }, 'attempt ended');
  });
  events.on('runEnded', ({ id, rootRunId, owner, harness, status, usage }) =>
    log.info({ runId: id, rootRunId, owner, harness, status, costUsd: usage.costUsd }, 'run ended'),
  );
}

/** Copies and truncates, since the embedded services outlive the plane and keep their files open. */
export function rotateLogs(home: Home, log: Logger): Repeating {
  const folder = home.path('logs');
  return repeat(
    ROTATE_CHECK_MS,
    async () => {
      for (const name of namesIn(folder)) {
        const file = join(folder, name);
        if (!name.endsWith('.log') || statSync(file).size < MAX_LOG_FILE_BYTES) continue;
        // In one turn of the event loop, so that no line of the plane's own comes between.
        try {
          copyFileSync(file, `${file}.1`);
        } finally {
          truncateSync(file);
        }
      }
    },
    (err) => log.warn({ err }, 'cannot rotate a log file'),
  );
}
