import { setTimeout as sleep } from 'node:timers/promises';
import { MAX } from '../../core/limits';
import type { Outcome } from '../../core/protocol/runner';
import { truncate } from '../../core/text';
import type { HarnessContext } from '../harnesses/harness';
import { outputOf } from '../logs/command-output';
import type { ConversationKeeper } from './conversation';
import type { Inbox } from './inbox';
import type { RequestHandlers } from './orders';
import type { RunEnvironment } from './run-environment';
import type { Work } from './work';

/** How long a tool call that ends the run, such as `self.exit`, gets to finish before commands are stopped. */
const LAST_CALL_MS = 1000;
const VCS_TIMEOUT_MS = 10 * 60_000;

export interface LiveAttempt {
  runEnv: RunEnvironment;
  context: HarnessContext;
  inbox: Inbox;
  conversation: ConversationKeeper;
  /** Resolves once the workspace is there. */
  opening: Promise<void>;
  /** Absent until the run's commands begin. */
  work(): Work | undefined;
  hasOutcome(): boolean;
  /** Fixes the outcome, unless there is one already. */
  end(outcome: Outcome): void;
  endCommands(): void;
}

/** How a runner answers what the plane asks of it. */
export function requestHandlers(attempt: LiveAttempt): RequestHandlers {
  const { context, inbox, conversation, opening } = attempt;
  const { workspace, childServer } = attempt.runEnv;
  const { spec, log } = context;
  const refuseIfEnding = (): void => {
    if (attempt.hasOutcome()) throw new Error('it is ending');
  };
  const refuseIfTakenOver = (): void => {
    if (spec.takeover) throw new Error('a person has taken it over, and only they can end or suspend it; answer them');
  };
  const afterLastCall = (action: () => void): void => {
    // An agent would take the answer to its model: a request that is paid for and then cut off.
    if (spec.harness.agent) childServer.withholdAnswers();
    void Promise.race([childServer.idle().then(() => sleep(50)), sleep(LAST_CALL_MS)]).then(action);
  };
  const leave = (outcome: Outcome): true => {
    attempt.end(outcome);
    afterLastCall(attempt.endCommands);
    return true;
  };
  return {
    snapshot: () =>
      opening
        .then(refuseIfEnding)
        .then(() => workspace.publish())
        .then(() => null),
    adopt: ({ from, to }) => opening.then(refuseIfEnding).then(() => workspace.adopt(from, to)),
    exit: async ({ status, summary = inbox.after(-1)[0]?.text, output }) => {
      refuseIfTakenOver();
      const outcome: Outcome = {
        kind: status,
        summary,
        output,
        reason: status === 'failed' ? `self.exit: ${summary}` : undefined,
      };
      const work = attempt.work();
      if (status === 'failed' || !work || (await work.mayEndNow())) return leave(outcome);
      afterLastCall(work.exitTurn(outcome));
      return false;
    },
    vcs: async ({ argv, env }) => {
      await opening.then(refuseIfEnding);
      if (context.network.isOpenToSetup) throw new Error('its setup is still running; try again after that');
      const limits = { maxBytes: MAX.vcsOutputBytes, timeoutMs: VCS_TIMEOUT_MS };
      return outputOf(context, argv, { env, ...limits }).finally(() => workspace.unsettle());
    },
    suspend: async (outcome) => {
      refuseIfEnding();
      refuseIfTakenOver();
      return (outcome.kind === 'suspended' || conversation.current.id !== undefined) && leave(outcome);
    },
    instruct: async (message) => {
      refuseIfEnding();
      const text = truncate(log.masker.mask(message.text), 1000);
      if (message.seq > 0 || spec.harness.agent)
        log.print('system', `instruction: ${text}`, { type: 'instruction', text });
      inbox.add(message);
      return null;
    },
  };
}
