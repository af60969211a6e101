import type { ArgumentPath } from '../errors';
import { MAX } from '../limits';
import { refusalAt } from '../schema';
import { unknownName } from '../suggest';
import { listed } from '../text';

export interface NamedStep {
  id: string;
  after: readonly string[];
  /** Its place among the caller's steps, if one of those has become several. */
  index?: number;
}

/**
 * Refuses duplicate ids, unknown ids and cycles, and returns the steps so that each follows all
 * that it comes after. `earlier` holds the steps of the same parent's earlier spawns, and `at` is where
 * the steps stand in the call.
 */
export function orderSteps<Step extends NamedStep>(
  steps: readonly Step[],
  earlier: ReadonlySet<string> = new Set(),
  at: ArgumentPath = [],
): Step[] {
  const indexes = new Map<string, number>();
  steps.forEach(({ id, index: given }, position) => {
    const index = given ?? position;
    if (indexes.has(id))
      throw refusalAt([...at, 'agents', index, 'id'], `duplicate id "${id}"; give each step its own`);
    indexes.set(id, index);
  });
  if (steps.reduce((sum, step) => sum + step.after.length, 0) > MAX.edges) {
    throw refusalAt([...at, 'agents'], `more than ${MAX.edges} after edges; join wide stages through one step`);
  }

  const followers = new Map<string, Step[]>(steps.map(({ id }) => [id, []]));
  const waiting = new Map<string, number>();
  steps.forEach((step) => {
    for (const id of new Set(step.after)) {
      if (indexes.has(id)) {
        followers.get(id)?.push(step);
        waiting.set(step.id, (waiting.get(step.id) ?? 0) + 1);
      } else if (!earlier.has(id)) {
        const known = [...indexes.keys(), ...earlier].filter((other) => other !== step.id);
        throw refusalAt(
          [...at, 'agents', indexes.get(step.id) ?? 0, 'after', step.after.indexOf(id)],
          unknownName('id', id, known),
        );
      }
    }
  });

  const ordered = steps.filter(({ id }) => !waiting.has(id));
  for (const step of ordered) {
    for (const follower of followers.get(step.id) ?? []) {
      const left = (waiting.get(follower.id) ?? 1) - 1;
      waiting.set(follower.id, left);
      if (left === 0) ordered.push(follower);
    }
  }
  if (ordered.length === steps.length) return ordered;

  const cycle = findCycle(steps.filter(({ id }) => waiting.get(id)));
  const path = [...at, 'agents', indexes.get(cycle[0] as string) ?? 0, 'after'];
  throw refusalAt(path, `cycle in after: ${listed(cycle, 20).replaceAll(', ', ' -> ')}; remove one of these edges`);
}

/** Groups ordered steps by the length of the longest path to each. */
export function stagesOf(ordered: readonly NamedStep[]): string[][] {
  const stageOf = new Map<string, number>();
  const stages: string[][] = [];
  for (const { id, after } of ordered) {
    const stage = after.reduce((latest, earlier) => Math.max(latest, (stageOf.get(earlier) ?? -1) + 1), 0);
    stageOf.set(id, stage);
    stages[stage] ??= [];
    stages[stage].push(id);
  }
  return stages;
}

/** Every stuck step comes after another stuck step, so any walk along them closes a loop. */
function findCycle(stuck: readonly NamedStep[]): string[] {
  const byId = new Map(stuck.map((step) => [step.id, step]));
  const walked = new Set<string>();
  let id = stuck[0]?.id as string;
  while (!walked.has(id)) {
    walked.add(id);
    id = byId.get(id)?.after.find((next) => byId.has(next)) as string;
  }
  const path = [...walked];
  return [...path.slice(path.indexOf(id)), id];
}
