{{- with .Values.networkPolicy }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "schedrift.fullname" $ }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "schedrift.labels" (list $ "exporter") | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "schedrift.selector" (list $ "exporter") | nindent 6 }}
  policyTypes: [Ingress{{ if .egress }}, Egress{{ end }}]
  ingress:
    - ports: [{port: 19684}]
      from: {{- .from | default (list (dict "podSelector" (dict))) | toYaml | nindent 8 }}
  {{- with .egress }}
  egress: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
