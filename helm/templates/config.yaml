{{- $values := .Values }}
{{- $namespace := include "metaprompt.namespace" . }}
{{- $kubernetes := dict
  "image" (dict "registry" $values.image.registry "tag" (toString $values.image.tag))
  "pullPolicy" $values.image.pullPolicy
  "pullSecrets" $values.image.pullSecrets
  "serviceAccount" $values.serviceAccount.job
  "planeSecrets" (compact (list $values.auth.existingSecret $values.memory.existingSecret $values.vcs.existingSecret $values.temporal.credentials.secret $values.temporal.database.passwordSecret $values.memory.caSecret $values.temporal.database.caSecret))
  "storageMode" $values.storage.mode
  "storageSize" $values.storage.size
  "childPort" $values.mcp.childPort }}
{{- with $values.storage.storageClass }}{{ $_ := set $kubernetes "storageClass" . }}{{ end }}
{{- if include "metaprompt.hasEgress" . }}
  {{- $_ := set $kubernetes "egressUrl" (printf "http://metaprompt-egress.%s.svc:%d" $namespace (int $values.egress.port)) }}
{{- end }}
{{- $config := dict
  "executor" "kubernetes"
  "namespace" $namespace
  "planeUrl" (include "metaprompt.planeUrl" .)
  "kubernetes" (mergeOverwrite $kubernetes (deepCopy $values.runs))
  "gitSync" (pick $values.gitSync "enabled" "hostPath")
  "localAuth" $values.localAuth }}
{{- range $key := list "limits" "retention" "repos" "assets" "harnesses" "triggers" }}
  {{- with get $values $key }}{{ $_ := set $config $key . }}{{ end }}
{{- end }}
{{- if $values.auth.oidc.issuer }}{{ $_ := set $config "oidc" $values.auth.oidc }}{{ end }}
{{- with $values.auth.apps.github }}{{ $_ := set $config "github" . }}{{ end }}
{{- with $values.auth.apps.extras }}{{ $_ := set $config "oidcApps" (dict "apps" .) }}{{ end }}
{{- with $values.auth.apps.tokenFile }}{{ $_ := merge $config (dict "oidcApps" (dict "tokenFile" .)) }}{{ end }}
{{- with $values.bedrock.agentcore }}{{ $_ := set $config "agentcore" . }}{{ end }}
{{- if $values.memory.caSecret }}{{ $_ := set $config "database" (dict "caFile" "/etc/metaprompt/database/ca.crt") }}{{ end }}
{{- with $values.temporal.uiUrl }}{{ $_ := set $config "temporalUiUrl" . }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "metaprompt.metadata" (list . "metaprompt-config" "plane") | nindent 2 }}
data:
  config.json: |
    {{- mergeOverwrite $config (deepCopy $values.config) | toPrettyJson | nindent 4 }}
