{{- if not .Values.auth.existingSecret }}
{{- $adminToken := include "metaprompt.keptOrRandom" (list . "metaprompt-tokens" "admin-token") }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "metaprompt.metadata" (list . "metaprompt-tokens" "plane") | nindent 2 }}
data:
  run-token-secret: {{ include "metaprompt.keptOrRandom" (list . "metaprompt-tokens" "run-token-secret") | b64enc | quote }}
  metrics-token: {{ include "metaprompt.keptOrRandom" (list . "metaprompt-tokens" "metrics-token") | b64enc | quote }}
  admin-token: {{ b64enc $adminToken | quote }}
  static-users.json: {{ append .Values.auth.staticUsers (dict "user" "admin" "token" $adminToken "admin" true) | toJson | b64enc | quote }}
{{- end }}

{{- if not .Values.memory.existingSecret }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "metaprompt.metadata" (list . "metaprompt-memory" "plane") | nindent 2 }}
  {{- if .Values.memory.enabled }}
  annotations:
    # The database's volume outlives an uninstall, and is no use without its password.
    helm.sh/resource-policy: keep
  {{- end }}
data:
  {{- if .Values.memory.enabled }}
  {{- $postgres := .Values.memory.postgres }}
  {{- $password := $postgres.password | default (include "metaprompt.keptOrRandom" (list . "metaprompt-memory" "password")) }}
  {{- $escaped := urlquery $password | replace "+" "%20" }}
  password: {{ b64enc $password | quote }}
  database-url: {{ printf "postgres://%s:%s@metaprompt-postgres:5432/%s" $postgres.user $escaped $postgres.database | b64enc | quote }}
  {{- else }}
  database-url: {{ b64enc .Values.memory.url | quote }}
  {{- with .Values.memory.directUrl }}
  direct-url: {{ b64enc . | quote }}
  {{- end }}
  {{- end }}
{{- end }}

{{- if not .Values.vcs.existingSecret }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "metaprompt.metadata" (list . "metaprompt-vcs" "plane") | nindent 2 }}
data:
  config.json: {{ dict "vcsSecrets" .Values.vcs.secrets | toJson | b64enc | quote }}
  {{- range $repo, $secret := .Values.vcs.secrets }}
  {{- with $secret.token }}
  {{ printf "token-%s" $repo | quote }}: {{ b64enc . | quote }}
  {{- end }}
  {{- end }}
{{- end }}
