{{- if .Values.memory.enabled }}
{{- $postgres := .Values.memory.postgres }}
{{- $selector := include "metaprompt.selector" (list . "postgres") }}
apiVersion: v1
kind: Service
metadata:
  {{- include "metaprompt.metadata" (list . "metaprompt-postgres" "postgres") | nindent 2 }}
spec:
  selector:
    {{- $selector | nindent 4 }}
  ports:
    - { name: postgres, port: 5432 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "metaprompt.metadata" (list . "metaprompt-postgres" "postgres") | nindent 2 }}
spec:
  serviceName: metaprompt-postgres
  replicas: 1
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- $selector | nindent 8 }}
    spec:
      {{- include "metaprompt.podDefaults" (list . 999) | nindent 6 }}
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      containers:
        - name: postgres
          image: {{ quote $postgres.image }}
          args: [-c, max_connections=300]
          ports:
            - { name: postgres, containerPort: 5432 }
          env:
            - { name: POSTGRES_USER, value: {{ quote $postgres.user }} }
            - { name: POSTGRES_DB, value: {{ quote $postgres.database }} }
            {{- include "metaprompt.fromSecret" (list "POSTGRES_PASSWORD" (include "metaprompt.databaseSecret" .) "password") | nindent 12 }}
            # Below the mount point, which belongs to root and may hold lost+found.
            - { name: PGDATA, value: /var/lib/postgresql/data/pgdata }
          # A readiness probe would take the only database out of its Service whenever a busy node made it late.
          # Over TCP, as the image's first-time set-up listens on the socket alone. Recovery after a crash may be long.
          startupProbe:
            exec: { command: [pg_isready, --host, 127.0.0.1, --username, {{ quote $postgres.user }}, --dbname, {{ quote $postgres.database }}] }
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 4320
          resources: {{ toJson $postgres.resources }}
          {{- include "metaprompt.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - { name: data, mountPath: /var/lib/postgresql/data }
            - { name: socket, mountPath: /var/run/postgresql }
            - { name: shared-memory, mountPath: /dev/shm }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: socket, emptyDir: {} }
        - { name: shared-memory, emptyDir: { medium: Memory } }
        - { name: tmp, emptyDir: {} }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $postgres.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: { storage: {{ quote $postgres.storageSize }} }
{{- end }}
