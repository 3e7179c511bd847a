{{- if or .Values.schedulers .Values.accept }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "schedrift.fullname" $ }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "schedrift.labels" (list $ "exporter") | nindent 4 }}
data:
  {{- with .Values.schedulers }}
  config.yaml: |
    {{- toYaml (dict "schedulers" .) | nindent 4 }}
  {{- end }}
  {{- with .Values.accept }}
  accept.yaml: |
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
