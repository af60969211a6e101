import { canReadRun } from '../../core/access/callers';
import { Refusal } from '../../core/errors';
import { asLaunched, withAgent } from '../../core/runs/fallback';
import type { RunPlan } from '../../core/runs/plan';
import { planFollowUpOf } from '../../core/runs/repeat';
import type { RunRecord } from '../../core/runs/run';
import type { TurnEnd } from '../../core/runs/turns';
import { refusalAt } from '../../core/schema';
import { findRuns } from '../../store/runs/runs';
import { findTurns } from '../../store/runs/turns';
import { controlledRun } from '../access/guards';
import type { Call } from '../context';
import { withRulesOverItsWork } from './launch/follow-up';
import { placeOfRepeat, type Repeated, recheck, startRepeat } from './launch/repeat';

function whyNoFork(run: RunRecord): string | undefined {
  if (run.kind === 'pipeline') return 'a pipeline has no agent of its own; fork one of its steps';
  if (run.kind === 'session') return 'a session has no turns to fork; start another';
  if (run.definition.gates) return `run ${run.id} only runs checks; fork the run that made the work`;
  return undefined;
}

/** The turns that a run can be forked at. Sharing a run does not share the runs that it continues. */
export async function forkableTurns(call: Call, run: RunRecord): Promise<(TurnEnd & { turn: number })[]> {
  if (whyNoFork(run)) return [];
  const turns = await findTurns(call.database, run);
  const holders = await findRuns(call.database, [...new Set(turns.map(({ runId }) => runId))]);
  const readable = new Set([run.id, ...holders.flatMap((each) => (canReadRun(call.caller, each) ? each.id : []))]);
  return turns.map((end, turn) => ({ ...end, turn })).filter(({ runId }) => readable.has(runId));
}

/** Starts a new run from the files and the conversation that a turn ended with. */
export function fork(call: Call, runId: string, at: number, prompt: string, budgetUsd?: number): Promise<Repeated> {
  return startRepeat(call, () => planFork(call, runId, at, prompt, budgetUsd));
}

async function planFork(call: Call, runId: string, at: number, prompt: string, budgetUsd?: number): Promise<RunPlan> {
  const named = await controlledRun(call, runId, 'fork');
  const obstacle = whyNoFork(named);
  if (obstacle) throw new Refusal(409, obstacle);
  const turns = await findTurns(call.database, named);
  if (turns.length === 0) throw new Refusal(409, `run ${runId} has not started, so it has no turn to fork`);
  const turn = turns[at];
  if (!turn)
    throw refusalAt(['at'], `the last turn of run ${runId} that has ended is ${turns.length - 1}; 0 is its start`);

  const holder = await controlledRun(call, turn.runId, 'fork');
  const then = await withRulesOverItsWork(call, {
    ...(at === 0 ? asLaunched(holder) : withAgentOf(holder, turn)),
    snapshotId: turn.snapshotId,
    // A fork is one more try. Both must not land, or push to one pull request.
    delivery: { ...holder.delivery, land: undefined, pr: undefined },
  });
  const plan = planFollowUpOf(then, await placeOfRepeat(call, then), prompt, budgetUsd);
  Object.assign(plan.runs[0], {
    origin: { kind: 'fork', turn: at },
    keepsConversation: !!turn.conversation,
    conversation: turn.conversation,
  } satisfies Partial<RunPlan['runs'][0]>);
  return recheck(call, plan, then.inherited.gates);
}

/** Only the CLI that had a conversation can resume it, and the run may have left that CLI since. */
function withAgentOf(run: RunRecord, { endedAt }: TurnEnd): RunRecord {
  const left = run.switches?.find(({ at }) => at > endedAt);
  return left ? withAgent(run, left.from) : run;
}
