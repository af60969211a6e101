import { lackedByImage, missingPackages } from '../../core/host/system-packages';
import type { Message, Outcome, RunnerBoot } from '../../core/protocol/runner';
import { awaitingChildren } from '../../core/runs/awaiting-children';
import { shellQuote } from '../../core/text';
import { harnessFor } from '../harnesses';
import type { Harness, HarnessContext } from '../harnesses/harness';
import { startUntil } from '../processes';
import { setUpStep } from '../setup';
import { exportsForHarness } from '../setup/exports';
import { Services, startAfterSetup } from '../setup/services';
import { checkStep, type StepVerdict } from '../verdict/check';
import { runGates } from '../verdict/gates';
import { readOutput } from '../verdict/output';
import { faultOfWorkspace } from '../verdict/unfinished';
import { promptFor, recapOf, type Situation } from './briefing';
import type { ConversationKeeper } from './conversation';
import type { Inbox } from './inbox';
import { timed } from './phases';
import type { RunEnvironment } from './run-environment';
import { runSession } from './session';
import { runTakeover } from './takeover';

export interface WorkOptions {
  context: HarnessContext;
  boot: RunnerBoot;
  runEnv: RunEnvironment;
  /** The workspace holds the changes of an earlier attempt. */
  begun: boolean;
  inbox: Inbox;
  conversation: ConversationKeeper;
  /** Saves the end of a turn that another is about to follow. */
  keepTurn(outcome: Outcome): Promise<void>;
  /** Notes how the attempt would end, in case the runner dies before it does. */
  noteOutcome(outcome: Outcome): void;
}

/** The part of an attempt that runs the user's commands: setup, then the harness and the check in turns. */
export class Work {
  /** The harness's turn, while it has one. `exit` is how it has asked to end. */
  private turn?: { ending: AbortController; exit?: Outcome };

  constructor(private readonly options: WorkOptions) {}

  async run(): Promise<Outcome> {
    const { context, boot, runEnv, begun, inbox, conversation } = this.options;
    const { spec, signal } = context;
    const { conflicts } = runEnv.workspace;
    context.share('inputs.json', JSON.stringify(spec.inputs));
    const image = boot.sandbox?.image;
    if (image) context.log.print('system', `the image is ${spec.image} (${image.id.slice(0, 12)})`);
    const missing = boot.inPod && spec.packages ? missingPackages(spec.packages, boot.env.PATH) : [];
    if (missing.length)
      return { kind: 'fatal', reason: `its image lacks ${missing.join(', ')}; ${lackedByImage(missing)}` };
    if (spec.gates) return runGates(context, boot, runEnv, spec.gates);
    const harness = harnessFor(spec.harness);
    if (!harness)
      return {
        kind: 'fatal',
        reason: `this runner has no harness "${spec.harness.name}"; use one of the plane's release`,
      };

    const setupFailure = await setUpStep(context, boot, runEnv);
    // A conflict in a lock file breaks setup, and so can the work that a repair or a follow-up is there to mend.
    const mayMend = spec.harness.agent && (conflicts.length > 0 || !!(spec.earlierTask && spec.snapshot));
    if (setupFailure && !mayMend && !spec.takeover)
      return { kind: 'failed', reason: `setup failed with ${setupFailure}` };
    if (spec.cwd && !spec.finished && !(await context.shell.succeeds(`test -d ${shellQuote(context.cwd)}`)))
      return {
        kind: 'fatal',
        reason: `cwd: the checkout has no folder "${spec.cwd}"; name one from the top of the repo`,
      };
    if (spec.isSession) return runSession(context, boot, inbox);
    await conversation.restore();
    if (spec.takeover) return runTakeover(context, boot, conversation.current.id);
    const task = spec.finished ? '' : await inbox.prompt(signal);
    const situation: Situation = { spec, conflicts, begun, setupFailure, followsTakeover: spec.followsTakeover };
    const keepTurn = (outcome: Outcome, reason = 'an instruction came'): Promise<void> =>
      this.options.keepTurn({ ...outcome, reason });

    let finished: Outcome | undefined = spec.finished && { ...spec.finished, kind: 'succeeded' };
    for (let feedback: string | undefined; ; situation.begun = true) {
      signal.throwIfAborted();
      const resumed = conversation.current.id !== undefined;
      runEnv.workspace.unsettle();
      const outcome =
        finished ??
        (await (spec.harness.agent ? this.agentTurn(harness, situation, feedback) : this.scriptTurn(harness, task)));
      if (!finished) situation.followsTakeover = false;
      finished = undefined;
      signal.throwIfAborted();
      if (outcome.contextFull) conversation.update({ id: undefined });
      if ((outcome.conversationLost || outcome.contextFull) && resumed) {
        context.log.print('system', 'the conversation cannot be resumed, so the agent starts afresh on its files');
        conversation.update({ id: undefined });
        continue;
      }
      if (outcome.kind !== 'succeeded') return outcome;
      feedback = undefined;
      if (this.hasUnheard()) {
        await keepTurn(outcome);
        continue;
      }

      const { output, fault: mismatch } = await readOutput(context, outcome);
      if (!mismatch && !spec.check && !spec.harness.agent) this.options.noteOutcome({ ...outcome, output });
      const { fault, pending, needsCleanCheck } = mismatch ? { fault: mismatch } : await this.judge(!!setupFailure);
      signal.throwIfAborted();
      if (!fault && this.hasUnheard()) {
        await keepTurn(outcome);
        continue;
      }
      if (!fault)
        return pending ? awaitingChildren({ ...outcome, output }, pending) : { ...outcome, output, needsCleanCheck };
      const { failedChecks } = conversation.current;
      if (!spec.harness.agent || failedChecks >= spec.checkAttempts)
        return { kind: 'failed', summary: outcome.summary, answer: outcome.answer, reason: fault.reason };
      await keepTurn(outcome, fault.reason);
      conversation.update({ failedChecks: failedChecks + 1 });
      context.log.print('system', `${fault.reason}; back to the agent (${failedChecks + 1} of ${spec.checkAttempts})`);
      feedback = fault.feedback;
    }
  }

  /** Whether a success would be the end, with no check to pass, nothing to put right and nothing left to hear. */
  async mayEndNow(): Promise<boolean> {
    const { context, runEnv } = this.options;
    const { spec } = context;
    if (spec.check || spec.outputSchema || this.hasUnheard()) return false;
    if (!spec.harness.agent || !this.turn) return true;
    const survey = await runEnv.workspace.settle();
    runEnv.workspace.unsettle();
    return !faultOfWorkspace(survey, spec);
  }

  /** Makes this the outcome of the harness's turn. Returns the function that then ends its processes. */
  exitTurn(outcome: Outcome): () => void {
    const { turn } = this;
    if (!turn) throw new Error('its harness is not running');
    turn.exit ??= outcome;
    return () => turn.ending.abort();
  }

  /** The verdict on what the harness has left, once its children's work is in. `pending` are those still going. */
  private async judge(hasSetupFailed: boolean): Promise<StepVerdict & { pending?: string[] }> {
    const { context, runEnv } = this.options;
    const { spec } = context;
    let survey = await runEnv.workspace.settle();
    // Work that cannot be saved fails the run later, at the upload.
    if (survey.loss) return {};
    // A result that is empty so far may yet get the children's work.
    let fault = faultOfWorkspace({ ...survey, isUnchanged: false }, spec);
    if (fault) return { fault };
    // A script with no check need not wait here: the plane merges its children's work after it ends.
    if (!spec.check && !spec.harness.agent && !faultOfWorkspace(survey, spec)) return {};

    const { pending } = await context.call<{ pending?: string[] }>('job.merge', {});
    if (pending) return { pending };
    survey = await runEnv.workspace.settle();
    fault = faultOfWorkspace(survey, spec);
    return fault || !spec.check ? { fault } : checkStep(context, runEnv.workspace, survey, hasSetupFailed);
  }

  private hasUnheard(): boolean {
    const { context, inbox, conversation } = this.options;
    const { harness, finished } = context.spec;
    // A person can have finished a task that the agent was never told.
    return harness.agent && inbox.after(Math.max(conversation.current.heard, finished ? 0 : -1)).length > 0;
  }

  /** A script takes no messages, so its instructions are written to a file that it can read. */
  private scriptTurn(harness: Harness, prompt: string): Promise<Outcome> {
    const { context, inbox } = this.options;
    const show = (): void =>
      void context.share(
        'instructions',
        inbox
          .after(0)
          .flatMap(({ kind, text }) => (kind === 'instruction' ? `${text}\n` : []))
          .join(''),
      );
    show();
    inbox.listener = show;
    return this.takeTurn((own) => harness({ ...own, prompt, remember() {}, acceptInstructions() {} }));
  }

  private async agentTurn(harness: Harness, situation: Situation, feedback: string | undefined): Promise<Outcome> {
    const { inbox, conversation } = this.options;
    const resume = conversation.current.id;
    const messages = inbox.after(resume === undefined ? -1 : conversation.current.heard);
    let sent = messages.at(-1)?.seq ?? conversation.current.heard;
    const heard = inbox.after(-1).filter(({ seq }) => seq <= conversation.current.heard);
    let remembered = false;
    let deliveries = Promise.resolve(true);

    // Work can break a service, and only an agent can mend that. The check then starts the services again.
    const { check, snapshot } = situation.spec;
    const mayMend = !!check && (!!snapshot || feedback !== undefined || situation.begun);
    const outcome = await this.takeTurn(
      (own, note) =>
        harness({
          ...own,
          prompt: promptFor(messages, { ...situation, resumed: resume !== undefined }, feedback) + note,
          task: messages[0]?.seq === 0 ? messages[0].text : undefined,
          resume,
          recap: resume === undefined ? undefined : recapOf(heard, situation),
          remember(id) {
            remembered = true;
            conversation.update({ id, heard: sent });
          },
          acceptInstructions(deliver) {
            // Instructions stay in order: once one has come too late, the rest wait for the next turn too.
            const pass = ({ seq, text }: Message): void => {
              const delivering = Promise.resolve(deliver(text));
              deliveries = deliveries.then(async (unbroken) => {
                if (!(await delivering) || !unbroken) return false;
                sent = Math.max(sent, seq);
                if (remembered) conversation.update({ heard: sent });
                return true;
              });
            };
            inbox.after(sent).forEach(pass);
            inbox.listener = pass;
          },
        }),
      mayMend,
    );
    inbox.listener = undefined;
    await deliveries;
    if (outcome.kind === 'succeeded') conversation.update({ heard: sent });
    return outcome;
  }

  /** Runs the harness beside the services. If one does not start, an agent that `mayMend` it goes on without them. */
  private async takeTurn(
    body: (own: HarnessContext, note: string) => Promise<Outcome>,
    mayMend = false,
  ): Promise<Outcome> {
    const services = new Services(this.options.context);
    const outcome = await this.runHarness((own) => body(own, ''), services);
    const failure = await services.failure();
    if (!failure) return outcome;
    if (!mayMend) return { kind: 'failed', reason: failure.reason };
    const note = `\n\nNo services are running, as ${failure.reason}. The check needs them, so fix the cause.`;
    return this.runHarness((own) => body(own, note));
  }

  /** Gives the harness a context that `exitTurn` can end without ending the attempt. */
  private async runHarness(body: (own: HarnessContext) => Promise<Outcome>, services?: Services): Promise<Outcome> {
    const { context } = this.options;
    const startCommand = startAfterSetup(context, exportsForHarness(context), services);
    const turn: NonNullable<Work['turn']> = { ending: new AbortController() };
    const { signal } = turn.ending;
    const end = (): void => turn.ending.abort();
    const start: HarnessContext['start'] = (argv, options) =>
      startUntil(signal, () => startCommand(argv, { cwd: context.cwd, ...options }));
    context.signal.addEventListener('abort', end);
    this.turn = turn;
    try {
      const outcome = await timed(
        'harness',
        body({ ...context, signal, start }),
        ({ kind }) => !turn.exit && kind !== 'succeeded',
      );
      return turn.exit ?? outcome;
    } catch (error) {
      if (turn.exit) return turn.exit;
      throw error;
    } finally {
      context.signal.removeEventListener('abort', end);
      this.turn = undefined;
    }
  }
}
