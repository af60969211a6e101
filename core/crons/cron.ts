import type { LandRequest } from '../landing/landing';
import type { GraphArguments } from '../runs/launch';
import { titleOf } from '../runs/title';

export const CONCURRENCY_POLICIES = ['Forbid', 'Allow', 'Replace'] as const;

export interface Cron {
  id: string;
  owner: string;
  /** The credential that made it. */
  via: string;
  name: string;
  schedule: string;
  timezone: string;
  concurrencyPolicy: (typeof CONCURRENCY_POLICIES)[number];
  enabled: boolean;
  /** With `agents` or `uses` it is a pipeline. `branches` is by repo, for the checkouts that `ref` does not apply to. */
  launch: Partial<GraphArguments> & { land?: LandRequest | false; branches?: Record<string, string> };
  /** Its last firing stood for every time that had come due by then. */
  coveredThrough?: number;
  /** Why its last firing could not start a run. */
  problem?: string;
  deleted: boolean;
  createdAt: number;
}

/** One start of the cron workflow by a Schedule. */
export interface Tick {
  workflowId: string;
  scheduledAt: number;
  /** When its workflow began, which after an outage is much later. */
  beganAt: number;
}

/** After an outage every missed time arrives at once, and the first to fire stands for them all. */
export function isCovered(
  { createdAt, coveredThrough = 0 }: Pick<Cron, 'createdAt' | 'coveredThrough'>,
  scheduledAt: number,
): boolean {
  // A time from before the cron was made was not missed: someone has asked for a backfill.
  return scheduledAt >= createdAt && scheduledAt <= coveredThrough;
}

/** What each firing starts, in the words of its title. */
export function describeLaunch({ uses, with: given, agents, prompt }: Cron['launch']): string {
  const steps = agents && { names: agents.map(({ id }) => id ?? ''), count: agents.length };
  return titleOf({ kind: uses || agents ? 'pipeline' : 'job', name: uses, with: given, prompt, steps });
}

export function scheduleIdOf({ id, name }: Pick<Cron, 'id' | 'name'>): string {
  return `${name}.${id}`;
}
