# Where the plane and its runs live. Default: the release's namespace. One plane to a namespace.
namespace: ""

# Images are <registry>/metaprompt-<target of the Dockerfile>:<tag>.
image:
  registry: ""
  tag: dev
  pullPolicy: IfNotPresent
  pullSecrets: []

# The gateway. Its ephemeral storage, like the worker's, holds a mirror of each repository.
mcp:
  replicaCount: 1
  port: 3333
  # Of the MCP server inside each run's pod.
  childPort: 3334
  service:
    type: ClusterIP
    annotations: {}
  resources:
    requests: { cpu: 100m, memory: 256Mi, ephemeral-storage: 4Gi }
    limits: { memory: 2Gi }

worker:
  replicaCount: 1
  resources:
    requests: { cpu: 200m, memory: 512Mi, ephemeral-storage: 4Gi }
    limits: { memory: 2Gi }

# For the pods of both the gateway and the worker.
plane:
  env: []
  envFrom: []
  nodeSelector: {}
  tolerations: []
  podAnnotations: {}
  # How long a gateway or a worker may take to start, with any migration of the database, before it is restarted.
  startupSeconds: 1800

# For the pods of runs: the `kubernetes` key of the config. The keys in comments show their defaults.
runs:
  # Of the `harness` container.
  resources:
    requests: { cpu: 250m, memory: 512Mi }
    limits: { memory: 4Gi }
  # nodeSelector, tolerations and runtimeClassName are as in a pod's spec.
  # An entry of `harnesses` can override those three, and `resources`.
  #
  # Of the `model-proxy` container, and of each service that is an image.
  # proxyResources: { requests: { cpu: 20m, memory: 64Mi }, limits: { cpu: 500m, memory: 512Mi } }
  # serviceResources: { requests: { cpu: 100m, memory: 256Mi }, limits: { cpu: 2, memory: 2Gi } }
  #
  # startErrorSeconds: 30   how long a pull, a Secret or a ConfigMap may keep failing
  # scheduleSeconds: 300    how long a pod may wait for a node; raise it for a slow autoscaler
  # startSeconds: 900       how long a pod may take to start its runner
  # nodeLostSeconds: 30     how long a pod stays on a node that is not ready
  # jobTtlSeconds: 600      how long finished Jobs and HarnessJobs stay

auth:
  # [{user, token, groups, admin}]. A user "admin" with a generated token is always added.
  staticUsers: []
  # Your own Secret with `run-token-secret`, `static-users.json` and, to be scraped, `metrics-token`, in place of metaprompt-tokens.
  existingSecret: ""
  # The config's `oidc` key. It is left out while it has no issuer.
  oidc: {}
  apps:
    # The config's `github` key, such as {appId}. Put the App's `private-key` and `webhook-secret` in
    # a Secret of your own named metaprompt-github-app.
    github: {}
    # The config's `oidcApps.apps`.
    extras: []
    # For their token exchanges: where the gateway gets a ServiceAccount token for this audience,
    # such as /var/run/secrets/metaprompt/token.
    tokenFile: ""
    audience: metaprompt

serviceAccount:
  mcp: metaprompt-mcp
  job: metaprompt-job
  # Of the plane's ServiceAccount.
  annotations: {}

bedrock:
  enabled: false
  region: us-east-1
  # The config's `agentcore` key.
  agentcore: {}
  serviceAccount:
    # Of the runs' ServiceAccount.
    annotations: {}

storage:
  # tmpfs gives no run a volume, for clusters that cannot provision one.
  mode: pvc
  storageClass: ""
  size: 10Gi

# Keys of the plane's config. An empty list leaves its default.
limits: {}
retention: {}
repos: []
assets: []
harnesses: []
triggers: []
# Any other key of the plane's config. It lands in a ConfigMap, so put no credential here.
config: {}

vcs:
  # {<repo>: {token} or {sshKey, knownHosts}}, kept in the Secret metaprompt-vcs.
  secrets: {}
  # Your own Secret with `config.json` as {"vcsSecrets": {...}} and, for git-sync, `token-<repo>`.
  existingSecret: ""

# These two, like a `hostPath:` asset, need the `privileged` Pod Security level.
gitSync:
  enabled: false
  image: registry.k8s.io/git-sync/git-sync:v4.5.0
  hostPath: /var/lib/metaprompt/repos
  staleWorktreeTimeout: 1h
localAuth:
  mounts: []

networkPolicy:
  enabled: true
  # More egress rules for runs, such as one for a model endpoint on a private address.
  extraEgress: []
  # More ranges that runs may not reach, such as that of an outside database with a public address.
  blockedCidrs: []

# The proxy through which runs with a closed `network` go out. It is there while networkPolicy is enabled.
egress:
  replicaCount: 1
  port: 3128
  # Such as HTTPS_PROXY, if the cluster has a proxy of its own.
  env: []
  resources:
    requests: { cpu: 50m, memory: 96Mi, ephemeral-storage: 64Mi }
    limits: { memory: 512Mi }

monitoring:
  # A PodMonitor and a PrometheusRule. They need the Prometheus Operator.
  podMonitor: false
  alerts: false
  # Of those two, such as the `release` label that your Prometheus selects.
  labels: {}
  # A ConfigMap with the label that Grafana's sidecar looks for.
  dashboard: true
  # The pods that may reach a worker's /metrics, as NetworkPolicy peers. They still need the token.
  scrapers:
    - namespaceSelector: {}
      podSelector:
        matchLabels: { app.kubernetes.io/name: prometheus }
  # Where traces go, such as http://collector.monitoring:4318. Other OTEL_* variables belong in plane.env.
  otlpEndpoint: ""

# The plane's database.
memory:
  # false: use an outside PostgreSQL, by `url` or by `existingSecret`.
  enabled: true
  url: ""
  # If `url` is a pooler's in transaction mode: the same database without it.
  directUrl: ""
  # Your own Secret with `database-url`, perhaps `direct-url` and, for a bundled server, `password`, in place of metaprompt-memory.
  existingSecret: ""
  # Your own Secret with `ca.crt`, the CA of an outside server.
  caSecret: ""
  # hash, openai or ollama, and the length of its vectors. Empty leaves the default.
  embeddingProvider: ""
  embeddingDim: 0
  postgres:
    image: pgvector/pgvector:pg17
    user: metaprompt
    database: metaprompt
    # Default: generated. It is set when the database is first made; changing it here does not change it there.
    password: ""
    storageSize: 20Gi
    storageClass: ""
    resources:
      requests: { cpu: 200m, memory: 512Mi, ephemeral-storage: 512Mi }

temporal:
  # false: use an outside server, at `address`.
  enabled: true
  address: ""
  namespace: default
  tls: false
  serverName: ""
  # Your own Secret, and which of `api-key`, `ca.crt` and `tls.crt` with `tls.key` it holds.
  credentials:
    secret: ""
    apiKey: false
    ca: false
    clientCertificate: false
  # Where people reach the UI, for the links that the CLI prints.
  uiUrl: ""

  # The rest is for the bundled server.
  image: temporalio/server:1.31.2
  toolsImage: temporalio/admin-tools:1.31.2
  # How long a closed workflow can be looked at.
  retention: 336h
  # Cannot change after the first start.
  historyShards: 32
  # Default: the bundled PostgreSQL. `passwordSecret` names a Secret with the key `password`.
  database:
    host: ""
    port: 5432
    user: ""
    passwordSecret: ""
    tls: false
    # A Secret with `ca.crt`, which turns `tls` on. Default: memory.caSecret.
    caSecret: ""
    # With a CA, whether the certificate must also name `host`.
    verifyHost: true
  resources:
    requests: { cpu: 200m, memory: 512Mi, ephemeral-storage: 256Mi }
  ui:
    enabled: true
    image: temporalio/ui:2.49.1
