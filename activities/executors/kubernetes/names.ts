import type { KubernetesObject } from '@kubernetes/client-node';
import { sha256 } from '../../../core/host/ids';
import type { RunRecord } from '../../../core/runs/run';

const MANAGED_BY = { key: 'app.kubernetes.io/managed-by', value: 'metaprompt-harnessjob' };
const RUN = 'metaprompt/run';
const ATTEMPT = 'metaprompt/attempt';
const VALID_LABEL = /^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/;

export const CONTAINER = 'harness';
export const PROXY_CONTAINER = 'model-proxy';
export const TOOLBOX_CONTAINER = 'toolbox';
export const IMAGE_CHECK_CONTAINER = 'image-check';
export const OURS = `${MANAGED_BY.key}=${MANAGED_BY.value}`;

/** Any text as a label value. Text that has to change gets a hash, so that two names stay two. */
export function labelValue(text: string): string {
  if (VALID_LABEL.test(text)) return text;
  const readable = text.replace(/[^\w.-]+/g, '-').replace(/^[_.-]+/, '');
  return [readable.slice(0, 54), sha256(text).slice(0, 8)].filter(Boolean).join('-');
}

export function labelsOf(run: RunRecord, attempt?: number): Record<string, string> {
  const labels = {
    'app.kubernetes.io/part-of': 'metaprompt',
    [MANAGED_BY.key]: MANAGED_BY.value,
    [RUN]: run.id,
    [ATTEMPT]: attempt,
    'metaprompt/owner': run.owner,
    'metaprompt/harness': run.harness,
    'metaprompt/root': run.rootRunId,
    'metaprompt/depth': run.ancestors.length,
    'metaprompt/kind': run.kind,
    'metaprompt/parent': run.parentRunId,
    'metaprompt/step': run.spawnKey,
    'metaprompt/session': run.kind === 'session' ? run.id : undefined,
  };
  return Object.fromEntries(
    Object.entries(labels).flatMap(([key, value]) => (value === undefined ? [] : [[key, labelValue(String(value))]])),
  );
}

/** Text for a container's variable or command, in which the kubelet would expand $(NAME). */
export const literal = (text: string): string => text.split('$').join('$$');

export const ofRun = (runId: string): string => `${OURS},${RUN}=${runId}`;
export const nameOf = (object: KubernetesObject): string => object.metadata?.name ?? '';
export const runIdOf = (object: KubernetesObject): string | undefined => object.metadata?.labels?.[RUN];
export const attemptOf = (object: KubernetesObject): number => Number(object.metadata?.labels?.[ATTEMPT]);
export const isDeleted = (object: KubernetesObject): boolean => Boolean(object.metadata?.deletionTimestamp);

/** Times are dates in a list's items, and text in a watch's. */
export function msOf(time: Date | string | undefined): number {
  return time ? new Date(time).getTime() : 0;
}
