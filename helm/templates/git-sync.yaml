{{- if .Values.gitSync.enabled }}
{{- $gitSync := .Values.gitSync }}
{{- $selector := include "metaprompt.selector" (list . "git-sync") }}
{{- $repos := list }}
{{- range .Values.repos }}{{ if regexMatch "^(https?|git)://" .url }}{{ $repos = append $repos . }}{{ end }}{{ end }}
{{- if not $repos }}{{ fail "gitSync.enabled needs an entry in repos with an https URL" }}{{ end }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "metaprompt.metadata" (list . "metaprompt-git-sync" "git-sync") | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- $selector | nindent 8 }}
    spec:
      {{- include "metaprompt.podDefaults" (list . 65533) | nindent 6 }}
      automountServiceAccountToken: false
      nodeSelector: {{ .Values.runs.nodeSelector | default dict | toJson }}
      tolerations: {{ .Values.runs.tolerations | default list | toJson }}
      # The kubelet makes host folders for root.
      initContainers:
        - name: own-folders
          image: {{ quote $gitSync.image }}
          command: [chown, "65533:65533"{{ range $index, $_ := $repos }}, /repos/{{ $index }}{{ end }}]
          securityContext:
            runAsNonRoot: false
            runAsUser: 0
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL], add: [CHOWN] }
          volumeMounts:
            {{- range $index, $_ := $repos }}
            - { name: repo-{{ $index }}, mountPath: /repos/{{ $index }} }
            {{- end }}
      containers:
        {{- range $index, $repo := $repos }}
        {{- $period := .period | default "60s" | toString }}
        - name: repo-{{ $index }}
          image: {{ quote $gitSync.image }}
          args:
            - {{ printf "--repo=%s" .url | quote }}
            - {{ printf "--ref=%s" (.ref | default "HEAD") | quote }}
            - {{ printf "--period=%s" (regexReplaceAll "^([0-9]+)$" $period "${1}s") | quote }}
            - {{ printf "--stale-worktree-timeout=%s" $gitSync.staleWorktreeTimeout | quote }}
            - --root=/repo
            - --link=current
            - --depth=0
            - --submodules=off
            - --max-failures=-1
            - --sync-timeout=30m
          {{- if or $.Values.vcs.existingSecret (dig .name "token" "" $.Values.vcs.secrets) }}
          env:
            - { name: GITSYNC_USERNAME, value: x-access-token }
            {{- include "metaprompt.fromSecret" (list "GITSYNC_PASSWORD" (include "metaprompt.vcsSecret" $) (printf "token-%s" .name)) | nindent 12 }}
          {{- end }}
          resources:
            requests: { cpu: 10m, memory: 64Mi, ephemeral-storage: 64Mi }
          {{- include "metaprompt.containerSecurity" $ | nindent 10 }}
          volumeMounts:
            - { name: repo-{{ $index }}, mountPath: /repo }
            - { name: tmp, mountPath: /tmp, subPath: repo-{{ $index }} }
        {{- end }}
      volumes:
        - { name: tmp, emptyDir: {} }
        {{- range $index, $repo := $repos }}
        - name: repo-{{ $index }}
          hostPath: { path: {{ printf "%s/%s" $gitSync.hostPath .name | quote }}, type: DirectoryOrCreate }
        {{- end }}
{{- end }}
