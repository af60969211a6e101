import { Refusal } from '../../core/errors';
import { MAX } from '../../core/limits';
import { gatherOutputs, outcomeOf } from '../../core/pipelines/outcome';
import { contributors, resultSteps } from '../../core/runs/contributors';
import type { RunRecord } from '../../core/runs/run';
import { counted } from '../../core/text';
import type { Queryable } from '../../store/database';
import { findProgram, outputBytesOf } from '../../store/pipelines/programs';
import type { Ending } from '../../store/runs/changes';
import { findQuestion } from '../../store/runs/questions';
import { findOutputs, setOutput } from '../../store/runs/runs';
import type { ActivityContext } from '../context';
import { checkResult } from '../runs/final-check';
import { type Finish, recordEnding } from '../runs/finish';
import { warningsOf } from '../runs/warnings';
import { byId, mergeWork } from '../runs/work';
import { judgeRound } from './rounds';

/** Ends a step with others inside it. Its result is their merged work, and its output is made of theirs. */
export async function finishConstruct(
  context: ActivityContext,
  run: RunRecord,
  children: RunRecord[],
): Promise<Finish> {
  const { database } = context;
  const judged = await judge(database, run, children);
  const unmerged = await withOutput(database, run, judged.steps, judged.ending);
  // A conflict fails nothing yet, as the next agent is asked to resolve it. The root fails if one is left.
  const merge = async (): Promise<Ending> => {
    const sides = contributors(resultSteps(run, children), run.source, byId(children));
    try {
      return { ...unmerged, snapshotId: (await mergeWork(context, run, [...sides, run]))?.id };
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      return failed(unmerged, error.message);
    }
  };
  const ending = run.definition.finalGate ? await checkResult(context, run, unmerged, merge) : await merge();
  if (ending === 'checking') return ending;
  return recordEnding(context, run, { ...ending, warnings: await warningsOf(context, run, ending, children) });
}

function failed(ending: Ending, reason: string): Ending {
  return ending.status === 'succeeded' ? { ...ending, status: 'failed', reason } : ending;
}

/** `steps` are those whose outputs make the construct's. */
async function judge(
  db: Queryable,
  run: RunRecord,
  children: RunRecord[],
): Promise<{ ending: Ending; steps: RunRecord[] }> {
  const { construct, fault } = run.step ?? {};
  const last = children.at(-1);
  if (run.killReason !== undefined) {
    const ending = construct === 'loop' || !last ? { status: 'cancelled' as const, reason: run.killReason } : undefined;
    return { ending: ending ?? outcomeOf(run, children), steps: [] };
  }
  if (construct === 'approval') {
    const { answeredBy, answer } = (await findQuestion(db, run.id, undefined)) ?? {};
    return {
      ending: { status: 'succeeded', summary: `approved by ${answeredBy}${answer ? `: ${answer}` : ''}` },
      steps: [],
    };
  }
  if (construct !== 'loop' || !last) return { ending: outcomeOf(run, children), steps: children };

  const { verdict, steps } = await judgeRound(db, run, last);
  const summary = [counted(children.length, 'round'), ...(last.summary?.split('\n').slice(1) ?? [])].join('\n');
  if (verdict.next === 'done') return { ending: { status: 'succeeded', summary }, steps };
  const reason = verdict.next === 'fail' ? verdict.reason : `round ${children.length + 1} could not start: ${fault}`;
  return { ending: { status: 'failed', summary, reason }, steps };
}

export async function withOutput(db: Queryable, run: RunRecord, steps: RunRecord[], ending: Ending): Promise<Ending> {
  const ids = steps.map(({ id }) => id);
  const bytes = await outputBytesOf(db, ids);
  if (bytes > MAX.gatheredOutputBytes)
    return failed(
      ending,
      `the outputs inside it are over ${MAX.gatheredOutputBytes} bytes in all; hand the bulk over in files`,
    );
  if (bytes === 0 && run.step?.construct !== 'forEach') return ending;
  const [program, outputs] = await Promise.all([findProgram(db, run.id), findOutputs(db, ids)]);
  const output = gatherOutputs(program?.template.logic?.construct, steps, outputs);
  if (output !== undefined) await setOutput(db, run.id, JSON.stringify(output));
  return ending;
}
