{{- with $options := .Values.prometheusRule }}
{{- if .enabled }}
{{- $groups := list }}
{{- $unknown := .disabled }}
{{- range $group := ($.Files.Get "files/alerts.yaml" | fromYaml).groups }}
  {{- $rules := list }}
  {{- range .rules }}
    {{- if .record }}{{ $rules = append $rules . }}{{ continue }}{{ end }}
    {{- $unknown = without $unknown .alert }}
    {{- $_ := merge .labels $options.alertLabels }}
    {{- if $options.runbookUrl }}
      {{- $_ = set .annotations "runbook_url" (replace "docs/runbooks.md" $options.runbookUrl .annotations.runbook_url) }}
    {{- end }}
    {{- if not $options.keepFiringFor }}{{ $_ = unset . "keep_firing_for" }}{{ end }}
    {{- if not (has .alert $options.disabled) }}{{ $rules = append $rules . }}{{ end }}
  {{- end }}
  {{- with $rules }}{{ $groups = append $groups (set $group "rules" .) }}{{ end }}
{{- end }}
{{- with $unknown }}{{ fail (printf "prometheusRule.disabled: no alert is called %s" (join ", " .)) }}{{ end }}
{{- with .rules }}{{ $groups = append $groups (dict "name" "schedrift.extra" "rules" .) }}{{ end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "schedrift.fullname" $ }}
  namespace: {{ .namespace | default $.Release.Namespace }}
  labels: {{- include "schedrift.labels" (list $ "alerts") | fromYaml | merge (dict) .additionalLabels | toYaml | nindent 4 }}
spec:
  groups: {{- toYaml $groups | nindent 4 }}
{{- end }}
{{- end }}
