{{- if .Values.temporal.enabled }}
{{- $temporal := .Values.temporal }}
{{- $database := $temporal.database }}
{{- $host := $database.host | default "metaprompt-postgres" }}
{{- $user := $database.user | default .Values.memory.postgres.user }}
{{- $passwordSecret := $database.passwordSecret | default (include "metaprompt.databaseSecret" .) }}
{{- $caSecret := $database.caSecret | default .Values.memory.caSecret }}
{{- $tls := or $database.tls (not (empty $caSecret)) }}
{{- $verifyHost := and $database.verifyHost (not (empty $caSecret)) }}
{{- $selector := include "metaprompt.selector" (list . "temporal") }}
{{- $files := (.Files.Glob "files/temporal-*").AsConfig }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "metaprompt.metadata" (list . "metaprompt-temporal" "temporal") | nindent 2 }}
data:
  {{- $files | nindent 2 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "metaprompt.metadata" (list . "metaprompt-temporal" "temporal") | nindent 2 }}
spec:
  selector:
    {{- $selector | nindent 4 }}
  ports:
    - { name: grpc, port: 7233 }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "metaprompt.metadata" (list . "metaprompt-temporal" "temporal") | nindent 2 }}
spec:
  replicas: 1
  strategy: { type: Recreate }
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- $selector | nindent 8 }}
      annotations:
        checksum/files: {{ sha256sum $files | quote }}
    spec:
      {{- include "metaprompt.podDefaults" (list . 1000) | nindent 6 }}
      automountServiceAccountToken: false
      initContainers:
        - name: schema
          image: {{ quote $temporal.toolsImage }}
          command: [sh, /etc/metaprompt/temporal-schema.sh]
          env:
            - { name: SQL_HOST, value: {{ quote $host }} }
            - { name: SQL_PORT, value: {{ quote $database.port }} }
            - { name: SQL_USER, value: {{ quote $user }} }
            - { name: SQL_TLS, value: {{ quote $tls }} }
            - { name: SQL_TLS_DISABLE_HOST_VERIFICATION, value: {{ not $verifyHost | quote }} }
            {{- if $caSecret }}
            - { name: SQL_TLS_CA_FILE, value: /etc/database/ca.crt }
            - { name: SQL_TLS_SERVER_NAME, value: {{ quote $host }} }
            {{- end }}
            {{- include "metaprompt.fromSecret" (list "SQL_PASSWORD" $passwordSecret "password") | nindent 12 }}
          resources: {{ toJson $temporal.resources }}
          {{- include "metaprompt.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - { name: files, mountPath: /etc/metaprompt }
            {{- if $caSecret }}
            - { name: database-ca, mountPath: /etc/database, readOnly: true }
            {{- end }}
      containers:
        - name: server
          image: {{ quote $temporal.image }}
          ports:
            - { name: grpc, containerPort: 7233 }
          env:
            - { name: DB, value: postgres12 }
            - { name: POSTGRES_SEEDS, value: {{ quote $host }} }
            - { name: DB_PORT, value: {{ quote $database.port }} }
            - { name: POSTGRES_USER, value: {{ quote $user }} }
            {{- include "metaprompt.fromSecret" (list "POSTGRES_PWD" $passwordSecret "password") | nindent 12 }}
            - { name: SQL_TLS_ENABLED, value: {{ quote $tls }} }
            {{- if $caSecret }}
            - { name: SQL_CA, value: /etc/database/ca.crt }
            - { name: SQL_HOST_VERIFICATION, value: {{ quote $verifyHost }} }
            - { name: SQL_HOST_NAME, value: {{ quote $host }} }
            {{- end }}
            - { name: NUM_HISTORY_SHARDS, value: {{ quote $temporal.historyShards }} }
            - { name: DYNAMIC_CONFIG_FILE_PATH, value: /etc/metaprompt/temporal-dynamic.yaml }
            - { name: BIND_ON_IP, value: 0.0.0.0 }
            - name: TEMPORAL_BROADCAST_ADDRESS
              valueFrom:
                fieldRef: { fieldPath: status.podIP }
          startupProbe:
            tcpSocket: { port: grpc }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            tcpSocket: { port: grpc }
            failureThreshold: 6
          resources: {{ toJson $temporal.resources }}
          {{- include "metaprompt.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - { name: files, mountPath: /etc/metaprompt }
            - { name: tmp, mountPath: /tmp }
            {{- if $caSecret }}
            - { name: database-ca, mountPath: /etc/database, readOnly: true }
            {{- end }}
        # Keeps the pod out of its Service until the namespace exists. It also has the `temporal` command for operators.
        - name: tools
          image: {{ quote $temporal.toolsImage }}
          command: [sh, -c, 'trap exit TERM; (sh /etc/metaprompt/temporal-namespace.sh && touch /tmp/ready; sleep infinity) & wait']
          env:
            - { name: TEMPORAL_ADDRESS, value: "127.0.0.1:7233" }
            - { name: TEMPORAL_NAMESPACE, value: {{ quote $temporal.namespace }} }
            - { name: RETENTION, value: {{ quote $temporal.retention }} }
          # A readiness probe would go on for ever, and take Temporal out of its Service whenever a busy node made it late.
          startupProbe:
            exec: { command: [test, -f, /tmp/ready] }
            periodSeconds: 3
            timeoutSeconds: 5
            failureThreshold: 600
          resources:
            requests: { cpu: 10m, memory: 32Mi, ephemeral-storage: 64Mi }
            limits: { memory: 256Mi }
          {{- include "metaprompt.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - { name: files, mountPath: /etc/metaprompt }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: files, configMap: { name: metaprompt-temporal } }
        {{- with $caSecret }}
        - name: database-ca
          secret:
            secretName: {{ quote . }}
            items: [{ key: ca.crt, path: ca.crt }]
        {{- end }}
        - { name: tmp, emptyDir: {} }
{{- end }}
