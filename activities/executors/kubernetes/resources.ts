import type { V1ResourceRequirements } from '@kubernetes/client-node';

const DISK = 'ephemeral-storage';

/** For `/tmp` and the container's log, unless said otherwise. The workspace and the home are on the run's volume. */
export const DISK_REQUESTS = { runner: '2Gi', runnerAndToolbox: '4Gi', proxy: '64Mi', service: '1Gi' };

/** A pod that asks for no disk is the first to be evicted from a full node, and GKE Autopilot evicts it at 1 GiB. */
export function withDisk(resources: V1ResourceRequirements = {}, request: string): V1ResourceRequirements {
  // A limit alone is also the request.
  if (resources.limits?.[DISK]) return resources;
  return { ...resources, requests: { [DISK]: request, ...resources.requests } };
}
