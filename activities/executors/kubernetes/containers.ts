import type { V1Container, V1EnvVar } from '@kubernetes/client-node';
import type { Config } from '../../../core/config';
import type { HarnessFacts } from '../../../core/harnesses/harnesses';
import { imagesIn } from '../../../core/images/allowed';
import { fullReference } from '../../../core/images/reference';
import { secretName } from '../../../core/protocol/object-names';
import type { Launch } from '../executor';
import {
  checkSecretIsForRuns,
  type Mounts,
  PROXY_FOLDER,
  proxyLoginsOf,
  RUN_FOLDER,
  repoCacheOf,
  WORKSPACE,
} from './mounts';
import { CONTAINER, literal, PROXY_CONTAINER } from './names';
import { DISK_REQUESTS, withDisk } from './resources';
import { serviceContainers } from './services';
import { START_IN_OWN_IMAGE, toolboxContainers, trustedImageOf } from './toolbox';

export const TOKEN_KEY = 'run-token';
export const LEDGER_TOKEN_KEY = 'ledger-token';
export const HARNESS_ENV_KEY = 'harness-env';
/** runner/pod-boot.ts takes this off again, and gives those variables to the harness alone. */
const HARNESS_PREFIX = 'METAPROMPT_FOR_HARNESS_';
const PROGRAMS = '/opt/metaprompt/dist';
export const USER = 1000;
const PROXY_USER = 1001;

export function harnessSecretsOf(config: Config, harness: HarnessFacts): string[] {
  return (harness.secrets ?? []).map((name) =>
    checkSecretIsForRuns(config, `metaprompt-${name}`, `harness "${harness.name}"`),
  );
}

export function lowerDirOf(config: Config, { run }: Launch): string | undefined {
  const cache = repoCacheOf(config, run);
  return cache && `${cache}/current`;
}

/** The runner's container, and then the model proxy's if the attempt has one. The keys go to the last of them. */
export function containersFor(config: Config, launch: Launch, mounts: Mounts): V1Container[] {
  const runner = withNewestImage(launch, runnerContainer(config, launch, mounts));
  if (!launch.ledgerToken) return [withKeys(config, launch, runner)];
  return [runner, withKeys(config, launch, proxyContainer(config, launch, mounts))];
}

/** What comes before the runner: the toolbox for a run's own image, and then the services that are images. */
export function initContainersFor(config: Config, launch: Launch): V1Container[] {
  const common = confined(config);
  const ofService = withDisk(config.kubernetes.serviceResources, DISK_REQUESTS.service);
  return [
    // They end before the runner starts, so with its resources they add nothing to the pod's.
    ...toolboxContainers(config, launch, { ...common, resources: runnerResources(config, launch) }),
    ...serviceContainers(launch, { ...common, resources: ofService }),
  ].map((container) => withNewestImage(launch, container));
}

/** The config's policy suits our own images. For one that a run names, `latest` means the newest, as in any pod. */
function withNewestImage({ run: { definition } }: Launch, container: V1Container): V1Container {
  const named = [definition, ...(definition.gates ?? [])].flatMap(imagesIn);
  const isLatest = named.some(({ image }) => image === container.image && fullReference(image).endsWith(':latest'));
  return isLatest && container.imagePullPolicy !== 'Never' ? { ...container, imagePullPolicy: 'Always' } : container;
}

function runnerResources({ kubernetes }: Config, { run, harness }: Launch): V1Container['resources'] {
  const disk = run.definition.image ? DISK_REQUESTS.runnerAndToolbox : DISK_REQUESTS.runner;
  return withDisk(harness.resources ?? kubernetes.resources, disk);
}

function runnerContainer(config: Config, launch: Launch, mounts: Mounts): V1Container {
  const { run } = launch;
  const settings = config.kubernetes;
  return {
    ...confined(config),
    name: CONTAINER,
    image: run.definition.image ?? trustedImageOf(config, launch),
    command: run.definition.image ? START_IN_OWN_IMAGE : ['node', `${PROGRAMS}/runner.cjs`],
    workingDir: WORKSPACE,
    env: [
      ...variables(config, launch, {
        HARNESS: run.harness,
        WORKSPACE,
        LOWERDIR: lowerDirOf(config, launch) ?? '',
        CHILD_MCP_PORT: String(settings.childPort),
      }),
      fromSecret(launch, 'LAUNCH_TOKEN', TOKEN_KEY),
    ],
    resources: runnerResources(config, launch),
    volumeMounts: mounts.ofRunner,
  };
}

/**
 * An ordinary container, which ends by itself after the runner. A sidecar in `initContainers` would
 * hang the pod wherever an older admission webhook drops its `restartPolicy`.
 */
function proxyContainer(config: Config, launch: Launch, mounts: Mounts): V1Container {
  const common = confined(config);
  // A login on the host may be readable by USER alone. Another group is enough for Linux to hide a process's memory,
  // environment and files from the agent, which can then only signal it.
  const runAsUser = proxyLoginsOf(config, launch).length > 0 ? USER : PROXY_USER;
  return {
    ...common,
    name: PROXY_CONTAINER,
    image: trustedImageOf(config, launch),
    command: ['node', `${PROGRAMS}/model-proxy.cjs`],
    workingDir: '/',
    env: [...variables(config, launch), fromSecret(launch, 'LEDGER_TOKEN', LEDGER_TOKEN_KEY)],
    resources: withDisk(config.kubernetes.proxyResources, DISK_REQUESTS.proxy),
    volumeMounts: mounts.ofProxy,
    securityContext: { ...common.securityContext, runAsUser, runAsGroup: PROXY_USER },
  };
}

function confined({ kubernetes }: Config): Partial<V1Container> {
  return {
    imagePullPolicy: kubernetes.pullPolicy,
    terminationMessagePolicy: 'FallbackToLogsOnError',
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } },
  };
}

function withKeys(config: Config, launch: Launch, container: V1Container): V1Container {
  return {
    ...container,
    env: [...(container.env ?? []), fromSecret(launch, 'HARNESS_ENV', HARNESS_ENV_KEY)],
    envFrom: harnessSecretsOf(config, launch.harness).map((name) => ({
      prefix: HARNESS_PREFIX,
      secretRef: { name, optional: true },
    })),
  };
}

function variables(
  config: Config,
  { run, attempt, ledgerToken }: Launch,
  own: Record<string, string> = {},
): V1EnvVar[] {
  const values = {
    RUN_ID: run.id,
    ATTEMPT: String(attempt),
    PLANE_URL: config.planeUrl ?? '',
    RUN_FOLDER,
    ...(ledgerToken && { PROXY_FOLDER }),
    ...own,
  };
  return Object.entries(values).map(([name, value]) => ({ name: `METAPROMPT_${name}`, value: literal(value) }));
}

function fromSecret({ run, attempt }: Launch, name: string, key: string): V1EnvVar {
  return { name: `METAPROMPT_${name}`, valueFrom: { secretKeyRef: { name: secretName(run.id, attempt), key } } };
}
