import { type RunRecord, type Source, sameSource } from './run';

/**
 * The runs whose work stands for `steps` on `source`. A step that never started, that only read, or that worked
 * on another repo, passes on what it came after.
 */
export function contributors(
  steps: readonly RunRecord[],
  source: Source | undefined,
  known: ReadonlyMap<string, RunRecord>,
): RunRecord[] {
  const found: RunRecord[] = [];
  const visiting = new Set(steps);
  for (const step of visiting) {
    if (didWorkOn(step, source)) found.push(step);
    else for (const id of step.after) visiting.add(known.get(id) as RunRecord);
  }
  return found;
}

export function didWorkOn(step: RunRecord, source: Source | undefined): boolean {
  return hasStartedOn(step, source) && !step.definition.readOnly;
}

export function hasStartedOn(step: RunRecord, source: Source | undefined): boolean {
  return step.startedAt !== undefined && sameSource(step.source, source);
}

/** The steps that nothing comes after. One that was not needed gives way to those before it. */
export function lastSteps(steps: readonly RunRecord[]): RunRecord[] {
  const needed = steps.filter((step) => !step.skipped);
  const followed = new Set(needed.flatMap((step) => step.after));
  for (const step of steps.toReversed())
    if (step.skipped && followed.has(step.id)) for (const id of step.after) followed.add(id);
  return needed.filter((step) => !followed.has(step.id));
}

/** The steps whose work is a pipeline's result, or a construct's. */
export function resultSteps(pipeline: RunRecord, steps: readonly RunRecord[]): RunRecord[] {
  return lastSteps(steps).filter(({ status }) => !pipeline.step?.allowFailures || status === 'succeeded');
}

/** What a parent takes in: the last steps of its graphs that succeeded, unless it spawned them with `merge: false`. */
export function stepsToTakeIn(
  children: readonly RunRecord[],
  groups: readonly { id: string; merges: boolean }[],
): RunRecord[] {
  const merging = new Set(groups.filter(({ merges }) => merges).map(({ id }) => id));
  return lastSteps(children.filter(({ spawnGroupId = '' }) => merging.has(spawnGroupId))).filter(
    ({ status }) => status === 'succeeded',
  );
}

/** The children that a parent must wait for, since it is to take in the work of their graph. */
export function childrenToAwait(
  parent: RunRecord,
  children: readonly RunRecord[],
  groups: readonly { id: string; merges: boolean }[],
): RunRecord[] {
  const onSource = new Set(
    children.flatMap((child) => (sameSource(child.source, parent.source) ? child.spawnGroupId : [])),
  );
  const merging = new Set(groups.flatMap(({ id, merges }) => (merges && onSource.has(id) ? id : [])));
  return children.filter(({ spawnGroupId = '', endedAt }) => !endedAt && merging.has(spawnGroupId));
}

/** The candidate whose result a step with candidates has taken. */
export function winnerOf(step: RunRecord, candidates: readonly RunRecord[]): RunRecord | undefined {
  return candidates.find(
    ({ status, snapshotId, origin }) =>
      status === 'succeeded' && origin.kind !== 'judge' && snapshotId === step.snapshotId,
  );
}
