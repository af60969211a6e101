import type { V1PodTemplateSpec, V1Toleration } from '@kubernetes/client-node';
import type { Config } from '../../../core/config';
import { keepsCloudIdentity } from '../../../core/harnesses/held-keys';
import type { Launch } from '../executor';
import { containersFor, initContainersFor, USER } from './containers';
import { mountsFor } from './mounts';
import { CONTAINER, labelsOf } from './names';

/** Kubernetes' own default leaves a pod on a dead node for five minutes. */
function withNodeLoss(tolerations: V1Toleration[], tolerationSeconds: number): V1Toleration[] {
  const unset = ['not-ready', 'unreachable']
    .map((state) => `node.kubernetes.io/${state}`)
    .filter((key) => !tolerations.some((toleration) => toleration.key === key));
  return [...tolerations, ...unset.map((key) => ({ key, operator: 'Exists', effect: 'NoExecute', tolerationSeconds }))];
}

/** Meets the `restricted` Pod Security level, unless the config mounts a host path. */
export function podTemplateFor(config: Config, launch: Launch, claimName: string | undefined): V1PodTemplateSpec {
  const { run, harness, attempt } = launch;
  const settings = config.kubernetes;
  const mounts = mountsFor(config, launch, claimName);
  const initContainers = initContainersFor(config, launch);
  const withoutRole = [...(keepsCloudIdentity(harness) ? [] : [CONTAINER]), ...initContainers.map(({ name }) => name)];
  return {
    metadata: {
      labels: labelsOf(run, attempt),
      annotations: {
        // Scaling a node down would cost the run an attempt.
        'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false',
        'karpenter.sh/do-not-disrupt': 'true',
        'kubectl.kubernetes.io/default-container': CONTAINER,
        // EKS gives every other container the ServiceAccount's role, by IRSA or Pod Identity, and that is a model key.
        ...(withoutRole.length > 0 && { 'eks.amazonaws.com/skip-containers': withoutRole.join(',') }),
      },
    },
    spec: {
      restartPolicy: 'Never',
      serviceAccountName: settings.serviceAccount,
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      // The pause process is then PID 1, and reaps what an agent's commands leave behind.
      shareProcessNamespace: true,
      terminationGracePeriodSeconds: Math.ceil(config.limits.stopGraceSeconds),
      imagePullSecrets: settings.pullSecrets.map((name) => ({ name })),
      nodeSelector: harness.nodeSelector ?? settings.nodeSelector,
      tolerations: withNodeLoss(harness.tolerations ?? settings.tolerations ?? [], settings.nodeLostSeconds),
      runtimeClassName: harness.runtimeClassName ?? settings.runtimeClassName,
      securityContext: {
        runAsNonRoot: true,
        runAsUser: USER,
        runAsGroup: USER,
        fsGroup: USER,
        // Otherwise each mount would change the mode of every file in the workspace.
        fsGroupChangePolicy: 'OnRootMismatch',
        seccompProfile: { type: 'RuntimeDefault' },
      },
      volumes: mounts.volumes,
      initContainers,
      containers: containersFor(config, launch, mounts),
    },
  };
}
