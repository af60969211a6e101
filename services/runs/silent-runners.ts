import { type Repeating, repeat } from '../../core/host/repeat';
import { endAttempt, findSilentAttempts, findUnclaimedAttempts } from '../../store/runs/attempts';
import type { ServiceContext } from '../context';

/** A start can take far longer than a heartbeat. */
const LEAST_START_SECONDS = 60;

/**
 * The fallback for runners whose death no executor sees. It lives in the gateway, because silence
 * says something about a runner only if there was a gateway, with a database, to hear it.
 */
export function watchForSilence({ config, database }: ServiceContext): Repeating {
  const seconds = config.limits.runnerSilenceSeconds;
  const startSeconds = Math.max(seconds, LEAST_START_SECONDS);
  const intervalMs = Math.min(5000, seconds * 250);
  let listeningSince = Date.now();
  let lastRoundAt = Date.now();
  return repeat(
    intervalMs,
    async () => {
      const silent = await findSilentAttempts(database, seconds);
      // A power cut can take both a new runner and its executor's record of it.
      const unclaimed = await findUnclaimedAttempts(database, startSeconds);
      // A long gap means that the database was away, or that this machine slept.
      if (Date.now() - lastRoundAt > intervalMs * 3) listeningSince = Date.now();
      lastRoundAt = Date.now();
      if (Date.now() - listeningSince < seconds * 1000) return;
      for (const { runId, attempt, claimedAt } of [...silent, ...unclaimed]) {
        const reason = claimedAt
          ? `the runner was silent for ${seconds} s`
          : `the runner did not start in ${startSeconds} s`;
        await database.transaction((transaction) => endAttempt(transaction, runId, attempt, { kind: 'lost', reason }));
      }
    },
    () => {
      listeningSince = Date.now();
    },
  );
}
