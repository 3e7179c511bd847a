{{- define "schedrift.relay.kaiRules" -}}
- {apiGroups: [""], resources: [pods], verbs: [get, list]}
- {apiGroups: [""], resources: [pods/portforward], verbs: [get, create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get]}
{{- end -}}

{{- if ((.Values.kai).relay).enabled }}
{{- $kai := .Values.kai }}
{{- range $number, $selector := $kai.relay.podSelectors | default (list "") }}
{{- $args := list "--kai=portforward" (print "--kai.namespace=" $kai.namespace) }}
{{- with $selector }}{{ $args = append $args (print "--kai.pod-selector=" .) }}{{ end }}
{{- $relay := dict "root" $ "system" "kai" "namespace" $kai.namespace "values" $kai.relay "number" $number "args" $args }}
---
{{ include "schedrift.relay.deployment" (set $relay "rules" (include "schedrift.relay.kaiRules" $)) }}
{{- end }}
{{- end }}
