{{- if and .Values.temporal.enabled .Values.temporal.ui.enabled }}
{{- $selector := include "metaprompt.selector" (list . "temporal-ui") }}
apiVersion: v1
kind: Service
metadata:
  {{- include "metaprompt.metadata" (list . "metaprompt-temporal-ui" "temporal-ui") | nindent 2 }}
spec:
  selector:
    {{- $selector | nindent 4 }}
  ports:
    - { name: http, port: 8233, targetPort: http }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "metaprompt.metadata" (list . "metaprompt-temporal-ui" "temporal-ui") | nindent 2 }}
spec:
  replicas: 1
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- $selector | nindent 8 }}
    spec:
      {{- include "metaprompt.podDefaults" (list . 1000) | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: ui
          image: {{ quote .Values.temporal.ui.image }}
          ports:
            - { name: http, containerPort: 8080 }
          env:
            - { name: TEMPORAL_ADDRESS, value: "metaprompt-temporal:7233" }
            - { name: TEMPORAL_DEFAULT_NAMESPACE, value: {{ quote .Values.temporal.namespace }} }
            # It is reached over plain HTTP, through a forwarded port.
            - { name: TEMPORAL_CSRF_COOKIE_INSECURE, value: "true" }
          readinessProbe:
            tcpSocket: { port: http }
          resources:
            requests: { cpu: 10m, memory: 64Mi, ephemeral-storage: 64Mi }
            limits: { memory: 256Mi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
{{- end }}
