{{- define "schedrift.relay.volcanoRules" -}}
- {apiGroups: [""], resources: [pods], verbs: [get, list]}
- {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
- {apiGroups: [""], resources: [pods/log], verbs: [get]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get]}
{{- end -}}

{{- define "schedrift.relay.volcanoSidecarRules" -}}
- {apiGroups: [""], resources: [pods/log], verbs: [get]}
{{- end -}}

{{- with .Values.volcano }}
{{- $relay := dict "root" $ "system" "volcano" "namespace" .namespace "values" .relay }}
{{- if and .relay.enabled (eq .relay.mode "exec") }}
{{- $args := list "--volcano=exec" (print "--volcano.namespace=" .namespace) }}
{{- with .relay.dump }}{{ $args = append $args (print "--volcano.dump=" .) }}{{ end }}
{{ include "schedrift.relay.deployment" (merge $relay (dict "args" $args "rules" (include "schedrift.relay.volcanoRules" $))) }}
{{- else if and .relay.enabled $.Values.rbac.create }}
{{- $_ := set $relay "rules" (include "schedrift.relay.volcanoSidecarRules" $) }}
{{ include "schedrift.relay.role" (set $relay "account" (.relay.schedulerServiceAccount | default "volcano-scheduler")) }}
{{- end }}
{{- end }}
