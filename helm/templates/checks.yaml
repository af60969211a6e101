{{- /* Rules that span several values, which the schema could only report obscurely. */ -}}
{{- $memory := .Values.memory }}
{{- $temporal := .Values.temporal }}
{{- if and (not $memory.enabled) (not $memory.url) (not $memory.existingSecret) }}
  {{- fail "memory.enabled is false, so set memory.url or memory.existingSecret to name your PostgreSQL" }}
{{- end }}
{{- if and $memory.enabled $memory.url }}
  {{- fail "memory.url names an outside PostgreSQL, so also set memory.enabled=false" }}
{{- end }}
{{- if and $memory.enabled $memory.caSecret }}
  {{- fail "memory.caSecret is for an outside PostgreSQL, so also set memory.enabled=false" }}
{{- end }}
{{- if and $memory.directUrl (or (not $memory.url) $memory.existingSecret) }}
  {{- fail "memory.directUrl goes with memory.url; with memory.existingSecret, put it there as direct-url" }}
{{- end }}
{{- if and $temporal.database.caSecret (not $temporal.database.host) }}
  {{- fail "temporal.database.caSecret is for an outside PostgreSQL, so also set temporal.database.host" }}
{{- end }}
{{- if and (not $temporal.enabled) (not $temporal.address) }}
  {{- fail "temporal.enabled is false, so set temporal.address to your server's host:port" }}
{{- end }}
{{- if and $temporal.enabled $temporal.address }}
  {{- fail "temporal.address names an outside server, so also set temporal.enabled=false" }}
{{- end }}
{{- if and $temporal.enabled (not $memory.enabled) (not (and $temporal.database.host $temporal.database.user $temporal.database.passwordSecret)) }}
  {{- fail "the bundled Temporal has no PostgreSQL: set temporal.database.host, .user and .passwordSecret, or use an outside Temporal" }}
{{- end }}
{{- with $temporal.credentials }}
  {{- if ne (empty .secret) (not (or .apiKey .ca .clientCertificate)) }}
    {{- fail "temporal.credentials needs both a secret and at least one of apiKey, ca and clientCertificate" }}
  {{- end }}
{{- end }}
{{- range $key := list "staticUsers" "runTokenSecret" "vcsSecrets" }}
  {{- if hasKey $.Values.config $key }}
    {{- fail (printf "config.%s would put a credential in a ConfigMap; use the auth and vcs values" $key) }}
  {{- end }}
{{- end }}
{{- range $github := list .Values.auth.apps.github (.Values.config.github | default dict) }}
  {{- if or $github.privateKey $github.webhookSecret }}
    {{- fail "the GitHub App's privateKey and webhookSecret would put a credential in a ConfigMap; use the Secret metaprompt-github-app" }}
  {{- end }}
{{- end }}
{{- range .Values.repos }}
  {{- if regexMatch "^https?://[^/]*@" .url }}
    {{- fail (printf "the url of repo %s would put a credential in a ConfigMap; use vcs.secrets" .name) }}
  {{- end }}
{{- end }}
{{- with include "metaprompt.hostPaths" . }}
  {{- $namespace := include "metaprompt.namespace" $ }}
  {{- $level := dig "metadata" "labels" "pod-security.kubernetes.io/enforce" "privileged" (lookup "v1" "Namespace" "" $namespace) }}
  {{- if ne $level "privileged" }}
    {{- fail (printf "host paths (%s) are not allowed at Pod Security level %s; to lower it: kubectl label --overwrite namespace %s pod-security.kubernetes.io/enforce=privileged" . $level $namespace) }}
  {{- end }}
{{- end }}
