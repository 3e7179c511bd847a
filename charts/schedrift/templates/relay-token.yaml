{{- $namespaces := list }}
{{- if .Values.volcano.relay.enabled }}{{ $namespaces = append $namespaces .Values.volcano.namespace }}{{ end }}
{{- if ((.Values.kai).relay).enabled }}{{ $namespaces = append $namespaces .Values.kai.namespace }}{{ end }}
{{- if .Values.kubeScheduler.relay.enabled }}{{ $namespaces = append $namespaces "kube-system" }}{{ end }}
{{- if and $namespaces (not .Values.relayToken.existingSecret) }}
{{- $name := include "schedrift.relaySecret" . }}
{{- $token := lookup "v1" "Secret" .Release.Namespace $name | dig "data" "token" (randAlphaNum 48 | b64enc) }}
{{- range append $namespaces .Release.Namespace | uniq }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ . }}
  labels: {{- include "schedrift.labels" (list $ "relay-token") | nindent 4 }}
data:
  token: {{ $token | quote }}
{{- end }}
{{- end }}
