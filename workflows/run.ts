import { continueAsNew, patched, proxyActivities, setHandler, workflowInfo } from '@temporalio/workflow';
import type { Activities } from '../activities';
import type { LaunchResult } from '../activities/runs/launch';
import type { RunResult } from '../activities/runs/result';
import type { RunFacts } from '../activities/runs/run';
import type { Signals } from '../core/protocol/messages';
import { isFinal } from '../core/runs/run';
import { type AttemptEnd, nextStep } from '../core/runs/run-state';
import { admittedSignal, attemptEndedSignal, attemptStartedSignal, costChangedSignal, wakeSignal } from './messages';
import { report, waitFor, withSummaries } from './status';
import { asResult, activities as local, RETRY, showStatus, untilDone } from './support';

const activities = withSummaries(local, {
  loadRun: 'Read the run and its attempts',
  admit: (_runId, attempt) => `Ask whether attempt ${attempt} may start`,
  launch: ({ attempt, salvage }) => (salvage ? 'Launch a runner to save the work' : `Launch attempt ${attempt}`),
  showToExecutor: 'Tell the executor the status',
  stopAttempt: (_runId, attempt) => `Tell attempt ${attempt} to stop`,
  abortAttempt: (_runId, attempt) => `End attempt ${attempt} by force`,
  finishRun: 'Record the result',
});

/** The runner holds the deadline itself. This is for one that never starts, or hangs. */
const DEADLINE_SLACK_MS = 5000;
const SALVAGE_MS = 10 * 60_000;
const NO_ROOM_MS = 2000;

/** One run: admit, launch, await the runner's word, then try again or finish. */
export async function run(runId: string): Promise<RunResult | undefined> {
  report({ status: 'starting', page: `runs/${runId}` });
  return untilDone(async (killed) => {
    const inbox: Inbox = { woken: false, ends: new Map() };
    const wake = (): void => {
      inbox.woken = true;
    };
    setHandler(admittedSignal, wake);
    setHandler(wakeSignal, wake);
    setHandler(costChangedSignal, (cost) => report({ facts: { Cost: cost } }));
    setHandler(attemptStartedSignal, (started) => {
      // Signals can come late. An earlier attempt's must not take back news that has just ended a wait.
      if (started.attempt < (inbox.started?.attempt ?? 0) && patched('newest-start-stands')) return;
      inbox.started = started;
    });
    setHandler(attemptEndedSignal, (end) => void inbox.ends.set(end.attempt, end));

    // All that it knows is in Postgres too, so it can take over from a terminated execution.
    const facts = await loadRun(runId);
    return isFinal(facts.status)
      ? asResult(facts.result ?? facts.status)
      : new RunLifecycle(runId, facts, inbox, () => facts.killed || killed()).live();
  });
}

async function loadRun(runId: string): Promise<RunFacts> {
  const facts = await activities.loadRun(runId);
  report({ status: facts.status, facts: { Cost: facts.cost, 'Last attempt ended as': facts.ends.at(-1)?.kind } });
  return facts;
}

interface Inbox {
  woken: boolean;
  started?: Signals['attemptStarted'];
  ends: Map<number, AttemptEnd>;
}

class RunLifecycle {
  private overdue?: 'deadline' | 'expired';

  constructor(
    private readonly runId: string,
    private facts: RunFacts,
    private readonly inbox: Inbox,
    private readonly killed: () => boolean,
  ) {}

  async live(): Promise<RunResult> {
    const { runId } = this;
    let delayedAfter = 0;
    let killIsNews = true;
    await this.attendLive();
    for (;;) {
      if (killIsNews && this.killed()) {
        // A workflow task that was lost can have launched an attempt, of which only Postgres knows.
        killIsNews = false;
        this.facts = { ...(await loadRun(runId)), killed: true };
        await this.attendLive();
      }
      const { policy, ends } = this.facts;
      const next = nextStep(policy, ends, this.killed() ? 'kill' : this.overdue);
      if (next.action === 'finish') {
        if (ends.at(-1)?.unsaved) await this.salvage();
        this.inbox.woken = false;
        const finish = await activities.finishRun(runId, next.status, next.cause);
        if (finish !== 'checking') return asResult(finish);
        report({ status: 'checking' });
        await waitFor('the final check of its work, or a repair', () => this.inbox.woken || this.killed());
        continue;
      }
      if (workflowInfo().continueAsNewSuggested) await continueAsNew<typeof run>(runId);
      if (next.delayMs && delayedAfter < ends.length) {
        report({ status: 'retrying' });
        await waitFor(`a delay of ${next.delayMs / 1000} s before the next attempt`, this.killed, next.delayMs);
      }
      delayedAfter = ends.length;
      if (await this.admitted(ends.length + 1)) await this.attend(ends.length + 1);
    }
  }

  /** Waits, with no process, for a slot and for whatever else holds the run. Returns whether to launch. */
  private async admitted(attempt: number): Promise<boolean> {
    if (this.killed()) return false;
    this.inbox.woken = false;
    const admission = await activities.admit(this.runId, attempt);
    if (admission.state === 'killed') this.facts.killed = true;
    if (admission.state === 'expired') this.overdue = 'expired';
    if (admission.state === 'queued' || admission.state === 'suspended') {
      showStatus(admission.state);
      const news = (): boolean => this.inbox.woken || this.killed();
      await waitFor(admission.waitingFor ?? 'admission', news, admission.recheckMs);
    }
    return admission.state === 'admitted';
  }

  private async attendLive(): Promise<void> {
    const { live } = this.facts;
    if (live && !live.salvage) await this.attend(live.attempt);
  }

  /** Sees one attempt through to its end. */
  private async attend(attempt: number): Promise<void> {
    const { runId, inbox } = this;
    const ended = (): boolean => inbox.ends.has(attempt);
    const over = (): boolean => ended() || this.killed();

    // An execution that takes over from another can find the attempt at work already.
    let isAtWork = this.facts.live?.attempt === attempt && ['running', 'ready'].includes(this.facts.status);
    report({ status: isAtWork ? this.facts.status : 'pending', facts: { Attempt: attempt } });
    while (!over()) {
      const launch = await this.launch(attempt, false);
      if (launch.state !== 'no-room') break;
      if (workflowInfo().continueAsNewSuggested) await continueAsNew<typeof run>(runId);
      report({ status: 'queued' });
      await waitFor(`room to launch (${launch.reason ?? 'there is none'})`, over, NO_ROOM_MS);
    }
    const { deadlineMs } = this.facts;
    const lateAt = deadlineMs === undefined ? undefined : Date.now() + deadlineMs + DEADLINE_SLACK_MS;
    let excusedMs = 0;
    const news = (): boolean => over() || inbox.started?.attempt === attempt;
    while (!over() && !this.overdue) {
      const what = isAtWork ? `attempt ${attempt} to end` : `the runner of attempt ${attempt} to start`;
      if (lateAt === undefined) await waitFor(what, news);
      else await waitFor(`${what}, or its deadline`, news, lateAt + excusedMs - Date.now());
      // After an outage the timer and the attempt's end arrive together.
      if (!news()) {
        // An attempt that has ended in Postgres has its signal on the way.
        const awayMs = (await this.awayMs()) ?? Date.now() - (lateAt ?? 0) + DEADLINE_SLACK_MS;
        if (awayMs > excusedMs) excusedMs = awayMs;
        else if (!ended()) this.overdue = 'deadline';
      }
      const { started } = inbox;
      inbox.started = undefined;
      if (started?.attempt === attempt && !ended()) {
        isAtWork = true;
        showStatus(started.status);
        await activities.showToExecutor(runId);
      }
    }
    if (
      !ended() &&
      (await activities.stopAttempt(runId, attempt)) &&
      !(await waitFor(`attempt ${attempt} to stop`, ended, this.facts.stopGraceMs))
    ) {
      await activities.abortAttempt(runId, attempt);
    }
    const end = inbox.ends.get(attempt);
    // The usual end needs no second look at Postgres.
    if (end?.kind === 'succeeded') this.facts.ends = [...this.facts.ends, end];
    else this.facts = await loadRun(runId);
  }

  /** How much of the live attempt's time was not time at work. */
  private async awayMs(): Promise<number | undefined> {
    if (!patched('deadline-leaves-out-sleep')) return 0;
    const { live } = await activities.loadRun(this.runId);
    return live && (live.awayMs ?? 0);
  }

  /** A runner that only uploads what a dead one left: its work and its ledger. If it dies too, another follows. */
  private async salvage(): Promise<void> {
    while (!this.facts.salvaged) {
      const attempt = this.facts.ends.length + (this.facts.lostSalvages ?? 0) + 1;
      const launched = (await this.launch(attempt, true)).state === 'launched';
      if (!launched || !(await waitFor('its work to be saved', () => this.inbox.ends.has(attempt), SALVAGE_MS)))
        await activities.abortAttempt(this.runId, attempt);
      if (this.inbox.ends.get(attempt)?.kind !== 'lost' || !patched('salvage-again')) return;
      this.facts = { ...(await loadRun(this.runId)), killed: this.facts.killed };
    }
  }

  /** Goes to the host that holds the run's files, or to any other if that one is gone. */
  private async launch(attempt: number, salvage: boolean): Promise<LaunchResult> {
    const request = { runId: this.runId, attempt, salvage };
    let result = await activities.launch({ ...request, anywhere: false });
    if (result.state === 'elsewhere') {
      const onHost = proxyActivities<Activities>({
        summary: `Launch attempt ${attempt} on the host that has its files`,
        taskQueue: result.taskQueue,
        scheduleToStartTimeout: '30s',
        // Short, since nothing else notices a worker that has died with the task. A slow launch goes on beside its repeat.
        startToCloseTimeout: '15s',
        retry: RETRY,
      });
      const anywhere = { ...request, anywhere: true };
      result = await onHost.launch(anywhere).catch(() => activities.launch(anywhere));
    }
    if (result.state === 'launched') report({ facts: result.where });
    return result;
  }
}
