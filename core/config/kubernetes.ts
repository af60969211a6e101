import { z } from 'zod';
import { section } from '../schema';

/** The plane's own Secrets. They hold the database URL and forge credentials, so no run may name one. */
export const PLANE_SECRETS = ['tokens', 'memory', 'vcs', 'github-app', 'temporal'].map((end) => `metaprompt-${end}`);

const seconds = (fallback: number): z.ZodDefault<z.ZodInt> => z.int().min(1).default(fallback);
const stringMap = z.record(z.string(), z.string());
const quantities = z.record(z.string(), z.union([z.string(), z.number()]).transform(String));
const resources = section({ requests: quantities.optional(), limits: quantities.optional() });

const toleration = section({
  key: z.string().optional(),
  operator: z.enum(['Equal', 'Exists']).optional(),
  value: z.string().optional(),
  effect: z.enum(['NoSchedule', 'PreferNoSchedule', 'NoExecute']).optional(),
  tolerationSeconds: z.int().optional(),
});

/** Given under `kubernetes` for all harnesses, or on one harness, whose value then replaces it. */
const placementKeys = {
  resources: resources.optional(),
  nodeSelector: stringMap.optional(),
  tolerations: z.array(toleration).optional(),
  runtimeClassName: z.string().optional(),
};

const kubernetes = section({
  /** A context of the kubeconfig. Default: the pod's own ServiceAccount, or the current context. */
  context: z.string().optional(),
  image: section({ registry: z.string().default(''), tag: z.string().default('dev') }).prefault({}),
  pullPolicy: z.enum(['Always', 'IfNotPresent', 'Never']).default('IfNotPresent'),
  pullSecrets: z.array(z.string()).default([]),
  /** The chart's egress proxy, which is the way out for a run whose `network` is closed. */
  egressUrl: z.url({ protocol: /^http$/ }).optional(),
  serviceAccount: z.string().default('metaprompt-job'),
  /** More Secrets that no run may name, such as one with an outside database's URL. */
  planeSecrets: z.array(z.string()).default([]),
  /** With `tmpfs`, runs that ask for a volume get none: for clusters without a provisioner. */
  storageMode: z.enum(['pvc', 'tmpfs']).default('pvc'),
  storageClass: z.string().optional(),
  storageSize: z.string().default('10Gi'),
  /** Of the runner's own MCP server. With 0 it takes any free one. */
  childPort: z.int().min(0).max(65_535).default(3334),
  /** Of the model proxy's container. It names all four, since a ResourceQuota may ask for any of them. */
  proxyResources: resources.default({
    requests: { cpu: '20m', memory: '64Mi' },
    limits: { cpu: '500m', memory: '512Mi' },
  }),
  /** Of each service that is an image. */
  serviceResources: resources.default({
    requests: { cpu: '100m', memory: '256Mi' },
    limits: { cpu: '2', memory: '2Gi' },
  }),
  jobTtlSeconds: z.int().min(0).default(600),
  /** How long a pod may keep failing to pull its image or to find a Secret or ConfigMap. */
  startErrorSeconds: seconds(30),
  /** How long a pod may wait for a node. */
  scheduleSeconds: seconds(300),
  /** How long it may take from the pod's creation to its runner's first word. */
  startSeconds: seconds(900),
  /** How long a pod stays on a node that is not ready. */
  nodeLostSeconds: seconds(30),
  /** How long an API call may take. A watch is renewed after twice this, and dropped as mute after three times. */
  apiSeconds: seconds(10),
  sweepSeconds: seconds(10),
  ...placementKeys,
});

/** Top-level keys that only the kubernetes executor reads. */
export const kubernetesKeys = {
  namespace: z.string().default('metaprompt'),
  kubernetes: kubernetes.prefault({}),
  gitSync: section({
    enabled: z.boolean().default(false),
    hostPath: z.string().startsWith('/').default('/var/lib/metaprompt/repos'),
  }).prefault({}),
};

/** Keys of a `harnesses` entry that only the kubernetes executor reads. */
export const harnessPodKeys = {
  image: z.string().optional(),
  /** Each stands for the Secret `metaprompt-<name>`, whose keys become the harness's variables. */
  secrets: z.array(z.string()).optional(),
  /** Its own container gets the cloud role of the runs' ServiceAccount, which otherwise only the model proxy does. */
  cloudIdentity: z.boolean().optional(),
  ...placementKeys,
};

export type KubernetesSettings = z.infer<typeof kubernetes>;

/** By default, the Dockerfile's target for that harness. */
export function imageOf({ image }: KubernetesSettings, harness: { name: string; image?: string }): string {
  const target = ['shell', 'stub'].includes(harness.name) ? 'runner' : harness.name;
  return harness.image ?? `${image.registry ? `${image.registry}/` : ''}metaprompt-${target}:${image.tag}`;
}

/** Overlays from the plane's environment. */
export function kubernetesFromEnvironment(env: NodeJS.ProcessEnv): Record<string, unknown> {
  return {
    namespace: env.METAPROMPT_NAMESPACE || undefined,
    executor: env.METAPROMPT_IN_CLUSTER === '1' || env.METAPROMPT_KUBE_CONTEXT ? 'kubernetes' : undefined,
    gitSync: { enabled: env.METAPROMPT_GITSYNC === '1' || undefined },
    kubernetes: {
      context: env.METAPROMPT_KUBE_CONTEXT || undefined,
      storageClass: env.METAPROMPT_STORAGE_CLASS || undefined,
      storageSize: env.METAPROMPT_PVC_SIZE || undefined,
      serviceAccount: env.METAPROMPT_JOB_SA || undefined,
      pullPolicy: env.METAPROMPT_JOB_PULL_POLICY || undefined,
    },
  };
}
