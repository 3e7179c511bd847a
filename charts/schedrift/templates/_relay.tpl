{{/*
What the relays share. Each template takes a dict of root, system, namespace, values and rules.
Where a system has several relays, `number` tells them apart.
A relay lives in its scheduler's namespace, so no right of a relay can be had from the exporter's.
*/}}

{{- define "schedrift.relay.name" -}}
{{ include "schedrift.fullname" .root }}-{{ .system }}-relay{{ with .number }}-{{ . }}{{ end }}
{{- end -}}

{{- define "schedrift.relay.selector" -}}
{{ include "schedrift.selector" (list .root (print .system "-relay" (empty .number | ternary "" (print "-" .number)))) }}
{{- end -}}

{{- define "schedrift.relay.metadata" -}}
name: {{ include "schedrift.relay.name" . }}
namespace: {{ .namespace }}
labels: {{- include "schedrift.labels" (list .root (printf "%s-relay" .system)) | nindent 2 }}
{{- end -}}

{{/* The rules go to the relay's own service account, or to `account`. */}}
{{- define "schedrift.relay.role" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "schedrift.relay.metadata" . | nindent 2 }}
rules: {{- .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "schedrift.relay.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "schedrift.relay.name" . }}}
subjects:
  - {kind: ServiceAccount, name: {{ .account | default (include "schedrift.relay.name" .) }}, namespace: {{ .namespace }}}
{{- end -}}

{{- define "schedrift.relay.access" -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "schedrift.relay.metadata" . | nindent 2 }}
{{- if and .rules .root.Values.rbac.create }}
---
{{ include "schedrift.relay.role" . }}
{{- end }}
{{- if .root.Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "schedrift.relay.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "schedrift.relay.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 19685}]
      from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ .root.Release.Namespace | quote }}}
          podSelector:
            matchLabels: {{- include "schedrift.selector" (list .root "exporter") | nindent 14 }}
{{- end }}
{{- end -}}

{{- define "schedrift.relay.pod" -}}
serviceAccountName: {{ include "schedrift.relay.name" . }}
automountServiceAccountToken: {{ not (empty .rules) }}
enableServiceLinks: false
{{- with include "schedrift.optional" (merge (pick .values "nodeSelector" "tolerations") (pick .root.Values "imagePullSecrets" "priorityClassName")) }}
{{ . }}
{{- end }}
{{- end -}}

{{/* The exporter knows a relay by this container name. Ends with `args`, for the caller to go on. */}}
{{- define "schedrift.relay.container" -}}
name: schedrift-relay
image: {{ include "schedrift.image" .root | quote }}
imagePullPolicy: {{ .root.Values.image.pullPolicy }}
ports: [{name: http, containerPort: 19685}]
{{ include "schedrift.probes" "HTTPS" }}
resources: {{- toYaml .values.resources | nindent 2 }}
args:
  - relay
  - --web.listen-address=:19685
  - --web.token-file=/etc/schedrift/relay/token
  - --log.level={{ .root.Values.log.level }}
  - --log.format={{ .root.Values.log.format }}
{{- end -}}

{{/* A relay that reaches its scheduler through the API server. It also takes `args`. */}}
{{- define "schedrift.relay.deployment" -}}
{{ include "schedrift.relay.access" . }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "schedrift.relay.metadata" . | nindent 2 }}
spec:
  # Two at once could make dumps overlap.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "schedrift.relay.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "schedrift.relay.selector" . | nindent 8 }}
        schedrift/relay: {{ .system }}
    spec:
      {{- include "schedrift.relay.pod" . | nindent 6 }}
      securityContext: {{- include "schedrift.podSecurityContext" .root | nindent 8 }}
      containers:
        - {{ include "schedrift.relay.container" . | indent 10 | trim }}
            {{- toYaml .args | nindent 12 }}
          securityContext: {{- toYaml .root.Values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: relay-token, mountPath: /etc/schedrift/relay, readOnly: true}
      volumes:
        - name: relay-token
          {{- include "schedrift.secretVolume" (list (include "schedrift.relaySecret" .root) "token") | nindent 10 }}
{{- end -}}
