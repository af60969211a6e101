// The times at which a run that had started was not at work.
import type { AttemptEndKind } from './run-state';

export const HOLD_CAUSES = ['answer', 'budget', 'rate limit', 'other runs', 'takeover', 'restart'] as const;
export type HoldCause = (typeof HOLD_CAUSES)[number];

export interface Hold {
  cause: HoldCause;
  from: number;
  /** Absent while it lasts. */
  to?: number;
}

/** A question to a person, or the time from the end of an attempt until the next has a runner. */
export interface Pause {
  after: AttemptEndKind | 'question';
  from: number;
  to?: number;
}

export interface Timed {
  startedAt?: number;
  endedAt?: number;
  holds?: Hold[];
}

const CAUSES: Partial<Record<Pause['after'], HoldCause>> = {
  question: 'answer',
  'handed-back': 'takeover',
  stopped: 'budget',
  throttled: 'rate limit',
  suspended: 'other runs',
  waiting: 'other runs',
};
/** Starting a runner takes about this long, which is not worth showing. */
const LEAST_MS = 1000;

/** In order, and none overlapping another. Of pauses that overlap, the first gives the cause. */
export function holdsOf(pauses: readonly Pause[] = [], endedAt?: number): Hold[] | undefined {
  const holds: Hold[] = [];
  for (const { after, from, to: given } of pauses.toSorted((a, b) => a.from - b.from)) {
    const to = endedAt ? Math.min(given ?? endedAt, endedAt) : given;
    const last = holds.at(-1);
    if (!last || (last.to !== undefined && last.to < from)) holds.push({ cause: CAUSES[after] ?? 'restart', from, to });
    else last.to = last.to === undefined || to === undefined ? undefined : Math.max(last.to, to);
  }
  const lasting = holds.filter(({ from, to }) => to === undefined || to - from >= LEAST_MS);
  return lasting.length ? lasting : undefined;
}

export function heldMs({ holds = [] }: Timed, now: number): number {
  return holds.reduce((sum, { from, to = now }) => sum + Math.max(0, to - from), 0);
}

/** The time since it started, less its holds. */
export function workedMs(run: Timed, now: number): number {
  const { startedAt = now, endedAt = now } = run;
  return Math.max(0, endedAt - startedAt - heldMs(run, now));
}
