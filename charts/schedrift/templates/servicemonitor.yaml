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
      scheme: {{ include "schedrift.web.scheme" $ }}
      {{- with include "schedrift.web.tokenSecret" $ }}
      authorization:
        credentials: {name: {{ . }}, key: token}
      {{- end }}
      {{- $endpoint := pick . "interval" "scrapeTimeout" "honorLabels" "relabelings" "metricRelabelings" "tlsConfig" | deepCopy }}
      {{- if and (include "schedrift.web.tlsSecret" $) (not $.Values.web.tlsSecret) }}
      {{- $ca := dict "secret" (dict "name" (include "schedrift.web.tlsSecret" $) "key" "ca.crt") }}
      {{- $_ := merge $endpoint (dict "tlsConfig" (dict "ca" $ca "serverName" (include "schedrift.web.host" $))) }}
      {{- end }}
      {{- with include "schedrift.optional" $endpoint }}
      {{- . | nindent 6 }}
      {{- end }}
{{- end }}
{{- end }}
