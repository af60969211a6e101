import { existsSync } from 'node:fs';
import { haltRunners } from '../activities/executors/local/runners';
import type { Home } from '../core/host/home';
import { terminate } from '../core/host/processes';
import { syncRuns } from './after-reboot';
import { stopService } from './embedded/service';
import { lockHolders, tryLock } from './lock';

const PLANE_STOP_MS = 15_000;

export interface Stopped {
  plane: boolean;
  runners: number;
  services: boolean;
}

export function isRunning(home: Home): boolean {
  return lockHolders(home.path('plane.lock')).length > 0;
}

/** Stops the plane, then its agents, then the embedded services. Nothing is deleted. */
export async function down(home: Home): Promise<Stopped> {
  if (!existsSync(home.root)) return { plane: false, runners: 0, services: false };
  const lockFolder = home.path('plane.lock');
  const planes = lockHolders(lockFolder);
  await Promise.all(planes.map((plane) => terminate(plane, PLANE_STOP_MS)));
  // Held so that no plane starts on services that are about to stop.
  const { release } = await tryLock(lockFolder);
  if (!release) throw new Error('Another "metaprompt up" or "down" has begun on this home. Try again.');
  try {
    const [runners, ...services] = await Promise.all([
      haltRunners(home),
      stopService(home, 'temporal'),
      stopService(home, 'postgres'),
    ]);
    syncRuns(home);
    return { plane: planes.length > 0, runners, services: services.includes(true) };
  } finally {
    release();
  }
}
