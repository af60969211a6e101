import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { messageOf } from '../../core/errors';
import { readJson, writeJson } from '../../core/host/files';
import { newId, newToken } from '../../core/host/ids';
import { repeat } from '../../core/host/repeat';
import { MAX } from '../../core/limits';
import type { Claim, Completion, LaunchSpec, Outcome, RunnerBoot } from '../../core/protocol/runner';
import { UNFINISHED } from '../../core/repos/snapshots';
import { truncate } from '../../core/text';
import { MonitorClient } from '../bounds/client';
import type { HarnessContext } from '../harnesses/harness';
import { Masker } from '../logs/masker';
import { RunLog } from '../logs/run-log';
import { Spool } from '../logs/spool';
import { learnSetupHosts } from '../network/base-copy';
import { PlaneClient } from '../plane-client';
import { SHORTAGES, type Shortage } from '../proxy/contract';
import { connectToProxy } from '../proxy/remote/client';
import { faultOfWorkspace, warningsOfWorkspace } from '../verdict/unfinished';
import { GitKilled } from '../workspace/git-shell';
import { ConversationKeeper } from './conversation';
import { leaveIfDiskIsFull } from './full-disk';
import { Inbox } from './inbox';
import { followOrders } from './orders';
import { phases, recordPhases, timed } from './phases';
import { requestHandlers } from './requests';
import { openRunEnvironment, type RunEnvironment } from './run-environment';
import { halt, pause, startWatchdog } from './watchdog';
import { Work } from './work';

const ANNOUNCE_MS = 500;
const UNCLAIMED_MS = 10 * 60_000;

/** Claims an attempt, runs it and reports its outcome. Returns the runner's exit code. */
export async function runAttempt(boot: RunnerBoot): Promise<number> {
  const remoteProxy = boot.proxyFolder ? await connectToProxy(boot.proxyFolder) : undefined;
  const claim: Claim = {
    runId: boot.runId,
    attempt: boot.attempt,
    runnerToken: newToken(),
    harnessToken: newToken(),
    remoteProxy: !!remoteProxy,
  };
  let runEnv: RunEnvironment | undefined;
  process.on('exit', () => runEnv?.processes.killAll());
  const plane = new PlaneClient(boot, claim.runnerToken, () => {
    console.error("the attempt has ended, or is another runner's");
    process.exit(boot.inPod ? 0 : 3);
  });

  const giveUp = setTimeout(() => halt(boot, 'the plane could not be reached'), UNCLAIMED_MS);
  const claiming = plane.claim(claim, { token: boot.launchToken, quietMs: UNCLAIMED_MS });
  // In a pod, a second runner may share the volume, so nothing is touched until the claim has been granted.
  if (boot.inPod) await claiming;
  runEnv = await openRunEnvironment(boot, plane, claim.harnessToken, remoteProxy);
  const spec = await claiming;
  clearTimeout(giveUp);
  await new Attempt(boot, spec, plane, runEnv, claim.harnessToken).run();
  return 0;
}

/** Ends the runner with no report, so that another attempt goes on from its files and its outcome. */
function leaveIfMachineIsAtFault(error: unknown): void {
  leaveIfDiskIsFull(error);
  if (error instanceof GitKilled) throw error;
}

class Attempt {
  private readonly log: RunLog;
  private readonly context: HarnessContext;
  private readonly inbox: Inbox;
  private readonly conversation: ConversationKeeper;
  private readonly stopping = new AbortController();
  private readonly outcomeFile: string;
  private readonly monitor: MonitorClient;
  /** The first outcome that is set stands, unless the run later exceeds a resource limit. */
  private outcome?: Outcome;
  private work?: Work;
  private working: Promise<void> = Promise.resolve();

  constructor(
    private readonly boot: RunnerBoot,
    private readonly spec: LaunchSpec,
    private readonly plane: PlaneClient,
    private readonly runEnv: RunEnvironment,
    harnessToken: string,
  ) {
    const masker = new Masker([...Object.values(spec.secrets), ...spec.masked, harnessToken]);
    runEnv.childServer.onMinted = (token) => masker.add([token]);
    this.log = new RunLog(new Spool(boot.folder, spec, plane), masker, spec.limits.maxLogBytes);
    this.context = runEnv.contextFor(spec, {
      log: this.log,
      signal: this.stopping.signal,
      outOfBudget: (shortage) => this.outOfBudget(shortage),
    });
    this.inbox = new Inbox(spec);
    this.conversation = new ConversationKeeper(boot.folder, spec, runEnv.shell, plane);
    this.outcomeFile = join(boot.folder, 'outcome.json');
    this.monitor = new MonitorClient(boot, spec, runEnv, ({ reason }) => {
      // Nothing is written here, as the disk may be full. The monitor records it.
      this.outcome = { kind: 'fatal', reason };
      this.stopping.abort();
    });
  }

  async run(): Promise<void> {
    const { boot, spec, plane, runEnv } = this;
    // A runner that died before it could report has left its outcome, and the step must not run twice.
    if (spec.previous === 'lost' || spec.previous === 'paused') this.outcome = readJson(this.outcomeFile);
    if (!this.outcome) rmSync(this.outcomeFile, { force: true });
    if (this.monitor.verdict) this.outcome = { kind: 'fatal', reason: this.monitor.verdict.reason };
    if (spec.salvage) this.outcome ??= { kind: 'stopped' };

    if (spec.traced) recordPhases();
    const open = (): Promise<void> => timed('workspace', runEnv.workspace.open(spec));
    const mustLearn = !this.outcome && spec.network?.setups.some((setup) => setup.open === 'copy');
    const opening = mustLearn ? learnSetupHosts(boot, runEnv, this.context).then(open) : open();
    const isPlain = !spec.setup && !spec.services && !spec.gates && spec.harness.name !== 'stub';
    if (isPlain && !this.outcome) runEnv.processes.warmUp();
    this.working = this.doWork(opening);
    startWatchdog({ boot, spec, plane, stop: (outcome) => this.stop(outcome), hasOutcome: () => !!this.outcome });
    void runEnv.remoteProxy?.lost.then((reason) => this.stop({ kind: 'lost', reason }));
    const { context, inbox, conversation: keeper } = this;
    const handlers = requestHandlers({
      ...{ runEnv, context, inbox, conversation: keeper, opening },
      work: () => this.work,
      hasOutcome: () => !!this.outcome,
      end: (outcome) => this.end(outcome),
      endCommands: () => this.stopping.abort(),
    });
    void followOrders(plane, handlers, ({ stop }) => stop && void this.stop({ kind: 'stopped' }));
    const checkpoints = repeat(
      spec.limits.checkpointSeconds * 1000,
      () => this.checkpoint(),
      (error) => console.error('no checkpoint:', messageOf(error)),
    );

    await this.working;
    await this.monitor.workEnded();
    await checkpoints.stop();
    await this.monitor.makeRoom(this.outcome);
    const uploading = this.conversation.upload('last').catch(() => undefined);
    const [completion, conversation] = await Promise.all([
      timed('save', this.collectWithinBounds(), ({ unsaved }) => unsaved),
      uploading,
      this.log.drain(),
      this.context.proxy.close(),
    ]);
    await plane.post('/complete', { ...completion, conversation, phases } satisfies Completion);
    rmSync(this.outcomeFile, { force: true });
  }

  private async doWork(opening: Promise<void>): Promise<void> {
    const { boot, spec, runEnv, inbox, conversation } = this;
    const reserving = (spec.harness.agent || spec.isSession || spec.previous) && this.context.proxy.open();
    try {
      const reporting = this.context.proxy
        .credentials()
        .then((given) => this.context.reportSecrets(given.fingerprints));
      await Promise.all([opening, reporting]);
      if (!this.outcome) await runEnv.applyBundle(this.context);
    } catch (error) {
      leaveIfMachineIsAtFault(error);
      this.end({ kind: 'fatal', reason: `cannot prepare the workspace: ${messageOf(error)}` });
    }
    // An earlier attempt may have reached a cap while the plane was away. Once told, the plane orders a stop.
    if (spec.previous) await Promise.all([reserving, this.log.drain()]);
    if (this.outcome) return;
    const { context } = this;
    // Keeps the heap small under a flood of output. Set any earlier, the flag would void Node's own code cache.
    setFlagsFromString('--semi-space-growth-factor=1');
    setTimeout(() => this.outcome || void this.plane.post('/started', {}), ANNOUNCE_MS);
    this.work = new Work({
      context,
      boot,
      runEnv,
      begun: spec.previous !== undefined,
      inbox,
      conversation,
      keepTurn: (outcome) => this.keepTurn(outcome),
      noteOutcome: (outcome) => writeJson(this.outcomeFile, this.cleaned(outcome)),
    });
    const outcome = await this.work.run().catch((error): Outcome => {
      if (!this.outcome) leaveIfMachineIsAtFault(error);
      return { kind: 'failed', reason: messageOf(error) };
    });
    if (!this.outcome && outcome.kind === 'failed') leaveIfDiskIsFull();
    this.end(outcome);
    await this.monitor.makeRoom(this.outcome);
    this.log.close();
    if (!this.monitor.verdict) await runEnv.downloads.save();
  }

  /** Fixes the outcome and ends the run's commands. Resolves once they are gone. */
  private stop(outcome: Outcome): Promise<void> {
    this.end(outcome);
    this.stopping.abort();
    return this.working;
  }

  private outOfBudget(shortage: Shortage): boolean {
    const reason = SHORTAGES[shortage];
    if (this.outcome) return true;
    // At a terminal, the person can try again in a moment.
    if (shortage === 'taken' && (this.spec.isSession || this.spec.takeover)) return false;
    if (shortage === 'away') pause(this.boot, (outcome) => this.stop(outcome), reason);
    else void this.stop(shortage === 'capped' ? { kind: 'stopped' } : { kind: 'throttled', reason });
    return true;
  }

  /** Fixes the outcome, unless there is one already. */
  private end(outcome: Outcome): void {
    if (this.outcome) return;
    this.outcome = this.cleaned(outcome);
    if (!['stopped', 'lost', 'paused'].includes(outcome.kind)) writeJson(this.outcomeFile, this.outcome);
  }

  /** Returns the outcome with its texts masked and cut to their limits. */
  private cleaned(outcome: Outcome): Outcome {
    const clean = (text: string | undefined, maxBytes: number): string | undefined =>
      text && truncate(this.log.masker.mask(text), maxBytes);
    return {
      ...outcome,
      summary: clean(outcome.summary, this.spec.limits.maxSummaryBytes),
      answer: this.spec.keepsAnswer ? clean(outcome.answer ?? outcome.summary, MAX.answerBytes) : undefined,
      reason: clean(outcome.reason, MAX.reasonBytes),
      output: outcome.output && this.log.masker.mask(outcome.output),
    };
  }

  /** Saves the conversation before the files, so that the files hold all that the conversation says was done. */
  private async checkpoint(): Promise<void> {
    const { workspace } = this.runEnv;
    if (!this.work || this.outcome || this.spec.gates) return;
    await this.conversation.checkpoint();
    await workspace.checkpoint();
  }

  /** Saves the end of a turn for forks. The run does not depend on it, so a failure only costs that. */
  private async keepTurn(outcome: Outcome): Promise<void> {
    try {
      const files = await this.runEnv.workspace.saveAside();
      const { summary, reason } = this.cleaned(outcome);
      if (files) await this.conversation.checkpoint({ key: newId('turn'), summary, reason, ...files });
    } catch (error) {
      console.error('the turn was not kept:', messageOf(error));
    }
  }

  /** A run can pass a bound until its work is saved, and the monitor may then delete some of its files. */
  private async collectWithinBounds(): Promise<Completion> {
    const { monitor } = this;
    for (;;) {
      const { verdict } = monitor;
      const { note, unsaved } = await monitor.makeRoom(this.outcome);
      const outcome = this.outcome as Outcome;
      if (verdict || note) this.runEnv.workspace.unsettle();
      const reason = [outcome.reason, note].filter(Boolean).join('; ');
      const completion = await this.collect(note ? this.cleaned({ ...outcome, reason }) : outcome);
      if (monitor.verdict !== verdict) continue;
      monitor.done();
      if (verdict || note) {
        this.log.print('system', reason);
        await this.log.drain();
      }
      return { ...completion, unsaved: completion.unsaved || !!unsaved };
    }
  }

  /** Uploads the work, however the attempt ended. What is wrong with it turns a success into a failure. */
  private async collect(outcome: Outcome): Promise<Completion> {
    const { workspace } = this.runEnv;
    if (!workspace.isReady || this.spec.gates) return { ...outcome, unsaved: false };
    const { spec } = this;
    const isSuccess = outcome.kind === 'succeeded' || outcome.finished;
    const spoilt = (kind: Outcome['kind'], fault: string): Outcome =>
      isSuccess
        ? { ...outcome, kind, reason: this.log.masker.mask(fault), finished: undefined, waitFor: undefined }
        : { ...outcome, reason: [outcome.reason, fault].filter(Boolean).join('; ') };
    try {
      const { survey, ...uploaded } = await workspace.save(outcome.summary || (isSuccess ? 'done' : UNFINISHED));
      const { masker } = this.log;
      const warnings = warningsOfWorkspace(survey, spec, outcome.output !== undefined).map(({ kind, message }) => ({
        kind,
        message: masker.mask(message),
      }));
      const saved = { ...uploaded, warnings, unsaved: !!survey.loss };
      if (survey.loss) leaveIfDiskIsFull(survey.loss);
      if (survey.loss) return { ...spoilt('fatal', survey.loss), ...saved };
      // A run that waits for its children is not judged yet. Its next attempt judges the workspace.
      const fault = outcome.kind === 'succeeded' && faultOfWorkspace(survey, spec);
      return { ...(fault ? spoilt('failed', fault.reason) : outcome), ...saved };
    } catch (error) {
      leaveIfMachineIsAtFault(error);
      return { ...spoilt('fatal', `cannot save the work: ${messageOf(error)}`), unsaved: true };
    }
  }
}
