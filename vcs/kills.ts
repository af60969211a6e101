const MOST_OF_A_COMMAND = 5;
/** For commands that name commits which each try makes anew. */
const MOST_IN_A_REPOSITORY = 50;
const FORGET_AFTER_MS = 3_600_000;
/** Someone is stopping the plane. */
const STOPS = ['SIGINT', 'SIGTERM', 'SIGHUP'];

const streaks = new Map<string, { kills: number; lastAt: number }>();

/** Counts a kill. The one that reaches `most` ends the streak. */
function isUnder(most: number, key: string, now: number): boolean {
  const kills = (streaks.get(key)?.kills ?? 0) + 1;
  if (kills < most) streaks.set(key, { kills, lastAt: now });
  else streaks.delete(key);
  return kills < most;
}

/** Whether work whose git a signal has ended is worth another try. A merge can be too large for the machine every time. */
export function mayTryAgain(gitDir: string, args: readonly string[], signal: string | null, now = Date.now()): boolean {
  if (STOPS.includes(signal ?? '')) return true;
  for (const [key, { lastAt }] of streaks) if (now - lastAt > FORGET_AFTER_MS) streaks.delete(key);
  // Each try has a new scratch repository.
  const place = gitDir.replace(/scratch-\w+$/, '');
  return isUnder(MOST_IN_A_REPOSITORY, place, now) && isUnder(MOST_OF_A_COMMAND, [place, ...args].join(' '), now);
}
