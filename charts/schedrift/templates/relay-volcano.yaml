{{- define "schedrift.relay.volcanoRules" -}}
- {apiGroups: [""], resources: [pods], verbs: [get, list]}
- {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
- {apiGroups: [""], resources: [pods/log], verbs: [get]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get]}
{{- end -}}

{{- with .Values.volcano }}
{{- if and .relay.enabled (eq .relay.mode "exec") }}
{{- $rules := include "schedrift.relay.volcanoRules" $ }}
{{- $relay := dict "root" $ "system" "volcano" "namespace" .namespace "values" .relay "rules" $rules }}
{{ include "schedrift.relay.access" $relay }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "schedrift.relay.metadata" $relay | nindent 2 }}
spec:
  # Two at once could make dumps overlap.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "schedrift.relay.selector" $relay | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "schedrift.relay.selector" $relay | nindent 8 }}
        schedrift/relay: volcano
    spec:
      {{- include "schedrift.relay.pod" $relay | nindent 6 }}
      securityContext: {{- toYaml $.Values.podSecurityContext | nindent 8 }}
      containers:
        - {{ include "schedrift.relay.container" $relay | indent 10 | trim }}
            - --volcano=exec
            - --volcano.namespace={{ .namespace }}
            {{- with .relay.dump }}
            - --volcano.dump={{ . }}
            {{- end }}
          securityContext: {{- toYaml $.Values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: relay-token, mountPath: /etc/schedrift/relay, readOnly: true}
      volumes:
        - name: relay-token
          secret: {secretName: {{ include "schedrift.relaySecret" $ }}}
{{- end }}
{{- end }}
