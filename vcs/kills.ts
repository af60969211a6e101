const MOST_KILLS = 5;
const FORGET_AFTER_MS = 3_600_000;
/** Someone is stopping the plane. */
const STOPS = ['SIGINT', 'SIGTERM', 'SIGHUP'];

const streaks = new Map<string, { kills: number; lastAt: number }>();

/** Whether work whose git a signal has ended is worth another try. A merge can be too large for the machine every time. */
export function mayTryAgain(gitDir: string, signal: string | null, now = Date.now()): boolean {
  if (STOPS.includes(signal ?? '')) return true;
  for (const [key, { lastAt }] of streaks) if (now - lastAt > FORGET_AFTER_MS) streaks.delete(key);
  // Each try has a new scratch repository.
  const key = gitDir.replace(/scratch-\w+$/, '');
  const kills = (streaks.get(key)?.kills ?? 0) + 1;
  if (kills < MOST_KILLS) streaks.set(key, { kills, lastAt: now });
  else streaks.delete(key);
  return kills < MOST_KILLS;
}
