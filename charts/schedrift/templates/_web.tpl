{{/* Who may ask the exporter. A Secret's name is empty if there is no such Secret. */}}

{{- define "schedrift.web.auth" -}}
{{- $auth := .Values.web.auth | default "kubernetes" -}}
{{- if and (eq $auth "none") (or .Values.web.tokenSecret .Values.web.closeMetrics) -}}
{{- fail "web.auth is none, so web.tokenSecret and web.closeMetrics would guard nothing" -}}
{{- end -}}
{{- if .Values.web.tokenSecret }}token{{ else }}{{ $auth }}{{ end -}}
{{- end -}}

{{- define "schedrift.web.tokenSecret" -}}
{{- if or .Values.web.closeMetrics (eq (include "schedrift.web.auth" .) "token") -}}
{{- .Values.web.tokenSecret | default (printf "%s-web-token" (include "schedrift.fullname" .)) -}}
{{- end -}}
{{- end -}}

{{- define "schedrift.web.tlsSecret" -}}
{{- if or .Values.web.tlsSecret (ne (include "schedrift.web.auth" .) "none") -}}
{{- .Values.web.tlsSecret | default (printf "%s-web-tls" (include "schedrift.fullname" .)) -}}
{{- end -}}
{{- end -}}

{{- define "schedrift.web.scheme" -}}
{{- if include "schedrift.web.tlsSecret" . }}https{{ else }}http{{ end -}}
{{- end -}}

{{/* After `--reuse-values`, the key may be absent. */}}
{{- define "schedrift.web.servesPortForward" -}}
{{- if and (include "schedrift.web.tlsSecret" .) (ne (toString .Values.web.portForward) "false") }}true{{ end -}}
{{- end -}}

{{- define "schedrift.web.host" -}}
{{ include "schedrift.fullname" . }}.{{ .Release.Namespace }}.svc
{{- end -}}
