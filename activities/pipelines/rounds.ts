import { Refusal } from '../../core/errors';
import { roundOf } from '../../core/pipelines/expand';
import { stepsAtFault } from '../../core/pipelines/outcome';
import { afterRound, type LoopVerdict } from '../../core/pipelines/rounds';
import { planInside } from '../../core/pipelines/runs';
import type { Loop, StepProgram } from '../../core/pipelines/template';
import type { GraphNode } from '../../core/runs/graph-state';
import { contestedStep } from '../../core/runs/origin';
import type { RunPlan } from '../../core/runs/plan';
import { labelOf, type RunRecord } from '../../core/runs/run';
import { storeRuns } from '../../services/runs/store';
import type { Queryable } from '../../store/database';
import { findChildNamed, findLastChild, findProgram, saveStep } from '../../store/pipelines/programs';
import { lockTree } from '../../store/runs/changes';
import { findQuestion } from '../../store/runs/questions';
import { findChildren, getRun, lockRun } from '../../store/runs/runs';
import type { ActivityContext } from '../context';
import { nodeOf } from '../runs/spawn';
import { readValues } from './values';

export interface JudgedRound {
  verdict: LoopVerdict;
  program: StepProgram;
  steps: RunRecord[];
  /** The comments with which people sent its work back. */
  notes: string[];
}

/** It reads only runs that have ended, so it gives the same verdict whenever it is asked. */
export async function judgeRound(db: Queryable, loop: RunRecord, round: RunRecord): Promise<JudgedRound> {
  const [found, steps] = await Promise.all([findProgram(db, loop.id), findChildren(db, round.id)]);
  const program = found as StepProgram;
  const number = round.step?.round as number;
  const own = Object.fromEntries(steps.map((step) => [labelOf(step), step.id]));
  const values = await readValues(db, { ...program.scope, round: number, steps: { ...program.scope.steps, ...own } });
  const atFault = round.status === 'failed' ? stepsAtFault(steps) : [];
  const comments = await Promise.all(atFault.map((step) => commentsOn(db, step)));
  const verdict = afterRound(program.template.logic?.construct as Loop, {
    round: number,
    reason: round.status === 'succeeded' ? undefined : (round.reason ?? round.status),
    faults: atFault.map((step, index) => ({
      name: labelOf(step),
      failed: step.status === 'failed',
      sentBack: !!comments[index],
    })),
    values,
  });
  return { verdict, program, steps, notes: comments.flatMap((each) => each ?? []) };
}

/** Set if nothing is wrong with a step but that people rejected it, or steps inside it, and said why. */
async function commentsOn(db: Queryable, step: RunRecord): Promise<string[] | undefined> {
  if (step.definition.approval && !step.startedAt) {
    const { approved, answer, answeredBy } = (await findQuestion(db, step.id, undefined)) ?? {};
    return approved === false && answer?.trim() ? [`${answeredBy} sent the work back: ${answer}`] : undefined;
  }
  // An inner loop has had its own rounds.
  if (!step.step?.construct || step.step.construct === 'loop' || step.status !== 'failed') return undefined;
  const inside = await Promise.all(stepsAtFault(await findChildren(db, step.id)).map((each) => commentsOn(db, each)));
  return inside.length && inside.every(Boolean) ? (inside as string[][]).flat() : undefined;
}

/** Stores the round after this one and returns it, unless the loop is over. */
export async function nextRound(
  { database, config }: ActivityContext,
  roundId: string,
): Promise<GraphNode | undefined> {
  const round = await getRun(database, roundId);
  const loop = await getRun(database, round.parentRunId as string);
  const { verdict, program, steps, notes } = await judgeRound(database, loop, round);
  if (verdict.next !== 'round') return undefined;

  const instance = roundOf(program, (round.step?.round as number) + 1);
  const { toldOf = [], rerun } = loop.step ?? {};
  const lastSteps = steps.flatMap(({ id, origin }) => (contestedStep(origin) ? [] : id));
  const { runs, ...place } = planInside(loop, [instance], {
    spawnGroupId: round.spawnGroupId as string,
    after: [round.id],
    first: { toldOf: [...toldOf, ...loop.after, ...lastSteps], notes: notes.length ? notes : undefined },
    lastRound: [round],
    lastTry: rerun?.of ? await findChildNamed(database, rerun.of, instance.template.id) : [],
  });
  const plan = { ...place, runs: runs as RunPlan['runs'], openGroupId: round.spawnGroupId };
  const next = await database.transaction(async (transaction) => {
    await lockTree(transaction, loop.rootRunId);
    const locked = await lockRun(transaction, loop.id);
    if ((await findLastChild(transaction, loop.id))?.id === roundId && !locked.step?.fault) {
      await storeRuns(transaction, plan, config.limits).catch((error) => {
        if (!(error instanceof Refusal)) throw error;
        return saveStep(transaction, { ...locked, step: { ...locked.step, fault: error.message } });
      });
    }
    return findLastChild(transaction, loop.id);
  });
  return next && next.id !== roundId ? nodeOf(next) : undefined;
}
