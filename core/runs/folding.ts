// How the page and the terminal name the steps of a large pipeline, and which of them they show at first.
import { counted } from '../text';
import type { RunStatus } from './run';

/** What the views of a run say of its place in a pipeline. */
export interface Placed {
  status: RunStatus;
  construct?: string;
  item?: string;
  index?: number;
  round?: number;
  skipped?: boolean;
  reusedFrom?: string;
  awaiting?: object;
}

export type Counts = Partial<Record<string, number>>;

const URGENCY: RunStatus[] = ['failed', 'suspended', 'running', 'ready', 'pending', 'queued', 'blocked'];
/** A list that is at most this long is never shortened. */
const SHORT_LIST = 12;
const [URGENT_ITEMS, LAST_ROUNDS] = [10, 3];

const CONSTRUCTS: Record<string, { name: string; part: string }> = {
  forEach: { name: 'for each', part: 'item' },
  loop: { name: 'loop', part: 'round' },
  round: { name: 'round', part: 'step' },
  uses: { name: 'pipeline', part: 'step' },
  approval: { name: 'approval', part: 'step' },
};

/** Lowest for what a person must see first. */
export function urgencyOf({ awaiting, status }: Placed): number {
  return awaiting ? -1 : URGENCY.includes(status) ? URGENCY.indexOf(status) : URGENCY.length;
}

/** It has failed, waits for somebody or is at work. */
export function isUrgent(urgency: number): boolean {
  return urgency <= URGENCY.indexOf('running');
}

/** Its status, but a step whose `if` was false has not succeeded at anything. */
export function outcomeWord({ status, skipped }: Placed): string {
  return skipped && status === 'succeeded' ? 'skipped' : status;
}

/** The name of an item or a round in the list of its fellows. */
export function placeName({ construct, item, index, round }: Placed): string | undefined {
  if (construct === 'round') return `round ${round}`;
  return index === undefined ? undefined : `${index}: ${item ?? ''}`;
}

/** What stands in place of a harness for a step that has none. */
export function constructName({ construct }: Placed): string | undefined {
  return CONSTRUCTS[construct ?? '']?.name;
}

export function countsOf(runs: readonly Placed[]): Counts {
  const counts: Counts = {};
  for (const word of runs.map(outcomeWord)) counts[word] = (counts[word] ?? 0) + 1;
  return counts;
}

/** "3 failed, 997 succeeded" */
export function tally(counts: Counts): string {
  const rank = ([status]: [string, unknown]): number => urgencyOf({ status: status as RunStatus });
  return Object.entries(counts)
    .sort((a, b) => rank(a) - rank(b))
    .map(([status, count]) => `${count?.toLocaleString('en')} ${status}`)
    .join(', ');
}

/** "1,000 items: 3 failed, 997 succeeded". Of a loop's rounds, only their number matters. */
export function describeInside({ construct = 'uses' }: Placed, counts: Counts): string {
  const total = Object.values(counts).reduce<number>((sum, count = 0) => sum + count, 0);
  const parts = counted(total, CONSTRUCTS[construct]?.part ?? 'step');
  return construct === 'loop' || total === (counts.succeeded ?? 0) ? parts : `${parts}: ${tally(counts)}`;
}

/** Those of a construct's children that are shown at first: its last rounds, or its most urgent items. */
export function shownOf<Child>(
  construct: string | undefined,
  children: readonly Child[],
  urgency: (child: Child) => number,
): readonly Child[] {
  if (construct === 'loop') return children.length > 2 * LAST_ROUNDS ? children.slice(-LAST_ROUNDS) : children;
  if (construct !== 'forEach' || children.length <= SHORT_LIST) return children;
  return children
    .filter((child) => isUrgent(urgency(child)))
    .sort((a, b) => urgency(a) - urgency(b))
    .slice(0, URGENT_ITEMS);
}

/** The line for the children that `shownOf` leaves out. */
export function describeRest(construct: string | undefined, rest: readonly Placed[], isAll: boolean): string {
  if (construct === 'loop') return counted(rest.length, 'earlier round');
  return `${counted(rest.length, isAll ? 'item' : 'more item')}: ${tally(countsOf(rest))}`;
}
