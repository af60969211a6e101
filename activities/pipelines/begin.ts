import { Refusal } from '../../core/errors';
import { newId } from '../../core/host/ids';
import { expand } from '../../core/pipelines/expand';
import { withInputs } from '../../core/pipelines/gate-inputs';
import { planInside } from '../../core/pipelines/runs';
import type { StepProgram } from '../../core/pipelines/template';
import type { RunPlan } from '../../core/runs/plan';
import type { RunRecord } from '../../core/runs/run';
import { storeRuns } from '../../services/runs/store';
import type { Queryable } from '../../store/database';
import { findProgram, saveStep } from '../../store/pipelines/programs';
import { setStartSnapshot } from '../../store/repos/snapshots';
import { lockTree, setStatus, updateRun } from '../../store/runs/changes';
import { appendSystemLine } from '../../store/runs/logs';
import { findQuestion } from '../../store/runs/questions';
import { findChildren, lockRun } from '../../store/runs/runs';
import type { ActivityContext } from '../context';
import { approvalHold, showWorkForApproval } from '../runs/admit';
import { recordEnding } from '../runs/finish';
import { startingPoint } from '../runs/work';
import { readValues } from './values';

const hasBegun = ({ startedAt, endedAt, killReason }: RunRecord): boolean =>
  !!startedAt || !!endedAt || killReason !== undefined;

/** Makes the runs inside a construct. Returns a hold instead while it awaits a person. */
export async function beginConstruct(
  context: ActivityContext,
  run: RunRecord,
): Promise<{ recheckMs?: number } | undefined> {
  if (hasBegun(run)) return undefined;
  const held = run.definition.approval && (await awaitApproval(context, run));
  if (held) return held;
  try {
    await open(context, run);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    await recordEnding(context, run, { status: 'failed', reason: error.message });
  }
  return undefined;
}

async function awaitApproval(context: ActivityContext, run: RunRecord): Promise<{ recheckMs?: number } | undefined> {
  await showWorkForApproval(context, run);
  return context.database.transaction(async (transaction) => {
    const locked = await lockRun(transaction, run.id);
    const hold = hasBegun(locked) ? undefined : await approvalHold(transaction, locked);
    if (hold?.end) await updateRun(transaction, run.id, { killReason: hold.reason });
    if (!hold || hold.end) return undefined;
    if (await setStatus(transaction, run.id, 'suspended', hold.reason))
      await appendSystemLine(transaction, run.id, hold.reason);
    return { recheckMs: hold.until && Math.max(1, hold.until - Date.now()) };
  });
}

function childrenOf(db: Queryable, runId: string | undefined): Promise<RunRecord[]> {
  return runId ? findChildren(db, runId) : Promise.resolve([]);
}

async function open(context: ActivityContext, run: RunRecord): Promise<void> {
  const { database, config } = context;
  const { construct, toldOf = [], notes = [], continues, rerun } = run.step ?? {};
  const program = (await findProgram(database, run.id)) as StepProgram;
  const [values, { merged }, lastRound, lastTry, approval] = await Promise.all([
    readValues(database, program.scope),
    startingPoint(context, run),
    childrenOf(database, continues),
    childrenOf(database, rerun?.of),
    run.definition.approval ? findQuestion(database, run.id, undefined) : undefined,
  ]);
  const { instances, inputs } = expand(program, values);
  const said = [...notes, ...(approval?.answer ? [approval.answer] : [])];
  const { runs, ...place } = planInside(run, instances, {
    ...{ spawnGroupId: newId('spawn'), snapshotId: merged?.id, lastRound, lastTry },
    first: {
      // A round is told of the last one's steps, and not of that round as a whole.
      toldOf: construct === 'round' ? toldOf : [...toldOf, ...run.after],
      notes: said.length ? said : undefined,
    },
  });
  await database.transaction(async (transaction) => {
    await lockTree(transaction, run.rootRunId);
    const locked = await lockRun(transaction, run.id);
    if (hasBegun(locked)) return;
    if (runs.length) await storeRuns(transaction, { ...place, runs: runs as RunPlan['runs'] }, config.limits);
    if (inputs) await saveStep(transaction, { ...locked, definition: withInputs(locked.definition, inputs) });
    if (merged) await setStartSnapshot(transaction, run.id, merged.id);
    await updateRun(transaction, run.id, { startedAt: Date.now() });
    await setStatus(transaction, run.id, 'running');
  });
}
