// What the state of an attempt's pod means for the attempt. docs/kubernetes.md has the table.

import type { CoreV1Event, V1ContainerState, V1Job, V1Pod } from '@kubernetes/client-node';
import type { KubernetesSettings } from '../../../core/config/kubernetes';
import { secretName, volumeName } from '../../../core/protocol/object-names';
import type { Outcome } from '../../../core/protocol/runner';
import { isFullQuota } from './api-errors';
import {
  attemptOf,
  IMAGE_CHECK_CONTAINER,
  isDeleted,
  msOf,
  nameOf,
  PROXY_CONTAINER,
  runIdOf,
  TOOLBOX_CONTAINER,
} from './names';
import {
  claimNameOf,
  conditionOf,
  containerOf,
  endOfJob,
  hasEnded,
  inWords,
  isForceDeleted,
  isOnSilentNode,
} from './pod-state';
import { faultOfService } from './services';
import { faultOfToolbox, OTHER_ARCHITECTURE } from './toolbox';

export interface Verdict {
  /** Why the attempt is held up, or is about to end. */
  notice?: string;
  queued?: boolean;
  outcome?: Outcome;
  /** The outcome holds only once a fault has lasted this long. */
  afterSeconds?: number;
  /** The volume cannot be reached, so the run goes on with a new one. */
  lostVolume?: string;
}

const HOPELESS = ['InvalidImageName', 'ErrImageNeverPull'];
const ON_ITS_WAY = ['ContainerCreating', 'PodInitializing'];
/** The kubelet's own limit on pulls, and a registry's. A wide graph meets them, and they pass. */
const THROTTLED = /pull QPS exceeded|toomanyrequests/;
const NO_LOGIN = /unauthorized|authorization failed|access denied|no basic auth/i;
/** By SIGKILL or SIGTERM. Other codes over 128 are a runtime's, for a program that it could not start. */
const KILLED = [137, 143];
const CANNOT_RUN = ['StartError', 'ContainerCannotRun'];
/** How long a model proxy gets, after its runner has died, to count the requests that were under way. */
const LAST_REPORT_SECONDS = 10;

const lost = (reason: string): Verdict => ({ outcome: { kind: 'lost', reason } });
const fatal = (reason: string): Verdict => ({ outcome: { kind: 'fatal', reason } });

function disruptionOf(pod: V1Pod): string | undefined {
  const cause = pod.status?.reason ? pod.status : conditionOf(pod, 'DisruptionTarget', 'True');
  if (cause) return `pod ${nameOf(pod)} was ended: ${inWords(cause)}`;
  return isDeleted(pod) ? `pod ${nameOf(pod)} was deleted` : undefined;
}

/** Of several pods for one attempt, the one that may be doing the work. */
export function liveliest(pods: V1Pod[]): V1Pod | undefined {
  const rank = (pod: V1Pod): number => (hasEnded(pod) ? 3 : isDeleted(pod) ? 2 : containerOf(pod).running ? 0 : 1);
  return pods.toSorted((a, b) => rank(a) - rank(b))[0];
}

/** For a pod that has ended or is being ended. `gone` means that the object no longer exists. */
export function judgeEnd(pod: V1Pod, claimed: boolean, gone: boolean): Verdict | undefined {
  const verdict = judgeRunnersEnd(pod, claimed, gone);
  if (!verdict) return judgeProxysEnd(pod, claimed) ?? (claimed ? noteServicesEnd(pod) : undefined);
  const isReporting = claimed && !gone && containerOf(pod).terminated && containerOf(pod, PROXY_CONTAINER).running;
  return isReporting && !verdict.lostVolume ? { ...verdict, afterSeconds: LAST_REPORT_SECONDS } : verdict;
}

/** The kubelet starts it again, and the runner's next wait for it says whether that has helped. */
function noteServicesEnd(pod: V1Pod): Verdict | undefined {
  const notice = faultOfService(pod, undefined, 0);
  return notice ? { notice } : undefined;
}

function judgeToolbox(pod: V1Pod): Verdict | undefined {
  const failed = pod.status?.initContainerStatuses?.find(
    ({ name, state }) => [TOOLBOX_CONTAINER, IMAGE_CHECK_CONTAINER].includes(name) && state?.terminated?.exitCode,
  );
  if (!failed) return undefined;
  const reason = faultOfToolbox(failed, pod.spec?.initContainers?.find(({ name }) => name === failed.name)?.image);
  return KILLED.includes(failed.state?.terminated?.exitCode ?? 0) ? lost(reason) : fatal(reason);
}

function judgeProxysEnd(pod: V1Pod, claimed: boolean): Verdict | undefined {
  const { terminated } = containerOf(pod, PROXY_CONTAINER);
  // Code 0 follows the runner's own end, which has the better reason.
  if (!terminated?.exitCode) return undefined;
  const isOutOfMemory = terminated.reason === 'OOMKilled';
  const advice = isOutOfMemory
    ? '; raise kubernetes.proxyResources.limits.memory'
    : /Cannot find module/.test(terminated.message ?? '')
      ? "; build the harness's image again, from this release's"
      : '';
  const words = `the model proxy of pod ${nameOf(pod)} ended with code ${terminated.exitCode}: ${inWords(terminated)}${advice}`;
  // A runner at work saves what it has, and reports the loss itself.
  if (claimed) return { notice: words };
  return terminated.exitCode > 128 && !isOutOfMemory ? lost(words) : fatal(words);
}

function judgeRunnersEnd(pod: V1Pod, claimed: boolean, gone: boolean): Verdict | undefined {
  const disruption = disruptionOf(pod);
  const node = `node ${pod.spec?.nodeName}`;
  const collected = conditionOf(pod, 'DisruptionTarget', 'True')?.reason === 'DeletionByPodGC';
  if (collected || (disruption && isOnSilentNode(pod))) {
    return { ...lost(`${node} was lost; ${disruption}`), lostVolume: claimNameOf(pod) };
  }
  const { terminated } = containerOf(pod);
  if (terminated?.reason === 'OOMKilled') {
    const limit = pod.spec?.containers[0]?.resources?.limits?.memory;
    const reason = `OOMKilled: pod ${nameOf(pod)} ran out of memory${limit ? ` at ${limit}` : ''}; raise the harness's resources.limits.memory`;
    return { outcome: { kind: 'failed', reason } };
  }
  if (disruption) {
    // A runner that was asked to stop is uploading its work, and will report by itself.
    return claimed && !gone && !hasEnded(pod) && !isForceDeleted(pod) ? { notice: disruption } : lost(disruption);
  }
  if (gone) return lost(`pod ${nameOf(pod)} was deleted`);
  const ofToolbox = judgeToolbox(pod);
  if (ofToolbox) return ofToolbox;
  if (hasEnded(pod)) {
    const words = `pod ${nameOf(pod)} ended with code ${terminated?.exitCode ?? 'unknown'} before its runner reported: ${inWords(terminated ?? {})}`;
    return CANNOT_RUN.includes(terminated?.reason ?? '') ? fatal(words) : lost(words);
  }
  return isOnSilentNode(pod) ? { notice: `NodeNotReady: ${node} has stopped reporting` } : undefined;
}

/** The state of the container that keeps the pod from starting. The runner waits for its proxy. */
function startOf(pod: V1Pod): V1ContainerState {
  const stuck = pod.status?.initContainerStatuses?.find(
    ({ state }) => state?.waiting?.reason && !ON_ITS_WAY.includes(state.waiting.reason),
  );
  if (stuck?.state) return stuck.state;
  const [runner, proxy] = [containerOf(pod), containerOf(pod, PROXY_CONTAINER)];
  return runner.running && proxy.waiting ? proxy : runner;
}

/** Where the pod itself does not say why it is not running, only events do. */
export function isUnexplained(pod: V1Pod): boolean {
  const { running, waiting } = startOf(pod);
  return (
    !running &&
    !conditionOf(pod, 'PodScheduled', 'False') &&
    ON_ITS_WAY.includes(waiting?.reason ?? 'ContainerCreating')
  );
}

/** For a pod whose runner has not yet claimed the attempt. */
export function judgeStart(
  pod: V1Pod,
  warning: CoreV1Event | undefined,
  settings: KubernetesSettings,
  now: number,
): Verdict {
  const [runId, attempt] = [runIdOf(pod) ?? '', attemptOf(pod)];
  const ageSeconds = (now - msOf(pod.metadata?.creationTimestamp)) / 1000;
  const { running, waiting } = startOf(pod);
  const claimName = claimNameOf(pod);
  const cannotStart = (cause: string): string => `pod ${nameOf(pod)} cannot start: ${cause}`;
  /** A volume from an earlier attempt may be tied to a node that has gone since. */
  const giveUp = (cause: string): Verdict =>
    claimName && claimName !== volumeName(runId, attempt) && /volume/i.test(cause)
      ? { ...lost(cannotStart(cause)), lostVolume: claimName }
      : fatal(cannotStart(cause));

  const unscheduled = conditionOf(pod, 'PodScheduled', 'False');
  if (unscheduled) {
    const cause = inWords(unscheduled);
    if (ageSeconds >= settings.scheduleSeconds) return giveUp(cause);
    // With some provisioners every pod is unschedulable for a moment.
    return ageSeconds >= 3 ? { notice: cause } : {};
  }
  const ofService = faultOfService(pod, warning, now);
  if (ofService) return fatal(ofService);
  if (waiting?.reason && !ON_ITS_WAY.includes(waiting.reason)) {
    const words = inWords(waiting);
    const cause = NO_LOGIN.test(words) ? `${words}; check the image's name, and the logins in pullSecrets` : words;
    if (HOPELESS.includes(waiting.reason)) return fatal(cannotStart(cause));
    if (cause.includes('no match for platform')) return fatal(cannotStart(`${cause}; ${OTHER_ARCHITECTURE}`));
    // The next attempt makes a new token Secret.
    const verdict = cause.includes(secretName(runId, attempt)) ? lost(cannotStart(cause)) : fatal(cannotStart(cause));
    const afterSeconds = THROTTLED.test(cause) ? settings.startSeconds : settings.startErrorSeconds;
    return { ...verdict, notice: cause, afterSeconds };
  }
  const cause = warning && inWords(warning);
  if (ageSeconds >= settings.startSeconds) {
    if (running)
      return lost(
        `pod ${nameOf(pod)} is running, but its runner has not reached the gateway; check planeUrl and the NetworkPolicy`,
      );
    return giveUp(cause ?? `it is still ${waiting?.reason ?? 'Pending'} after ${settings.startSeconds} s`);
  }
  if (warning?.reason === 'FailedMount' && /not found/.test(warning.message ?? '')) {
    return { ...fatal(cannotStart(inWords(warning))), notice: cause, afterSeconds: settings.startErrorSeconds };
  }
  // A service's `ready` fails until it is up.
  return { notice: warning?.reason === 'Unhealthy' ? undefined : cause };
}

/** For a Job that has no pod. */
export function judgeJob(
  job: V1Job,
  warning: CoreV1Event | undefined,
  settings: KubernetesSettings,
  now: number,
): Verdict {
  const end = endOfJob(job);
  if (end) return lost(`Job ${nameOf(job)} ended and its pod was deleted: ${inWords(end)}`);
  const cause = warning && inWords(warning);
  // The launch found room, but another pod took it first. The Job controller keeps trying.
  if (cause && isFullQuota(cause))
    return { notice: `waiting for quota: ${cause.replace(/pods "[^"]*"/, 'its pod')}`, queued: true };
  if (cause)
    return { ...fatal(`Job ${nameOf(job)} cannot create its pod: ${cause}`), afterSeconds: settings.startErrorSeconds };
  // A suspended Job is waiting in some other controller's queue.
  const late = !job.spec?.suspend && now - msOf(job.metadata?.creationTimestamp) >= settings.startSeconds * 1000;
  return late ? lost(`Job ${nameOf(job)} has no pod after ${settings.startSeconds} s`) : {};
}
