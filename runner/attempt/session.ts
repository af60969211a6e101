import type { Message, Outcome, RunnerBoot } from '../../core/protocol/runner';
import { shellQuote } from '../../core/text';
import { interactiveFor } from '../harnesses';
import type { HarnessContext } from '../harnesses/harness';
import { Services } from '../setup/services';
import type { Inbox } from './inbox';
import { NO_TMUX, noteActivity, openTerminal } from './terminal';

const IDLE = 75;

/** Keeps the harness's CLI open in tmux for a person to attach to, until the session is closed or idle. */
export async function runSession(context: HarnessContext, boot: RunnerBoot, inbox: Inbox): Promise<Outcome> {
  const { spec, log } = context;
  const interactive = interactiveFor(spec.harness);
  if (!interactive) return { kind: 'fatal', reason: `harness ${spec.harness.name} has no interactive command` };

  const { argv, env } = await interactive(context);
  const idleSeconds = Math.ceil(spec.limits.sessionIdleSeconds);
  const services = new Services(context);
  const terminal = await openTerminal(context, boot, {
    cli: `exec ${argv.map(shellQuote).join(' ')}\n`,
    env,
    services,
    config: 'set -g status-right "detach: Ctrl-b d"\n',
    announcement: 'the session is open',
    keep: (tmux) => `active=$(date +%s)
while sleep ${Math.min(10, Math.ceil(idleSeconds / 4))}; do
  ${tmux} -N show-options -s exit-empty >/dev/null || exit
  ${noteActivity(tmux)}
  [ $(($(date +%s) - active)) -lt ${idleSeconds} ] || exit ${IDLE}
done`,
  });
  if (!terminal) return { kind: 'fatal', reason: NO_TMUX };

  const type = async ({ text }: Message): Promise<void> => {
    const typing = context.start(
      [
        '/bin/sh',
        '-c',
        `${terminal.tmux} -N load-buffer - \\; paste-buffer -d -p -t cli: \\; run-shell 'sleep 0.2' \\; send-keys -t cli: Enter`,
      ],
      { openStdin: true },
    );
    typing.stdin.end(text);
    await Promise.all([log.capture('stderr', typing.stderr), log.capture('stderr', typing.stdout), typing.exited]);
  };
  let typed: Promise<unknown> = terminal.opened;
  inbox.listener = (message) => {
    typed = typed.then(() => type(message)).catch(() => {});
  };

  const code = await terminal.closed;
  context.signal.throwIfAborted();
  const failure = await services.failure();
  if (failure) return { kind: 'failed', reason: failure.reason };
  if (code !== IDLE) return { kind: 'failed', reason: `the session's terminal server ended with exit code ${code}` };
  await context.call('run.kill', { runId: boot.runId, reason: `session expired: idle for ${idleSeconds} s` });
  return { kind: 'stopped' };
}
