import { type RunRecord, sameSource } from '../../core/runs/run';
import { type Gate, gateKey, gateOf, requiredGates } from '../../core/verdicts/gates';
import { findNeedingCleanCheck } from '../../store/runs/attempts';
import { findFamily } from '../../store/runs/gates';
import type { ServiceContext } from '../context';
import { treesOf } from './trees';

export interface Verdict {
  gate: Gate;
  /** The run that passed the gate, if one has. */
  passedIn?: string;
  /** Or else a run that was to pass it on that snapshot, and failed. */
  failedIn?: string;
}

/**
 * The gates that the result of `run` must pass, each with the run that has passed it on the very files of this
 * snapshot. `hasPassed` says that the run's own check counts.
 */
export async function verdictsOn(
  context: ServiceContext,
  run: RunRecord,
  snapshotId: string | undefined,
  hasPassed: boolean,
): Promise<Verdict[]> {
  const { limits } = context.config;
  const family = await findFamily(context.database, run);
  const gates = requiredGates(run, family, limits);
  const open = new Set(gates.map(gateKey));
  const succeeded = family.runs.filter(
    ({ status, source }) => status === 'succeeded' && sameSource(source, run.source),
  );
  const checked = [...(hasPassed ? [run] : []), ...succeeded].filter(
    ({ definition, skipped, step }) => (definition.check || definition.gates) && !skipped && !step?.isStandIn,
  );
  const workerOf = ({ id, step }: RunRecord): string => step?.reusedFrom ?? id;
  const inDoubt = new Set(open.size ? await findNeedingCleanCheck(context.database, checked.map(workerOf)) : []);
  const keysOf = (each: RunRecord): string[] => (each.definition.gates ?? [gateOf(each, limits)]).map(gateKey);
  const verdicts = checked
    .filter((each) => !inDoubt.has(workerOf(each)))
    .flatMap((each) => keysOf(each).map((key) => ({ key, on: each.snapshotId, by: each.id })));
  const passed = new Map(verdicts.flatMap(({ key, on, by }) => (on === snapshotId ? [[key, by]] : [])));

  // Another commit can hold the same files.
  const others = verdicts.filter(({ key }) => open.has(key) && !passed.has(key));
  if (others.length) {
    const [result, ...trees] = await treesOf(context, run, [snapshotId, ...others.map(({ on }) => on)]);
    for (const [index, { key, by }] of others.entries()) if (trees[index] === result) passed.set(key, by);
  }
  const failed = [run, ...family.runs].filter((each) => each.status === 'failed' && each.snapshotId === snapshotId);
  return gates.map((gate) => {
    const key = gateKey(gate);
    if (passed.has(key)) return { gate, passedIn: passed.get(key) };
    return { gate, failedIn: failed.findLast((each) => keysOf(each).includes(key))?.id };
  });
}
