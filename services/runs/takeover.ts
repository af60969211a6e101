// A person takes a run over: its next attempt opens a terminal in place of the agent.
import { describeReached, isReached } from '../../core/budgets/budget';
import { Refusal } from '../../core/errors';
import type { Outcome } from '../../core/protocol/runner';
import { labelOf, type RunRecord } from '../../core/runs/run';
import { nextStep, policyOf } from '../../core/runs/run-state';
import type { Takeover } from '../../core/runs/takeover';
import { listed } from '../../core/text';
import { findCaps } from '../../store/budgets/usage';
import { lock, type Transaction } from '../../store/database';
import { endOf, findAttempts, findLiveAttempts, orderStop } from '../../store/runs/attempts';
import { requestKill } from '../../store/runs/changes';
import { findTakeoverOf, setTakeover } from '../../store/runs/handovers';
import { appendSystemLine } from '../../store/runs/logs';
import { findChildren, lockRun } from '../../store/runs/runs';
import { insertTurn } from '../../store/runs/turns';
import { controlledRun } from '../access/guards';
import type { Call } from '../context';
import { planGoingOn } from './launch/follow-up';
import { storeRuns } from './store';
import { fullTitles } from './titles';

const BY_HAND = 'By hand: ';
const NOT_HANDED_IN = 'the takeover ended before its work was handed in';

/** Pauses a live run for the caller, or continues one that has ended as a new run. Returns the run that has the terminal. */
export async function takeOver(call: Call, runId: string, budgetUsd?: number): Promise<string> {
  const run = await latestOf(call, runId);
  await refuseWithoutTerminal(call, run);
  const takeover = { by: call.caller.user, since: Date.now() };
  if (run.endedAt) return continueByHand(call, run, takeover, budgetUsd);
  if (budgetUsd !== undefined)
    throw new Refusal(409, `run ${run.id} is live and keeps its budget; change that with run.budget`);
  await call.database.transaction((transaction) => pause(transaction, call, run.id, takeover));
  return run.id;
}

/** Gives a run back to its agent, which carries on with the task. Returns the run, and whether a person had it. */
export async function release(call: Call, runId: string): Promise<{ id: string; wasTaken: boolean }> {
  const found = await latestOf(call, runId);
  const { id } = found;
  return call.database.transaction(async (transaction) => {
    // Before the run is locked, as a kill locks the tree first.
    if (found.takeover && found.origin.kind === 'takeover') await requestKill(transaction, found, NOT_HANDED_IN, false);
    const run = await lockRun(transaction, id);
    if (!run.takeover || run.endedAt) return { id, wasTaken: false };
    await setTakeover(transaction, id, undefined);
    await appendSystemLine(transaction, id, `released by ${call.caller.user}`);
    const [live] = await findLiveAttempts(transaction, [id]);
    if (live?.takenOver) await orderStop(transaction, id, live.attempt);
    return { id, wasTaken: true };
  });
}

/** What the end of an attempt means for a takeover. Returns the outcome to end it with. The run must be locked. */
export async function settleTakeover(transaction: Transaction, run: RunRecord, outcome: Outcome): Promise<Outcome> {
  if (!run.takeover) return outcome;
  if (outcome.kind === 'handed-back') {
    await setTakeover(transaction, run.id, undefined);
    // A run that was opened by hand has no task for an agent to carry on with.
    return outcome.finished || run.origin.kind !== 'takeover' ? outcome : { kind: 'fatal', reason: outcome.reason };
  }
  const [live] = await findLiveAttempts(transaction, [run.id]);
  // An agent that ends just as it is paused must not take the run, and its pipeline, on without the person.
  const isOvertaken = outcome.kind === 'succeeded' || (!live?.takenOver && ['failed', 'fatal'].includes(outcome.kind));
  if (!live?.takenOver)
    await insertTurn(transaction, run.id, `attempt ${live?.attempt}`, { reason: `taken over by ${run.takeover.by}` });
  return isOvertaken ? { kind: 'stopped', summary: outcome.summary, reason: outcome.reason } : outcome;
}

/** A run that has ended stands for the run in which the caller has gone on with it, so that earlier edits are there. */
async function latestOf(call: Call, runId: string): Promise<RunRecord> {
  const run = await controlledRun(call, runId, 'take over');
  const later = run.endedAt && (await findTakeoverOf(call.database, run.id, call.caller.user));
  return later ? latestOf(call, later.id) : run;
}

async function refuseWithoutTerminal({ database }: Call, run: RunRecord): Promise<void> {
  const { id, kind, harness, definition } = run;
  if (kind === 'session') throw new Refusal(409, `run ${id} is a session; use "metaprompt attach ${id}"`);
  if (definition.gates) throw new Refusal(409, `run ${id} only runs checks; take over the run that made the work`);
  if (definition.readOnly)
    throw new Refusal(
      409,
      `run ${id} is readOnly, so your edits would be dropped; take over the run that made the work`,
    );
  if (harness === 'agentcore') throw new Refusal(409, 'agentcore runs in AWS, and has no terminal to take over');
  if (kind !== 'pipeline' || run.endedAt) return;
  const steps = (await findChildren(database, id)).filter(({ startedAt, endedAt }) => startedAt && !endedAt);
  const names = listed(steps.map((step) => `${step.id} (${labelOf(step)})`));
  throw new Refusal(409, `a pipeline has no terminal of its own; take over one of its steps${names && `: ${names}`}`);
}

async function pause(transaction: Transaction, { config }: Call, runId: string, takeover: Takeover): Promise<void> {
  const run = await lockRun(transaction, runId);
  const attempts = await findAttempts(transaction, runId);
  const ends = attempts.flatMap((attempt) => endOf(attempt) ?? []);
  if (run.endedAt || run.killReason !== undefined || nextStep(policyOf(run, config.limits), ends).action === 'finish')
    throw new Refusal(409, `run ${runId} is ending; take it over once it has ended`);
  if (!run.startedAt && (run.status === 'blocked' || run.definition.approval))
    throw new Refusal(409, `run ${runId} waits for earlier steps or an approval; take it over once it has started`);
  const cap = (await findCaps(transaction, run, config.limits)).find(isReached);
  if (cap) throw new Refusal(409, `run ${runId} cannot start its CLI: ${describeReached(cap)}`);
  if (run.takeover) return;

  await setTakeover(transaction, runId, takeover);
  await appendSystemLine(transaction, runId, `taken over by ${takeover.by}`);
  // An attempt that no runner has claimed yet opens the terminal itself.
  const live = attempts.find(({ claimedAt, endedAt }) => claimedAt && !endedAt);
  if (live) await orderStop(transaction, runId, live.attempt);
  if (run.status === 'suspended') transaction.send({ workflowId: runId, signal: 'wake', argument: null });
}

async function continueByHand(call: Call, old: RunRecord, takeover: Takeover, budgetUsd?: number): Promise<string> {
  const subject = (await fullTitles(call, [old.id])).get(old.id) ?? old.id;
  const title = subject.startsWith(BY_HAND) ? subject : BY_HAND + subject;
  // The agent hears this prompt only if it is called back, as by a failed check. To a shell, both lines are comments.
  const prompt = `# ${title}\n\n# ${takeover.by} has gone on with this work by hand.`;
  const plan = await planGoingOn(call, old, prompt, budgetUsd);
  const [run] = plan.runs;
  run.origin = { kind: 'takeover' };
  return call.database.transaction(async (transaction) => {
    await lock(transaction, `repeat ${old.id}`);
    const rival = await findTakeoverOf(transaction, old.id, takeover.by);
    if (rival) return rival.id;
    await storeRuns(transaction, plan, call.config.limits);
    await setTakeover(transaction, run.id, takeover);
    return run.id;
  });
}
