// A sandbox has a loopback of its own, so services start in the very sandbox of the agent or the check, and end with it.
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { readablePath } from '../../core/repos/conflicts';
import type { Service } from '../../core/runs/launch';
import { oneLine, shellQuote, storable, truncate } from '../../core/text';
import { afterTimeAwake } from '../attempt/time-awake';
import type { HarnessContext } from '../harnesses/harness';
import type { Preparation } from '../processes';
import { STATE_VARIABLE } from '../sandbox/service-images';
import type { Variables } from './exports';

const READY_SECONDS = 60;
const TAIL_BYTES = 4000;
const LAST_WORDS_BYTES = 500;

/** $1 is the folder of the scripts, $2 that of the logs, and the rest are names. It reports on stdout. */
const START = `scripts=$1 logs=$2; shift 2
rm -rf "$logs"
for name; do
  mkdir -p "$logs/$name"
  { METAPROMPT_SERVICE_DATA=$logs/$name bash -e "$scripts/service-$name.run" || echo $? >"$logs/$name.exit"; } >"$logs/$name.log" 2>&1 &
done
for name; do
  echo "waiting $name"
  until [ -s "$logs/$name.exit" ] || METAPROMPT_SERVICE_DATA=$logs/$name bash -e "$scripts/service-$name.ready" >"$logs/$name.trying" 2>&1; do
    mv "$logs/$name.trying" "$logs/$name.tried"; sleep 0.1
  done
  [ ! -s "$logs/$name.exit" ] || { echo "ended $name $(cat "$logs/$name.exit")"; exit 1; }
done
echo ready
`;

function scriptsOf(
  name: string,
  { image, run = '', ready = '', env = {}, port }: Service,
): { run: string; ready: string } {
  const connect = port
    ? `(: </dev/tcp/127.0.0.1/${port}) 2>/dev/null || { echo 'port ${port} is closed'; exit 1; }\n`
    : '';
  const exports = Object.entries(env).map(([variable, value]) => `export ${variable}=${shellQuote(value)}\n`);
  const script = (text: string): string => exports.join('') + text.replaceAll('\r\n', '\n');
  if (!image) return { run: script(run), ready: connect + script(ready) };
  // These only follow a service that runs elsewhere. A pod's has no state here, and was ready before the runner started.
  const state = `[ "$${STATE_VARIABLE}" ] || exit 0\nstate=$${STATE_VARIABLE}/${name}\n`;
  return {
    run: `${state}ln -sf "$state.log" "$METAPROMPT_SERVICE_DATA.log"
until [ -s "$state.exit" ]; do sleep 0.2; done
exit "$(cat "$state.exit")"`,
    ready: `${connect}${state}[ -s "$state.up" ] || { [ ! -f "$state.tried" ] || tail -n 20 "$state.tried"; exit 1; }`,
  };
}

export interface ServiceFailure {
  reason: string;
  /** The end of what the service and its `ready` command have printed. */
  output: string;
}

/** The services for one turn of the harness, or for one check. */
export class Services {
  /** To go before each command that needs them. Absent if the run has none. */
  readonly preparation?: Preparation;
  private readonly logs: string;
  private watching: Promise<{ name: string; fault: string } | undefined> = Promise.resolve(undefined);

  constructor(private readonly context: HarnessContext) {
    const { spec, paths, share, exported } = context;
    this.logs = join(paths.tmp, '.services');
    const services = Object.entries(spec.services ?? {});
    if (services.length === 0) return;
    for (const [name, service] of services)
      for (const [kind, script] of Object.entries(scriptsOf(name, service))) share(`service-${name}.${kind}`, script);
    this.preparation = {
      argv: ['/bin/sh', share('services.sh', START), paths.share, this.logs, ...services.map(([name]) => name)],
      env: { ...exported, GIT_TRACE2_EVENT: '0' },
      services: Object.fromEntries(services.filter(([, { image }]) => image)),
      watch: (reports, stop) => {
        this.watching = this.watch(reports, stop);
      },
    };
  }

  /** Why the last command did not get to start, once it has ended. */
  async failure(): Promise<ServiceFailure | undefined> {
    const { shell, log } = this.context;
    const failed = await this.watching;
    if (!failed) return undefined;
    const tail = async (kind: string): Promise<string> => {
      const file = shellQuote(join(this.logs, `${failed.name}.${kind}`));
      const text = await shell.run(`[ ! -f ${file} ] || tail -c ${2 * TAIL_BYTES} ${file}`);
      // Cut after masking, so that no end of a secret is left.
      return storable(log.masker.mask(readablePath(text)).slice(-TAIL_BYTES)).trim();
    };
    const [own, tried] = [await tail('log'), await tail('tried')];
    const output = [own, tried && `Its ready command said:\n${tried}`].filter(Boolean).join('\n');
    const lastWords = truncate(oneLine((own || tried).split('\n').slice(-3).join('\n')), LAST_WORDS_BYTES);
    const heading = `service ${failed.name} ${failed.fault}`;
    log.print('system', output ? `${heading}. Its output:\n${output}` : heading);
    return { reason: heading + (lastWords ? `: ${lastWords}` : ', and printed nothing'), output };
  }

  private watch(reports: Readable, stop: () => void): Services['watching'] {
    const { spec, log } = this.context;
    return new Promise((resolve) => {
      let cancel = (): void => {};
      createInterface({ input: reports })
        .on('line', (line) => {
          const [state, name = '', code] = line.split(' ');
          cancel();
          if (state === 'ended') return resolve({ name, fault: `ended with exit code ${code} before it was ready` });
          if (state === 'ready') {
            log.print('system', `services are up: ${Object.keys(spec.services ?? {}).join(', ')}`);
            return resolve(undefined);
          }
          const seconds = spec.services?.[name]?.readySeconds ?? READY_SECONDS;
          cancel = afterTimeAwake(seconds * 1000, () => {
            resolve({ name, fault: `was not ready after readySeconds (${seconds} s)` });
            stop();
          });
        })
        .on('error', () => {});
      reports.once('close', () => {
        cancel();
        resolve(undefined);
      });
    });
  }
}

/** Starts commands with these of setup's variables, once the services are up. */
export function startAfterSetup(
  context: HarnessContext,
  exported?: Variables,
  services?: Services,
): HarnessContext['start'] {
  return (argv, options) =>
    context.start(argv, { preparation: services?.preparation, ...options, env: { ...exported, ...options?.env } });
}
