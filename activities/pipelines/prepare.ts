import { Refusal } from '../../core/errors';
import { newId } from '../../core/host/ids';
import { MAX } from '../../core/limits';
import { fillStep } from '../../core/pipelines/expand';
import { describeValues, quoted } from '../../core/pipelines/expression';
import { describeOutput } from '../../core/pipelines/output-text';
import type { Signals } from '../../core/protocol/messages';
import { isFinal, labelOf, type RunRecord } from '../../core/runs/run';
import { storable, truncate } from '../../core/text';
import type { Queryable, Transaction } from '../../store/database';
import { findProgram, findToldOf, saveStep } from '../../store/pipelines/programs';
import { type Ending, endRun, stepEndOf } from '../../store/runs/changes';
import { copyConversation } from '../../store/runs/checkpoints';
import { appendSystemLine } from '../../store/runs/logs';
import { addMessage } from '../../store/runs/messages';
import { findRun, findRuns, getPrompt, getRun, lockRun } from '../../store/runs/runs';
import { wakeSleepers } from '../../store/runs/sleepers';
import type { ActivityContext } from '../context';
import { findReusable, type Reusable, takeResult } from './reuse';
import { readValues } from './values';

/** What is to become of a step. With no `ending` it runs. */
interface Preparation {
  prompt?: string;
  env?: Record<string, string>;
  ending?: Ending;
  reusable?: Reusable;
}

/** Readies steps whose turn has come. Returns the ends of those that will not run: skipped, reused, or at fault. */
export async function prepareSteps(
  context: ActivityContext,
  groupId: string,
  runIds: string[],
): Promise<Signals['stepEnded'][]> {
  const { database } = context;
  const ends: Signals['stepEnded'][] = [];
  for (const found of await findRuns(database, runIds)) {
    const isDue = (run: RunRecord): boolean => !!run.step?.unprepared && !run.endedAt && run.killReason === undefined;
    const preparation = isDue(found) && (await decide(context, found).catch(asFailure));
    const run = preparation
      ? await database.transaction(async (transaction) => {
          const locked = await lockRun(transaction, found.id);
          return isDue(locked) ? record(transaction, locked, preparation, groupId) : locked;
        })
      : found;
    if (isFinal(run.status)) ends.push({ runId: run.id, end: stepEndOf({ ...run, status: run.status }) });
  }
  return ends;
}

function asFailure(error: unknown): Preparation {
  if (!(error instanceof Refusal)) throw error;
  return { ending: { status: 'failed', reason: truncate(error.message, MAX.reasonBytes) } };
}

async function decide(context: ActivityContext, run: RunRecord): Promise<Preparation> {
  const { database } = context;
  const program = await findProgram(database, run.id);
  let filled: Preparation = {};
  if (program) {
    const values = await readValues(database, program.scope);
    const texts = fillStep(program.template, values);
    if (!texts) {
      const condition = program.template.logic?.if as string;
      const read = describeValues(condition, values);
      const reason = `skipped, as ${quoted(condition)} is false${read && ` (${read})`}`;
      return { ending: { status: 'succeeded', skipped: true, summary: 'skipped', reason } };
    }
    filled = run.step?.construct === 'approval' ? { prompt: await whatToApprove(database, run) } : texts;
  }
  if (!run.step?.rerun) return filled;
  const prompt = filled.prompt ?? (await getPrompt(database, run.id));
  const reusable = await findReusable(context, withEnv(run, filled), prompt);
  return { ...filled, reusable, ending: reusable?.ending };
}

/** A step that only awaits a person has as its prompt what the steps before it have said. */
async function whatToApprove(db: Queryable, run: RunRecord): Promise<string> {
  const { before, outputs } = await findToldOf(db, run);
  const said = before.map(
    (step) =>
      `${labelOf(step)}: ${[step.summary ?? step.status, describeOutput(outputs.get(step.id))].join('\n').trim()}`,
  );
  return storable(truncate(said.join('\n\n'), MAX.promptBytes));
}

function withEnv(run: RunRecord, { env = run.definition.env }: Preparation): RunRecord {
  return { ...run, definition: { ...run.definition, env } };
}

async function record(
  transaction: Transaction,
  locked: RunRecord,
  preparation: Preparation,
  groupId: string,
): Promise<RunRecord> {
  const { prompt, ending, reusable } = preparation;
  const prepared = { ...withEnv(locked, preparation), step: { ...locked.step, unprepared: undefined } };
  const run = reusable ? await takeResult(transaction, prepared, reusable) : prepared;
  await saveStep(transaction, run, prompt);
  if (!ending) {
    if (run.kind === 'job') await tell(transaction, run);
    return run;
  }
  if (!reusable) await appendSystemLine(transaction, run.id, ending.reason ?? ending.status);
  await endRun(transaction, run.id, ending, groupId);
  await wakeSleepers(transaction, run.id);
  return getRun(transaction, run.id);
}

/** Gives a step its conversation from the last round, and what people have said. */
async function tell(transaction: Transaction, { id, harness, step }: RunRecord): Promise<void> {
  const earlier = step?.continues && (await findRun(transaction, step.continues));
  // After a fallback, the conversation is another CLI's.
  if (earlier && earlier.harness === harness) await copyConversation(transaction, earlier.id, id, newId('conv'));
  for (const [index, note] of (step?.notes ?? []).entries())
    await addMessage(transaction, id, `note ${index}`, 'instruction', note);
}
