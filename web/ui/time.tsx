import type { JSX } from 'preact';
import { duration } from '../../core/duration';
import { heldMs, type Timed, workedMs } from '../../core/runs/holds';
import { Store, useStore } from '../data/store';
import { fromNow, moment } from './format';

const [seconds, halfMinutes] = [1000, 30_000].map((ms) => {
  const clock = new Store(0);
  setInterval(() => clock.set(clock.value + 1), ms);
  return clock;
});

/** The time, and while `ticking` a new one each second. */
export function useNow(ticking: boolean): number {
  useStore(ticking ? seconds : undefined);
  return Date.now();
}

/** The time at work. */
export function Elapsed(run: Timed): JSX.Element {
  const now = useNow(!!run.startedAt && !run.endedAt);
  return (
    <span class="figure" title={run.holds && `and held for ${duration(heldMs(run, now))}`}>
      {run.startedAt ? duration(workedMs(run, now)) : '–'}
    </span>
  );
}

/** The time for which a run was held, and why. */
export function Held(run: Timed): JSX.Element {
  const now = useNow(!run.endedAt);
  return (
    <>
      {duration(heldMs(run, now))}{' '}
      <span class="muted">{[...new Set(run.holds?.map(({ cause }) => cause))].join(', ')}</span>
    </>
  );
}

export function When({ at }: { at: number }): JSX.Element {
  useStore(halfMinutes);
  return (
    <time dateTime={new Date(at).toISOString()} title={moment(at)}>
      {fromNow(at, Date.now())}
    </time>
  );
}
