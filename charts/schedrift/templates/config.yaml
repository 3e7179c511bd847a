{{- with .Values.schedulers }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "schedrift.fullname" $ }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "schedrift.labels" (list $ "exporter") | nindent 4 }}
data:
  config.yaml: |
    {{- toYaml (dict "schedulers" .) | nindent 4 }}
{{- end }}
