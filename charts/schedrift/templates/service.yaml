apiVersion: v1
kind: Service
metadata:
  name: {{ include "schedrift.fullname" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "schedrift.labels" (list . "exporter") | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector: {{- include "schedrift.selector" (list . "exporter") | nindent 4 }}
  ports: [{name: http, port: {{ .Values.service.port }}, targetPort: http{{ if include "schedrift.web.tlsSecret" . }}, appProtocol: https{{ end }}}]
