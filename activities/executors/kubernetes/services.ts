// A service that is an image is a sidecar: it starts before the runner, shares its loopback, and ends after it.
import type { CoreV1Event, V1Container, V1Pod } from '@kubernetes/client-node';
import { sha256 } from '../../../core/host/ids';
import type { Service } from '../../../core/runs/launch';
import { oneLine } from '../../../core/text';
import type { Launch } from '../executor';
import { literal, msOf } from './names';

const PREFIX = 'service-';
/** Docker's images of PostgreSQL, MySQL, Redis and MongoDB keep their folders for this user. No agent can signal it. */
const SERVICE_USER = 999;
const READY_SECONDS = 60;
const LAST_WORDS_LINES = 3;

function containerNameOf(service: string): string {
  if (/^[a-z0-9-]{0,50}[a-z0-9]$/.test(service)) return PREFIX + service;
  const readable = service.toLowerCase().replace(/[^a-z0-9]/g, '-');
  return `${PREFIX}${readable.slice(0, 40)}-${sha256(service).slice(0, 8)}`;
}

/** A verdict's pod has the services of all its gates. Of two with one name, the first gate's is taken. */
function servicesOf({ run: { definition }, salvage }: Launch): Record<string, Service> {
  const owners = salvage ? [] : (definition.gates?.toReversed() ?? [definition]);
  return Object.assign({}, ...owners.map(({ services }) => services));
}

export function serviceContainers(launch: Launch, common: Partial<V1Container>): V1Container[] {
  const inShell = (script: string): string[] => ['/bin/sh', '-ec', literal(script.replaceAll('\r\n', '\n'))];
  return Object.entries(servicesOf(launch))
    .filter(([, { image }]) => image)
    .map(([name, { image, run, env = {}, ready, readySeconds = READY_SECONDS }]) => ({
      ...common,
      name: containerNameOf(name),
      image,
      restartPolicy: 'Always',
      command: run ? inShell(run) : undefined,
      env: Object.entries({ ...env, METAPROMPT_SERVICE_DATA: '/tmp' }).map(([key, value]) => ({
        name: key,
        value: literal(value),
      })),
      // The runner waits for `port`. The kubelet never gives up first, so that faultOfService can say why.
      startupProbe: ready
        ? {
            exec: { command: inShell(ready) },
            periodSeconds: 1,
            timeoutSeconds: Math.ceil(readySeconds),
            failureThreshold: Math.ceil(readySeconds) + 600,
          }
        : undefined,
      securityContext: {
        ...common.securityContext,
        readOnlyRootFilesystem: false,
        runAsUser: SERVICE_USER,
        runAsGroup: SERVICE_USER,
      },
    }));
}

/** What is wrong with the first service that has ended, or whose `ready` is overdue. `warning` has what that printed. */
export function faultOfService(pod: V1Pod, warning: CoreV1Event | undefined, now: number): string | undefined {
  for (const { name, state, lastState, started } of pod.status?.initContainerStatuses ?? []) {
    if (!name.startsWith(PREFIX)) continue;
    const service = `service ${name.slice(PREFIX.length)}`;
    const end = state?.terminated ?? lastState?.terminated;
    if (end) {
      const lastWords = oneLine((end.message ?? '').trim().split('\n').slice(-LAST_WORDS_LINES).join('\n'));
      const cause =
        end.reason === 'OOMKilled' ? 'OOMKilled; raise kubernetes.serviceResources.limits.memory' : lastWords;
      return `${service} ended with exit code ${end.exitCode}${cause && `: ${cause}`}`;
    }
    const seconds = pod.spec?.initContainers?.find((each) => each.name === name)?.startupProbe?.timeoutSeconds;
    if (seconds && state?.running && !started && now - msOf(state.running.startedAt) > seconds * 1000) {
      const said = warning?.reason === 'Unhealthy' && oneLine(warning.message?.replace(/^[^:]*:/, '') ?? '');
      return `${service} was not ready after readySeconds (${seconds} s)${said ? `: ${said}` : ''}`;
    }
  }
  return undefined;
}
