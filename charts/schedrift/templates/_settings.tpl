{{/* The exporter's arguments, with the volumes and mounts that they refer to. */}}
{{- define "schedrift.settings" -}}
{{- $args := list "serve" }}
{{- $flags := dict "interval" .Values.interval "grace" .Values.grace "dump-interval" .Values.dumpInterval }}
{{- $_ := set $flags "max-finding-series" (int .Values.maxFindingSeries) }}
{{- $_ = merge $flags (dict "log.level" .Values.log.level "log.format" .Values.log.format) }}
{{- $_ = merge $flags (dict "web.listen-address" ":19684" "web.auth" (include "schedrift.web.auth" .)) }}
{{- $_ = set $flags "web.port-forward" (include "schedrift.web.servesPortForward" .) }}
{{- $_ = set $flags "dump-schedule" .Values.dumpSchedule }}
{{- $_ = set $flags "kube-scheduler.probe" (include "schedrift.probeNamespace" .) }}
{{- range .Values.schedulers }}
  {{- if .probe }}{{ $_ = unset $flags "kube-scheduler.probe" }}{{ end }}
{{- end }}
{{- range $flag, $values := dict "kube-scheduler" .Values.kubeScheduler "volcano" .Values.volcano "karpenter" .Values.karpenter "kueue" .Values.kueue "kai" .Values.kai }}
  {{- if and $values (ne $values.source "auto") }}{{ $_ = set $flags $flag $values.source }}{{ end }}
{{- end }}
{{- range $key, $values := pick .Values "kubeScheduler" "volcano" "kai" }}
  {{- if and (($values).relay).enabled (eq $values.source "off") }}
    {{- fail (printf "%s.relay is enabled, but nothing would read it: %s.source is off" $key $key) }}
  {{- end }}
{{- end }}

{{- /* Each of these is mounted read-only under /etc/schedrift. */}}
{{- $files := dict }}
{{- if or .Values.schedulers .Values.accept }}
  {{- $_ = set $files "config" (dict "configMap" (dict "name" (include "schedrift.fullname" .))) }}
{{- end }}
{{- if .Values.schedulers }}{{ $_ = set $flags "config" "/etc/schedrift/config/config.yaml" }}{{ end }}
{{- if .Values.accept }}{{ $_ = set $flags "accept" "/etc/schedrift/config/accept.yaml" }}{{ end }}
{{- if or .Values.volcano.relay.enabled .Values.kubeScheduler.relay.enabled ((.Values.kai).relay).enabled }}
  {{- $_ = set $files "relay" (include "schedrift.secretVolume" (list (include "schedrift.relaySecret" .) "token") | fromYaml) }}
  {{- $_ = set $flags "relay.token-file" "/etc/schedrift/relay/token" }}
{{- end }}
{{- with include "schedrift.web.tokenSecret" . }}
  {{- $_ = set $files "web" (include "schedrift.secretVolume" (list . "token") | fromYaml) }}
  {{- $_ = set $flags "web.token-file" "/etc/schedrift/web/token" }}
{{- end }}
{{- with include "schedrift.web.tlsSecret" . }}
  {{- $_ = set $files "tls" (include "schedrift.secretVolume" (list . "tls.crt" "tls.key") | fromYaml) }}
  {{- $_ = set $flags "web.tls-cert-file" "/etc/schedrift/tls/tls.crt" }}
  {{- $_ = set $flags "web.tls-key-file" "/etc/schedrift/tls/tls.key" }}
{{- end }}

{{- $volumes := .Values.extraVolumes }}
{{- $mounts := .Values.extraVolumeMounts }}
{{- range $name, $source := $files }}
  {{- $volumes = append $volumes (merge (dict "name" $name) $source) }}
  {{- $mounts = append $mounts (dict "name" $name "mountPath" (print "/etc/schedrift/" $name) "readOnly" true) }}
{{- end }}
{{- if or .Values.captures.enabled (.Values.heal).enabled }}
  {{- $source := .Values.captures.volume | default (dict "emptyDir" (dict "sizeLimit" "1Gi")) }}
  {{- $volumes = append $volumes (merge (dict "name" "captures") $source) }}
  {{- $mounts = append $mounts (dict "name" "captures" "mountPath" "/captures") }}
  {{- $_ = merge $flags (dict "capture-dir" "/captures" "capture-keep" (int .Values.captures.keep)) }}
{{- end }}

{{- range $flag, $value := $flags }}
  {{- if $value }}{{ $args = append $args (printf "--%s=%v" $flag $value) }}{{ end }}
{{- end }}
{{- if (.Values.heal).enabled }}
  {{- $args = concat $args (list "--heal" (printf "--heal.budget=%d" (int .Values.heal.budget))) }}
  {{- range .Values.heal.actions }}{{ $args = append $args (print "--heal.action=" .) }}{{ end }}
{{- end }}
{{- range .Values.volcano.nodeSelector }}
  {{- $args = append $args (print "--volcano.node-selector=" .) }}
{{- end }}
{{- range without (list .Values.volcano.namespace (.Values.kai).namespace | concat .Values.trustedNamespaces | compact | uniq) "volcano-system" "kai-scheduler" }}
  {{- $args = append $args (print "--trusted-namespace=" .) }}
{{- end }}

{{- toYaml (dict "args" (concat $args .Values.extraArgs) "volumes" $volumes "mounts" $mounts) }}
{{- end -}}
