import { harnessesOf } from '../../core/harnesses/harnesses';
import { contestedStep } from '../../core/runs/origin';
import type { RunRequest } from '../../core/runs/plan';
import { repairBy } from '../../core/runs/repeat';
import type { RunRecord } from '../../core/runs/run';
import type { Confinement } from '../../core/verdicts/gates';
import { renewBundle } from '../../store/bundles';
import type { Queryable } from '../../store/database';
import { findFamily } from '../../store/runs/gates';
import type { ActivityContext } from '../context';

/** The agent that a result goes back to: the run itself, or else the last agent below it that changed the work. */
export async function authorOf({ database, config }: ActivityContext, run: RunRecord): Promise<RunRecord | undefined> {
  const agents = new Set(harnessesOf(config).flatMap(({ name, agent }) => (agent ? name : [])));
  const isAgent = ({ kind, harness }: RunRecord): boolean => kind === 'job' && agents.has(harness);
  if (isAgent(run)) return run;

  const { runs, groups } = await findFamily(database, run);
  const below = runs.filter(({ ancestors }) => ancestors.includes(run.id));
  const detachedGroups = new Set(groups.flatMap(({ id, merges }) => (merges ? [] : id)));
  const detached = new Set(
    below.flatMap(({ id, spawnGroupId = '', definition }) =>
      detachedGroups.has(spawnGroupId) || definition.readOnly ? id : [],
    ),
  );
  const chosen = new Set(below.flatMap((step) => (step.origin.kind === 'choice' ? step.snapshotId : [])));
  const steps = below.filter(
    (step) =>
      isAgent(step) &&
      step.status === 'succeeded' &&
      !step.skipped &&
      step.source?.url === run.source?.url &&
      (!contestedStep(step.origin) || chosen.has(step.snapshotId)) &&
      ![step.id, ...step.ancestors].some((id) => detached.has(id)),
  );
  const changedIt = (step: RunRecord): boolean =>
    !!step.snapshotId &&
    step.snapshotId !== step.startSnapshotId &&
    below.find(({ snapshotId, step: facts }) => snapshotId === step.snapshotId && !facts?.construct) === step;
  return steps.findLast(changedIt) ?? steps.at(-1);
}

/** The run in which an author repairs its work. */
export async function prepareRepairBy(
  database: Queryable,
  author: RunRecord,
  confinement: Confinement,
): Promise<RunRequest> {
  const repair = repairBy(author, confinement);
  const { config } = repair.definition;
  // A change can be landed long after its run, when the plane no longer has the bundle.
  if (config && !(await renewBundle(database, config))) repair.definition.config = undefined;
  return repair;
}
