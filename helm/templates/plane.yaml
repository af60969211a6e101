{{- $values := .Values }}
{{- $image := printf "%s/metaprompt-plane:%v" $values.image.registry $values.image.tag | trimPrefix "/" }}
{{- $credentials := $values.temporal.credentials }}
{{- /* Of the values, since generated secrets differ from one rendering to the next. */}}
{{- $checksum := print (include (print .Template.BasePath "/config.yaml") .) (toJson (list $values.auth $values.vcs $values.memory.url $values.memory.directUrl)) | sha256sum }}
{{- $bundled := list }}
{{- if $values.memory.enabled }}{{ $bundled = append $bundled "metaprompt-postgres:5432" }}{{ end }}
{{- if $values.temporal.enabled }}{{ $bundled = append $bundled "metaprompt-temporal:7233" }}{{ end }}

{{- range $role, $key := dict "gateway" "mcp" "worker" "worker" }}
{{- $own := get $values $key }}
{{- $name := printf "metaprompt-%s" $key }}
{{- $tokenFile := and (eq $role "gateway") $values.auth.apps.tokenFile }}
{{- $selector := include "metaprompt.selector" (list $ $role) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "metaprompt.metadata" (list $ $name $role) | nindent 2 }}
spec:
  replicas: {{ $own.replicaCount }}
  # A start's own time, and Kubernetes' default for the rest. Sooner, "helm --wait" would give up on a long migration.
  progressDeadlineSeconds: {{ add ($values.plane.startupSeconds | default 1800) 600 }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- $selector | nindent 8 }}
      annotations: {{ merge (dict "checksum/config" $checksum) $values.plane.podAnnotations | toJson }}
    spec:
      {{- include "metaprompt.podDefaults" (list $ 1000) | nindent 6 }}
      serviceAccountName: {{ quote $values.serviceAccount.mcp }}
      # Only the worker calls the Kubernetes API.
      automountServiceAccountToken: {{ eq $role "worker" }}
      # The pause process is then PID 1, and reaps what git leaves behind.
      shareProcessNamespace: true
      terminationGracePeriodSeconds: 60
      nodeSelector: {{ toJson $values.plane.nodeSelector }}
      tolerations: {{ toJson $values.plane.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- $selector | nindent 14 }}
      {{- with $bundled }}
      # Spares a first install the back-off of a crash loop.
      initContainers:
        - name: await-services
          image: {{ quote $image }}
          imagePullPolicy: {{ $values.image.pullPolicy }}
          command: [node, --input-type=module, --eval, {{ $.Files.Get "files/await-ports.mjs" | toJson }}]
          args: {{ toJson . }}
          resources: {{ toJson $own.resources }}
          {{- include "metaprompt.containerSecurity" $ | nindent 10 }}
      {{- end }}
      containers:
        - name: {{ $role }}
          image: {{ quote $image }}
          imagePullPolicy: {{ $values.image.pullPolicy }}
          command: [node, /opt/metaprompt/dist/cli.mjs, up, --role, {{ $role }}, --host, 0.0.0.0]
          ports:
            - { name: http, containerPort: {{ $values.mcp.port }} }
          envFrom: {{ toJson $values.plane.envFrom }}
          env:
            - { name: PORT, value: {{ quote $values.mcp.port }} }
            - { name: HOME, value: /var/lib/metaprompt }
            - { name: METAPROMPT_HOME, value: /var/lib/metaprompt/plane }
            - { name: METAPROMPT_IN_CLUSTER, value: "1" }
            - { name: METAPROMPT_CONFIG_FILE, value: /etc/metaprompt/config.json }
            - { name: METAPROMPT_STATIC_USERS_FILE, value: /etc/metaprompt/static-users.json }
            {{- include "metaprompt.fromSecret" (list "METAPROMPT_CONFIG" (include "metaprompt.vcsSecret" $) "config.json") | nindent 12 }}
            {{- include "metaprompt.fromSecret" (list "METAPROMPT_RUN_TOKEN_SECRET" (include "metaprompt.tokensSecret" $) "run-token-secret") | nindent 12 }}
            {{- include "metaprompt.fromSecret" (list "DATABASE_URL" (include "metaprompt.databaseSecret" $) "database-url") | nindent 12 }}
            - name: DATABASE_DIRECT_URL
              valueFrom:
                secretKeyRef: { name: {{ include "metaprompt.databaseSecret" $ | quote }}, key: direct-url, optional: true }
            - name: METAPROMPT_METRICS_TOKEN
              valueFrom:
                secretKeyRef: { name: {{ include "metaprompt.tokensSecret" $ | quote }}, key: metrics-token, optional: true }
            {{- with $values.monitoring.otlpEndpoint }}
            - { name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ quote . }} }
            - { name: OTEL_SERVICE_NAME, value: metaprompt-{{ $role }} }
            {{- end }}
            {{- range $variable, $key := dict "APP_PRIVATE_KEY" "private-key" "WEBHOOK_SECRET" "webhook-secret" }}
            - name: METAPROMPT_GITHUB_{{ $variable }}
              valueFrom:
                secretKeyRef: { name: metaprompt-github-app, key: {{ $key }}, optional: true }
            {{- end }}
            - { name: TEMPORAL_ADDRESS, value: {{ $values.temporal.address | default "metaprompt-temporal:7233" | quote }} }
            - { name: TEMPORAL_NAMESPACE, value: {{ quote $values.temporal.namespace }} }
            {{- if or $values.temporal.tls $credentials.secret }}
            - { name: TEMPORAL_TLS, value: "1" }
            {{- end }}
            {{- with $values.temporal.serverName }}
            - { name: TEMPORAL_TLS_SERVER_NAME, value: {{ quote . }} }
            {{- end }}
            {{- if $credentials.apiKey }}
            {{- include "metaprompt.fromSecret" (list "TEMPORAL_API_KEY" $credentials.secret "api-key") | nindent 12 }}
            {{- end }}
            {{- if $credentials.ca }}
            - { name: TEMPORAL_TLS_SERVER_CA_CERT_PATH, value: /etc/metaprompt/temporal/ca.crt }
            {{- end }}
            {{- if $credentials.clientCertificate }}
            - { name: TEMPORAL_TLS_CLIENT_CERT_PATH, value: /etc/metaprompt/temporal/tls.crt }
            - { name: TEMPORAL_TLS_CLIENT_KEY_PATH, value: /etc/metaprompt/temporal/tls.key }
            {{- end }}
            {{- if $values.bedrock.enabled }}
            - { name: METAPROMPT_BEDROCK, value: "1" }
            - { name: AWS_REGION, value: {{ quote $values.bedrock.region }} }
            {{- end }}
            {{- with $values.memory.embeddingProvider }}
            - { name: METAPROMPT_EMBEDDING_PROVIDER, value: {{ quote . }} }
            {{- end }}
            {{- with $values.memory.embeddingDim }}
            - { name: METAPROMPT_EMBEDDING_DIM, value: {{ quote . }} }
            {{- end }}
            {{- range $values.plane.env }}
            - {{ toJson . }}
            {{- end }}
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: {{ div ($values.plane.startupSeconds | default 1800) 2 }}
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 10
            failureThreshold: 6
          {{- if eq $role "gateway" }}
          # It serves on until the Service has stopped sending it calls.
          lifecycle:
            preStop:
              exec: { command: [sleep, "5"] }
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{ toJson $own.resources }}
          {{- include "metaprompt.containerSecurity" $ | nindent 10 }}
          volumeMounts:
            - { name: config, mountPath: /etc/metaprompt, readOnly: true }
            - { name: home, mountPath: /var/lib/metaprompt }
            - { name: tmp, mountPath: /tmp }
            {{- with $tokenFile }}
            - { name: identity, mountPath: {{ dir . | quote }}, readOnly: true }
            {{- end }}
      volumes:
        {{- with $tokenFile }}
        # With an audience of its own, so that whoever it is shown to cannot use it on the API server.
        - name: identity
          projected:
            sources:
              - serviceAccountToken: { path: {{ base . | quote }}, audience: {{ quote $values.auth.apps.audience }} }
        {{- end }}
        - { name: home, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
        - name: config
          projected:
            sources:
              - configMap: { name: metaprompt-config }
              - secret:
                  name: {{ include "metaprompt.tokensSecret" $ | quote }}
                  items: [{ key: static-users.json, path: static-users.json }]
              {{- with $values.memory.caSecret }}
              - secret:
                  name: {{ quote . }}
                  items: [{ key: ca.crt, path: database/ca.crt }]
              {{- end }}
              {{- if or $credentials.ca $credentials.clientCertificate }}
              - secret:
                  name: {{ quote $credentials.secret }}
                  items:
                    {{- if $credentials.ca }}
                    - { key: ca.crt, path: temporal/ca.crt }
                    {{- end }}
                    {{- if $credentials.clientCertificate }}
                    - { key: tls.crt, path: temporal/tls.crt }
                    - { key: tls.key, path: temporal/tls.key }
                    {{- end }}
              {{- end }}
{{- if gt (int $own.replicaCount) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "metaprompt.metadata" (list $ $name $role) | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
{{- end }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "metaprompt.metadata" (list . "metaprompt-mcp" "gateway") | nindent 2 }}
  annotations: {{ toJson $values.mcp.service.annotations }}
spec:
  type: {{ $values.mcp.service.type }}
  selector:
    {{- include "metaprompt.selector" (list . "gateway") | nindent 4 }}
  ports:
    - { name: http, port: {{ $values.mcp.port }}, targetPort: http }
