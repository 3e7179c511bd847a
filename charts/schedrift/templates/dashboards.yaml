{{- with $options := .Values.dashboards }}
{{- if .enabled }}
{{- range $path, $_ := $.Files.Glob "files/dashboards/*.json" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "schedrift.fullname" $ }}-dashboard-{{ base $path | trimSuffix ".json" }}
  namespace: {{ $options.namespace | default $.Release.Namespace }}
  labels:
    {{- include "schedrift.labels" (list $ "dashboard") | nindent 4 }}
    {{ $options.label }}: {{ $options.labelValue | quote }}
  {{- with $options.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  {{- /* Grafana's sidecar writes every dashboard into one folder, under this key. */}}
  schedrift-{{ base $path }}: {{ $.Files.Get $path | toJson }}
{{- end }}
{{- end }}
{{- end }}
