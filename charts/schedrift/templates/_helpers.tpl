{{/* Short enough for the longest suffix, "-kube-scheduler-relay". */}}
{{- define "schedrift.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-schedrift" .Release.Name) (contains "schedrift" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 42 | trimSuffix "-" -}}
{{- end -}}

{{- define "schedrift.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (include "schedrift.fullname" .) -}}
{{- end -}}

{{- define "schedrift.relaySecret" -}}
{{- .Values.relayToken.existingSecret | default (printf "%s-relay-auth" (include "schedrift.fullname" .)) -}}
{{- end -}}

{{/* Takes a Secret's name and keys. With the keys listed, a pod waits until the Secret is filled. */}}
{{- define "schedrift.secretVolume" -}}
secret:
  secretName: {{ first . }}
  items:
    {{- range rest . }}
    - {key: {{ . }}, path: {{ . }}}
    {{- end }}
{{- end -}}

{{/* This is empty unless probes are on. After `--reuse-values`, the key itself may be absent. */}}
{{- define "schedrift.probeNamespace" -}}
{{- if (.Values.kubeScheduler.probe).enabled -}}
{{- .Values.kubeScheduler.probe.namespace | default (printf "%s-probes" (include "schedrift.fullname" .)) -}}
{{- end -}}
{{- end -}}

{{- define "schedrift.image" -}}
{{- with .Values.image -}}
{{- .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end -}}
{{- end -}}
{{- end -}}

{{/* These two take (list $ COMPONENT). */}}
{{- define "schedrift.selector" -}}
app.kubernetes.io/name: schedrift
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "schedrift.labels" -}}
{{- $root := first . -}}
{{ include "schedrift.selector" . }}
app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $root.Release.Service }}
helm.sh/chart: {{ printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_" }}
{{- end -}}

{{/* Renders the entries of a dict that are not empty. */}}
{{- define "schedrift.optional" -}}
{{- $set := dict -}}
{{- range $key, $value := . }}{{ if $value }}{{ $_ := set $set $key $value }}{{ end }}{{ end -}}
{{- if $set }}{{ toYaml $set }}{{ end -}}
{{- end -}}

{{/* Takes the scheme. */}}
{{- define "schedrift.probes" -}}
livenessProbe:
  httpGet: {path: /healthz, port: http, scheme: {{ . }}}
  periodSeconds: 20
  timeoutSeconds: 10
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: http, scheme: {{ . }}}
  timeoutSeconds: 10
{{- end -}}

{{- define "schedrift.isOpenShift" -}}
{{- if .Capabilities.APIVersions.Has "security.openshift.io/v1" }}true{{ end -}}
{{- end -}}

{{/* OpenShift admits only the ids that it gives the namespace. */}}
{{- define "schedrift.podSecurityContext" -}}
{{- $context := deepCopy .Values.podSecurityContext -}}
{{- if include "schedrift.isOpenShift" . -}}
{{- range list "runAsUser" "runAsGroup" "fsGroup" -}}
{{- if eq (get $context . | toString) "65534" }}{{ $_ := unset $context . }}{{ end -}}
{{- end -}}
{{- end -}}
{{- toYaml $context -}}
{{- end -}}
