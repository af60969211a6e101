// A CLI in tmux that a person attaches to, for a session or a takeover.
import { realpathSync, rmSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import { dirname } from 'node:path';
import { findProgram } from '../../core/host/processes';
import { ATTACH_SOCKET, type AttachRequest } from '../../core/host/run-folder';
import type { RunnerBoot } from '../../core/protocol/runner';
import { shellQuote } from '../../core/text';
import type { HarnessContext } from '../harnesses/harness';
import { exportsForHarness } from '../setup/exports';
import { type Services, startAfterSetup } from '../setup/services';

const TMUX_CONFIG =
  'set -s exit-empty off\nset -s escape-time 10\nset -g default-terminal screen-256color\nset -g history-limit 50000\nset -g mouse on\n';

export const SHELL = '"$(command -v bash || echo sh)"';
export const NO_TMUX = "a terminal needs tmux; add it to the harness's image";

export interface TerminalPlan {
  /** The script of the window "cli". */
  cli: string;
  env: Record<string, string>;
  /** More lines for tmux's config. */
  config: string;
  /** The log's line once a person can attach. */
  announcement: string;
  /** Shell that runs for as long as the terminal is to stay, given the command that reaches its tmux. */
  keep(tmux: string): string;
  services?: Services;
}

export interface Terminal {
  tmux: string;
  opened: Promise<void>;
  /** Resolves with the exit code of `keep`. */
  closed: Promise<number>;
}

function programOf(name: string, boot: RunnerBoot): string | undefined {
  return findProgram(name, `${boot.jj ? dirname(realpathSync(boot.jj)) : ''}:${boot.env.PATH}`);
}

/** Shell that sets `$active` to the time of the terminal's last output, if that is later. */
export function noteActivity(tmux: string): string {
  return `active=$({ echo $active; ${tmux} -N list-windows -a -F '#{window_activity}' 2>/dev/null; } | sort -n | tail -n 1)`;
}

/** Returns nothing if there is no tmux. */
export async function openTerminal(
  context: HarnessContext,
  boot: RunnerBoot,
  plan: TerminalPlan,
): Promise<Terminal | undefined> {
  const { paths, log } = context;
  const [tmuxProgram, socat] = ['tmux', 'socat'].map((name) => programOf(name, boot));
  if (!tmuxProgram) return undefined;

  // A relative path, as a socket's can hold only 107 bytes.
  const tmux = `cd ${shellQuote(paths.tmp)} && ${shellQuote(tmuxProgram)} -u -f ${shellQuote(context.share('tmux.conf', TMUX_CONFIG + plan.config))} -S .metaprompt-tmux`;
  const cli = shellQuote(context.share('session.sh', plan.cli));
  const attachScript = `#!/bin/sh
case \${1:-cli} in
  cli) set -- cli /bin/sh ${cli} ;;
  shell) set -- shell /bin/sh -c 'exec ${SHELL}' ;;
  *) set -- "$1" /bin/sh -c '[ ! -e "$HOME/.mp/bin/$0" ] || exec sh "$HOME/.mp/bin/$0"; exec sh "$1"' "$(echo "$1" | sed s/^cursor$/cursor-agent/)" ${cli} ;;
esac
name=$1; shift
${tmux} -N new-session $METAPROMPT_TMUX_FLAGS -A -s "$name" -c ${shellQuote(context.cwd.replaceAll('#', '##'))} "$@"
`;
  const attach = context.share('attach.sh', attachScript);
  await context.shell.run(`mkdir -p .mp && rm -f .mp/attach && cp ${shellQuote(attach)} .mp/attach && chmod +x .mp/attach &&
    mkdir -p .git/info && { grep -qsx /.mp/ .git/info/exclude || echo /.mp/ >>.git/info/exclude; }`);

  const keeper = `${tmux} start-server && METAPROMPT_TMUX_FLAGS=-d sh ${shellQuote(attach)} && echo ${shellQuote(plan.announcement)} || exit
${plan.keep(tmux)}`;
  const start = startAfterSetup(context, exportsForHarness(context), plan.services);
  const server = start(['/bin/sh', context.share('keeper.sh', keeper)], {
    env: { ...plan.env, TERM: 'xterm-256color', SHELL: '/bin/sh' },
  });
  const opened = new Promise<void>((resolve) => void log.capture('system', server.stdout, () => resolve()));
  const failures = log.capture('stderr', server.stderr);

  // A pod is reached with `kubectl exec`. Here the socket is in the run's folder, which only the plane's user can enter.
  rmSync(ATTACH_SOCKET, { force: true });
  const attachServer =
    socat && !boot.inPod
      ? createServer((client) => admit(client, opened, context, socat, attach)).listen(ATTACH_SOCKET)
      : undefined;
  const closed = Promise.all([server.exited, failures]).finally(() => attachServer?.close());
  return { tmux, opened, closed: closed.then(([code]) => code) };
}

/** The tmux client runs in the sandbox too, since its server could make it run anything. Only bytes cross. */
function admit(client: Socket, opened: Promise<void>, context: HarnessContext, socat: string, attach: string): void {
  client
    .on('error', () => {})
    .once('data', (first) => {
      const end = first.indexOf('\n');
      client.pause().unshift(first.subarray(end + 1));
      opened
        .then(() => {
          const { rows, columns, term, window }: AttachRequest = JSON.parse(first.toString('utf8', 0, end));
          const script = `stty rows ${Number(rows)} cols ${Number(columns)}; exec sh ${shellQuote(attach)} ${shellQuote(window)}`;
          const terminal = context.start(
            [socat, '-t', '0.1', 'STDIO', 'SYSTEM:eval $METAPROMPT_ATTACH,pty,setsid,ctty,stderr'],
            { env: { TERM: term, METAPROMPT_ATTACH: script }, openStdin: true },
          );
          terminal.stderr.resume();
          client.once('close', terminal.stop).pipe(terminal.stdin);
          terminal.stdout.pipe(client);
        })
        .catch(() => client.destroy());
    });
}
