// A service that is an image has a sandbox of its own, on the network of the command that needs it. A sandbox cannot
// start another, so a script on the host makes that network, and starts each of them in it.
import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { ISOLATION } from '../../core/host/bubblewrap';
import { removeFolder } from '../../core/host/files';
import { SERVICE_USER } from '../../core/host/image-root';
import type { UnpackedImage } from '../../core/protocol/runner';
import type { Service } from '../../core/runs/launch';
import { shellQuote } from '../../core/text';
import type { Paths, Wrapped } from './sandbox';

/** Names the folder in which a command finds each service's `.log`, `.tried`, `.up` and `.exit`. */
export const STATE_VARIABLE = 'METAPROMPT_SERVICE_STATE';

/** Goes before the service's command, in its image. Descriptor 5 is its `.up`, and 6 its `.tried`. */
const TRY_READY = `( (until said=$(/bin/sh -ec "$METAPROMPT_READY" 2>&1); do
  [ "$said" = "$last" ] || echo "$said" >&6; last=$said; sleep 0.1 || sleep 1
done; echo >&5) & ); exec "$@" 5>&- 6>&-`;

const words = (argv: readonly string[]): string => argv.map(shellQuote).join(' ');
const onGivenNetwork = (argv: readonly string[]): string[] => argv.filter((word) => word !== '--unshare-net');

/** `command` is a bubblewrap command line. The services end when it does. */
export function besideServices(
  command: string[],
  services: Record<string, Service & { unpacked: UnpackedImage }>,
  { host, inside }: { host: Paths; inside: Paths },
): Wrapped {
  const [bwrap = ''] = command;
  const state = mkdtempSync(join(host.share, 'services-'));
  const own = join(dirname(host.home), basename(state));
  const starts = Object.entries(services).map(([name, service]) => {
    const folder = join(own, 'of', name);
    for (const part of ['root', 'work']) mkdirSync(join(folder, part), { recursive: true });
    writeFileSync(join(folder, 'arguments'), `${argumentsOf(service).join('\0')}\0`);
    writeFileSync(join(folder, 'start.sh'), startScript(bwrap, service, folder, join(state, name)));
    return `setpriv --pdeathsig KILL /bin/sh ${shellQuote(join(folder, 'start.sh'))} $enter </dev/null >/dev/null 2>&1 3<&- 4>&- &`;
  });
  const [pipe, network] = [shellQuote(join(own, 'network')), ['--unshare-user', '--unshare-net', '--die-with-parent']];
  const script = `mkfifo ${pipe} || exit
${words([bwrap, ...network, '--dev-bind', '/', '/', '/bin/sh', '-c', 'echo $$; exec sleep infinity'])} </dev/null >${pipe} 3<&- 4>&- &
read holder <${pipe} || exit
enter="nsenter --preserve-credentials --user --net --target $holder"
${starts.join('\n')}
${STATE_VARIABLE}=${shellQuote(join(inside.share, basename(state)))} exec $enter "$@"`;
  return {
    argv: ['/bin/sh', '-c', script, 'sh', ...onGivenNetwork(command)],
    afterwards: () => removeFolder(own).catch(() => {}),
  };
}

/** These go through a file, since variables may hold passwords. */
function argumentsOf({ unpacked, env, run, ready }: Service & { unpacked: UnpackedImage }): string[] {
  const scripts = { METAPROMPT_RUN: run ?? '', METAPROMPT_READY: ready ?? '' };
  const variables = { HOME: '/tmp', ...unpacked.env, ...env, METAPROMPT_SERVICE_DATA: '/tmp' };
  return [
    ...onGivenNetwork(ISOLATION),
    ...[
      '--uid',
      `${SERVICE_USER}`,
      '--gid',
      `${SERVICE_USER}`,
      '--hostname',
      'localhost',
      '--ro-bind-try',
      '/sys',
      '/sys',
    ],
    ...['--chdir', unpacked.workingDir],
    ...Object.entries(variables).flatMap(([name, value]) => ['--setenv', name, value]),
    ...Object.entries(scripts).flatMap(([name, text]) => ['--setenv', name, text.replaceAll('\r\n', '\n')]),
  ];
}

/** Its arguments are the command that enters the network. The image is copied where no overlay can be mounted. */
function startScript(
  bwrap: string,
  service: Service & { unpacked: UnpackedImage },
  folder: string,
  state: string,
): string {
  const { unpacked, run, ready } = service;
  const [root, file] = [join(folder, 'root'), (kind: string): string => shellQuote(`${state}.${kind}`)];
  const overlay = (target: string): string =>
    words(['--overlay-src', unpacked.root, '--overlay', root, join(folder, 'work'), target]);
  const main = run ? ['/bin/sh', '-ec', 'eval "$METAPROMPT_RUN"'] : unpacked.command;
  const argv = ready ? ['/bin/sh', '-c', TRY_READY, 'sh', ...main] : main;
  return `exec >>${file('log')} 2>&1
${main.length ? '' : `echo 'its image has no command; give one under "run"'; echo 127 >${file('exit')}; exit`}
if "$@" ${shellQuote(bwrap)} --unshare-user --dev-bind / / ${overlay(root)} true 2>/dev/null
then set -- "$@" ${shellQuote(bwrap)} ${overlay('/')}
else cp -a --reflink=auto ${shellQuote(`${unpacked.root}/.`)} ${shellQuote(root)}; set -- "$@" ${words([bwrap, '--bind', root, '/'])}
fi
${ready ? `exec 5>>${file('up')} 6>>${file('tried')}` : `echo >${file('up')}`}
"$@" --args 7 -- ${words(argv)} 7<${shellQuote(join(folder, 'arguments'))}
echo $? >${file('exit')}
`;
}
