import type { Outcome } from '../../core/protocol/runner';
import type { Attempt } from '../../core/runs/attempt';
import type { RunRecord } from '../../core/runs/run';
import type { AttemptEnd } from '../../core/runs/run-state';
import type { Queryable, Transaction } from '../database';
import { topics } from '../wakeups';
import { appendSystemLine } from './logs';
import { lockRun, queryRuns, RUN_COLUMNS } from './runs';

const AWAY_MS = `away_ms + case when attempts.ended_at is null and seen_at < now() - interval '1 minute'
  then (extract(epoch from now() - seen_at) * 1000)::bigint else 0 end`;

const COLUMNS = `run_id, attempt, salvage, remote_proxy, taken_over, runner_hash, stopping, outcome, unsaved, created_at, launched_at, claimed_at,
  seen_at, ended_at, ${AWAY_MS} as away_ms`;

export function findAttempts(db: Queryable, runId: string): Promise<Attempt[]> {
  return db.query(`select ${COLUMNS} from attempts where run_id = $1 order by attempt`, [runId]);
}

/** Those of these runs whose own check must be repeated on a clean checkout. */
export function findNeedingCleanCheck(db: Queryable, runIds: readonly string[]): Promise<string[]> {
  return db.column(`select run_id from attempts where run_id = any($1) and outcome->>'needsCleanCheck' = 'true'`, [
    runIds,
  ]);
}

export function findLiveAttempts(db: Queryable, runIds: readonly string[]): Promise<Attempt[]> {
  return db.query(`select ${COLUMNS} from attempts where run_id = any($1) and ended_at is null`, [runIds]);
}

export function findAttemptOfRunner(db: Queryable, runnerHash: string): Promise<Attempt | undefined> {
  return db.first(`select ${COLUMNS} from attempts where runner_hash = $1`, [runnerHash]);
}

/** The run that a harness's token acts as, while its attempt is live. */
export async function findRunOfHarness(db: Queryable, harnessHash: string): Promise<RunRecord | undefined> {
  const sql = `select ${RUN_COLUMNS} from attempts join runs on runs.id = attempts.run_id where harness_hash = $1`;
  return (await queryRuns(db, sql, [harnessHash]))[0];
}

export function endOf({ attempt, outcome, unsaved }: Attempt): AttemptEnd | undefined {
  return outcome && { attempt, kind: outcome.kind, unsaved };
}

/** The outcome of the last attempt that was not a salvage. */
export function lastOutcomeOf(attempts: readonly Attempt[]): Outcome | undefined {
  return attempts.findLast(({ salvage }) => !salvage)?.outcome;
}

/** How long the ended attempts had a runner at work, which leaves out a person's time. */
export function activeMsOf(attempts: readonly Attempt[]): number {
  return attempts.reduce(
    (sum, { claimedAt = 0, seenAt = 0, endedAt, awayMs, takenOver }) =>
      sum + (endedAt && !takenOver ? seenAt - claimedAt - awayMs : 0),
    0,
  );
}

export async function openAttempt(
  transaction: Transaction,
  runId: string,
  attempt: number,
  salvage: boolean,
): Promise<void> {
  const opened = await transaction.query(
    'insert into attempts (run_id, attempt, salvage) values ($1, $2, $3) on conflict (run_id, attempt) do nothing returning 1',
    [runId, attempt, salvage],
  );
  if (opened.length && !salvage && attempt > 1) {
    await transaction.query('update runs set attempt = $2 where id = $1', [runId, attempt]);
    transaction.notify(topics.run(runId));
  }
}

export async function markRemoteProxy(db: Queryable, runId: string, attempt: number): Promise<void> {
  await db.query('update attempts set remote_proxy = true where run_id = $1 and attempt = $2', [runId, attempt]);
}

export async function markLaunched(db: Queryable, runId: string, attempt: number): Promise<void> {
  await db.query('update attempts set launched_at = now() where run_id = $1 and attempt = $2', [runId, attempt]);
}

export function findLiveRunIds(db: Queryable): Promise<string[]> {
  return db.column('select run_id from attempts where ended_at is null');
}

/** Logs an executor's notice, unless it repeats the last one. Returns whether the attempt still awaits a runner. */
export async function addNotice(
  transaction: Transaction,
  runId: string,
  attempt: number,
  text: string,
): Promise<boolean> {
  await lockRun(transaction, runId);
  const [changed] = await transaction.query<{ waiting: boolean }>(
    `update attempts set notice = $3 where run_id = $1 and attempt = $2 and notice is distinct from $3
     returning claimed_at is null and ended_at is null as waiting`,
    [runId, attempt, text],
  );
  if (changed) await appendSystemLine(transaction, runId, `attempt ${attempt}: ${text}`);
  return changed?.waiting ?? false;
}

/** The first runner to ask gets the attempt, and gets it again if it asks again. */
export async function claimAttempt(
  transaction: Transaction,
  run: RunRecord,
  attempt: number,
  runnerHash: string,
  harnessHash: string,
): Promise<Attempt | undefined> {
  const [claimed] = await transaction.query<Attempt>(
    `update attempts set runner_hash = $3, harness_hash = case when not (salvage or stopping or $5) then $4 end,
       taken_over = case when claimed_at is null then $6 else taken_over end,
       claimed_at = coalesce(claimed_at, now()), seen_at = now()
     where run_id = $1 and attempt = $2 and ended_at is null and coalesce(runner_hash, $3) = $3 returning ${COLUMNS}`,
    [run.id, attempt, runnerHash, harnessHash, run.killReason !== undefined, !!run.takeover],
  );
  if (claimed && !run.startedAt)
    await transaction.query('update runs set started_at = clock_timestamp() where id = $1', [run.id]);
  // A claim that is sent again moves only `seenAt`.
  if (claimed && claimed.claimedAt === claimed.seenAt) transaction.emit('attemptClaimed', { run, attempt: claimed });
  return claimed;
}

export async function markSeen(db: Queryable, { runId, attempt }: Attempt): Promise<void> {
  await db.query(
    `update attempts set seen_at = now(), away_ms = ${AWAY_MS} where run_id = $1 and attempt = $2 and ended_at is null`,
    [runId, attempt],
  );
}

export function findSilentAttempts(db: Queryable, seconds: number): Promise<Attempt[]> {
  return db.query(
    `select ${COLUMNS} from attempts where ended_at is null and seen_at < now() - make_interval(secs => $1)`,
    [seconds],
  );
}

/** Attempts whose runner was started as a process, and has not called. A pod has its executor's own time limits. */
export function findUnclaimedAttempts(db: Queryable, seconds: number): Promise<Attempt[]> {
  return db.query(
    `select ${COLUMNS} from attempts
     where ended_at is null and claimed_at is null and launched_at < now() - make_interval(secs => $1)
       and exists (select from runs where id = run_id and host is not null and objects is null)`,
    [seconds],
  );
}

export async function revokeHarness(db: Queryable, runId: string, attempt: number): Promise<void> {
  await db.query('update attempts set harness_hash = null where run_id = $1 and attempt = $2', [runId, attempt]);
}

/** Adds to the time that an attempt's calls have waited without result, and returns the sum. */
export function addWaited(db: Queryable, { id, attempt }: RunRecord, ms: number | 'reset'): Promise<number> {
  return db.number(
    'update attempts set waited_ms = coalesce(waited_ms + $3, 0) where run_id = $1 and attempt = $2 returning waited_ms',
    [id, attempt, ms === 'reset' ? null : ms],
  );
}

/** Orders the runner to stop, and returns the attempt unless it has ended. */
export async function orderStop(
  transaction: Transaction,
  runId: string,
  attempt: number,
): Promise<Attempt | undefined> {
  const [stopping] = await transaction.query<Attempt>(
    `update attempts set stopping = true, harness_hash = null where run_id = $1 and attempt = $2 and ended_at is null returning ${COLUMNS}`,
    [runId, attempt],
  );
  transaction.notify(topics.orders(runId));
  return stopping;
}

/**
 * Fences an attempt and tells its workflow. Only its runner knows whether the work is uploaded:
 * without a report from the runner, a claimed attempt counts as `unsaved`. The run must be locked.
 */
export async function endLockedAttempt(
  transaction: Transaction,
  runId: string,
  attempt: number,
  outcome: Outcome,
  unsaved?: boolean,
): Promise<void> {
  const [ended] = await transaction.query<Attempt>(
    `update attempts set outcome = $3, harness_hash = null, ended_at = now(),
       seen_at = case when $4::boolean is null then seen_at else now() end,
       away_ms = case when $4::boolean is null then away_ms else ${AWAY_MS} end,
       unsaved = coalesce($4, claimed_at is not null or exists (
         select from attempts before where before.run_id = $1 and before.attempt = $2 - 1 and before.unsaved))
     where run_id = $1 and attempt = $2 and ended_at is null returning ${COLUMNS}`,
    [runId, attempt, outcome, unsaved],
  );
  if (!ended) return;
  transaction.emit('attemptEnded', ended);
  if (outcome.reason) await appendSystemLine(transaction, runId, `attempt ${attempt} ended: ${outcome.reason}`);
  transaction.notify(topics.orders(runId));
  transaction.notify(topics.replies(runId));
  transaction.send({ workflowId: runId, signal: 'attemptEnded', argument: endOf(ended) as AttemptEnd });
}

export async function endAttempt(
  transaction: Transaction,
  runId: string,
  attempt: number,
  outcome: Outcome,
): Promise<void> {
  await lockRun(transaction, runId);
  await endLockedAttempt(transaction, runId, attempt, outcome);
}
