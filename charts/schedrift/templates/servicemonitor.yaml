{{- with .Values.serviceMonitor }}
{{- if .enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "schedrift.fullname" $ }}
  namespace: {{ .namespace | default $.Release.Namespace }}
  labels: {{- include "schedrift.labels" (list $ "exporter") | fromYaml | merge (dict) .additionalLabels | toYaml | nindent 4 }}
spec:
  jobLabel: app.kubernetes.io/name
  {{- with .sampleLimit }}
  sampleLimit: {{ int . }}
  {{- end }}
  namespaceSelector:
    matchNames: [{{ $.Release.Namespace | quote }}]
  selector:
    matchLabels: {{- include "schedrift.selector" (list $ "exporter") | nindent 6 }}
  endpoints:
    - port: http
      scheme: {{ ternary "http" "https" (empty $.Values.web.tlsSecret) }}
      {{- with $.Values.web.tokenSecret }}
      authorization:
        credentials: {name: {{ . }}, key: token}
      {{- end }}
      {{- with include "schedrift.optional" (pick . "interval" "scrapeTimeout" "honorLabels" "relabelings" "metricRelabelings" "tlsConfig") }}
      {{- . | nindent 6 }}
      {{- end }}
{{- end }}
{{- end }}
