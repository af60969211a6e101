import { setTimeout as sleep } from 'node:timers/promises';
import { pollRepos } from '../../services/github/triggers/polling';
import { SHORTEST_TICK_MS } from '../../services/temporal/upkeep-schedules';
import { cleanDatabase } from '../../services/upkeep/retention';
import { syncAllCrons } from '../../store/crons/crons';
import { wakeWaitingWork } from '../../store/upkeep/waiting-work';
import type { ActivityContext } from '../context';

export { indexRuns } from '../../services/search';

export type UpkeepTask = 'pollGitHub' | 'applyRetention' | 'reviveWorkflows' | 'renewCrons' | 'indexRuns';

/** With a period that is shorter than the Schedule's, this goes on polling until the next tick is due. */
export async function pollGitHub(context: ActivityContext): Promise<void> {
  const everyMs = (context.config.github.pollSeconds ?? 0) * 1000;
  for (const until = Date.now() + SHORTEST_TICK_MS; everyMs && Date.now() < until; ) {
    await pollRepos(context);
    if (everyMs >= SHORTEST_TICK_MS) return;
    await sleep(everyMs, undefined, { signal: context.draining });
  }
}

export async function applyRetention(context: ActivityContext): Promise<void> {
  await cleanDatabase(context, { dryRun: false, unlanded: false });
}

export function reviveWorkflows({ database }: ActivityContext): Promise<void> {
  return database.transaction(wakeWaitingWork);
}

export function renewCrons({ database }: ActivityContext): Promise<void> {
  return database.transaction(syncAllCrons);
}
