import { join } from 'node:path';
import { messageOf } from '../../core/errors';
import type { Outcome, RunnerBoot } from '../../core/protocol/runner';
import { TERMINAL_CLOSED, terminalOpen } from '../../core/runs/takeover';
import { shellQuote } from '../../core/text';
import { interactiveFor } from '../harnesses';
import type { HarnessContext, Interactive } from '../harnesses/harness';
import { removeFromWorkspace } from '../harnesses/shared/files';
import { Services } from '../setup/services';
import { NO_TMUX, noteActivity, openTerminal, SHELL, type TerminalPlan } from './terminal';

/** How the terminal's keeper ends. Only a deliberate act is `done`: a lost connection or a crash never is. */
const EXITS = { done: 70, released: 71, absent: 72, idle: 73 };
const POLL_SECONDS = 0.5;

/** Gives the run's terminal to a person, with the CLI on the conversation `resume`, until they leave. */
export async function runTakeover(context: HarnessContext, boot: RunnerBoot, resume?: string): Promise<Outcome> {
  const { spec, log, shell, paths, signal } = context;
  const by = spec.takeover?.by;
  const choice = shellQuote(join(paths.tmp, '.metaprompt-leaving'));
  const plan = planOf(context, boot, choice, await cliOf(context, resume));
  const open = async (services?: Services): Promise<number | undefined> => {
    await shell.run(`rm -f ${choice}`);
    return (await openTerminal(context, boot, { ...plan, services }))?.closed;
  };

  const services = new Services(context);
  let code: number | undefined;
  try {
    code = await open(services);
    // The person may be there to mend a service.
    if (!signal.aborted && (await services.failure())) code = await open();
  } catch (error) {
    signal.throwIfAborted();
    return { kind: 'handed-back', reason: `cannot open a terminal: ${messageOf(error)}` };
  } finally {
    log.print('system', TERMINAL_CLOSED);
    await shell.run('rm -f .mp/attach; rmdir .mp 2>/dev/null || :');
    await removeFromWorkspace(context);
  }
  signal.throwIfAborted();

  if (code === EXITS.done)
    return { kind: 'handed-back', finished: true, summary: `Finished by ${by}, by hand.`, reason: `${by} has left` };
  const reasons = {
    [EXITS.released]: `${by} left the work unfinished`,
    [EXITS.absent]: `${by} was not connected for ${spec.limits.takeoverAbsentSeconds} s`,
    [EXITS.idle]: `the terminal was idle for ${spec.limits.sessionIdleSeconds} s`,
  };
  const reason = code === undefined ? NO_TMUX : (reasons[code] ?? `the terminal ended with exit code ${code}`);
  return { kind: 'handed-back', reason };
}

/** A script has no CLI, and a CLI that cannot be set up must not keep the person from the files. Both get a shell. */
async function cliOf(context: HarnessContext, resume: string | undefined): Promise<Interactive | undefined> {
  return interactiveFor(context.spec.harness)?.(context, resume).catch((error) => {
    context.signal.throwIfAborted();
    context.log.print('system', `cannot start ${context.spec.harness.name}, so this is a shell: ${messageOf(error)}`);
    return undefined;
  });
}

/** `choice` is the file in which the person's way of leaving is noted. */
function planOf(
  { spec, cwd, share }: HarnessContext,
  boot: RunnerBoot,
  choice: string,
  cli?: Interactive,
): TerminalPlan {
  const failed =
    'echo "The CLI ended with exit code $?. This is a shell on the same files; exit it when you are done."';
  const main = cli ? `${cli.argv.map(shellQuote).join(' ')} || { ${failed}; ${SHELL}; }` : SHELL;
  // tmux reads its commands by rules of its own, so each is a script.
  const bind = (key: string, code: number): string => {
    const script = share(`leave-${key}.sh`, `echo ${code} >${choice}\n`);
    return `bind ${key} run-shell ${JSON.stringify(`sh ${shellQuote(script)}`)} \\; kill-session -t cli`;
  };
  const hints = `done: quit, or Ctrl-b d | ${spec.takeover?.hasTask ? 'let it carry on' : 'give up'}: Ctrl-b a | shell: Ctrl-b c`;
  const { takeoverAbsentSeconds, sessionIdleSeconds } = spec.limits;
  return {
    cli: `trap : INT QUIT\n${main}\necho ${EXITS.done} >${choice}\n`,
    env: cli?.env ?? {},
    config: [
      // Keys that a slow connection delivers together would count as pasted, and so not as commands.
      'set -g assume-paste-time 0',
      'set -g status-right-length 100',
      `set -g status-right "${hints}"`,
      `set -g default-command ${JSON.stringify(`sh ${shellQuote(share('shell.sh', `cd ${shellQuote(cwd)}; exec ${SHELL}\n`))}`)}`,
      bind('d', EXITS.done),
      bind('a', EXITS.released),
      '',
    ].join('\n'),
    announcement: terminalOpen(boot.attempt),
    // Absence is counted in rounds, so that time for which the machine slept is left out.
    // Listing the clients fails once the person has left, so their choice is read after that.
    keep: (tmux) => `active=$(date +%s) absent=0
while sleep ${POLL_SECONDS}; do
  clients=$(${tmux} -N list-clients 2>/dev/null); listed=$?
  if [ -s ${choice} ] && ! { ${tmux} -N has-session -t cli; } 2>/dev/null; then exit "$(cat ${choice})"; fi
  [ $listed = 0 ] || exit $listed
  if [ -n "$clients" ]; then absent=0; else absent=$((absent + 1)); fi
  [ $absent -lt ${Math.ceil(takeoverAbsentSeconds / POLL_SECONDS)} ] || exit ${EXITS.absent}
  ${noteActivity(tmux)}
  [ $(($(date +%s) - active)) -lt ${Math.ceil(sessionIdleSeconds)} ] || exit ${EXITS.idle}
done`,
  };
}
