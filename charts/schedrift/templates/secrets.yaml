{{- /*
The Secrets are rendered empty, and a Job fills them. So every render is the same, the release owns them,
and the Job needs no right to create a Secret, which could not be limited to a name.
It is no Helm hook: one before the install would not find them, and one after it waits for pods that need them.
*/}}
{{- $own := .Release.Namespace }}
{{- $name := printf "%s-secrets" (include "schedrift.fullname" .) }}
{{- $labels := include "schedrift.labels" (list . "secrets") }}
{{- $monitored := list }}
{{- if .Values.serviceMonitor.enabled }}{{ $monitored = list .Values.serviceMonitor.namespace }}{{ end }}
{{- $relayed := list }}
{{- if .Values.volcano.relay.enabled }}{{ $relayed = append $relayed .Values.volcano.namespace }}{{ end }}
{{- if ((.Values.kai).relay).enabled }}{{ $relayed = append $relayed .Values.kai.namespace }}{{ end }}
{{- if .Values.kubeScheduler.relay.enabled }}{{ $relayed = append $relayed "kube-system" }}{{ end }}

{{- $secrets := list }}
{{- if and $relayed (not .Values.relayToken.existingSecret) }}
  {{- $secrets = append $secrets (dict "holds" "token" "name" (include "schedrift.relaySecret" .) "copies" $relayed) }}
{{- end }}
{{- range $holds := list "token" "tls" }}
  {{- $secret := include (printf "schedrift.web.%sSecret" $holds) $ }}
  {{- if and $secret (not (get $.Values.web (print $holds "Secret"))) }}
    {{- $secrets = append $secrets (dict "holds" $holds "name" $secret "copies" $monitored) }}
  {{- end }}
{{- end }}

{{- $args := list "secrets" }}
{{- $namesIn := dict }}
{{- range $secret := $secrets }}
{{- range $namespace := prepend $secret.copies $own | compact | uniq }}
{{- $args = append $args (printf "--%s-secret=%s/%s" $secret.holds $namespace $secret.name) }}
{{- $_ := set $namesIn $namespace (append (get $namesIn $namespace | default list) $secret.name) }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $secret.name }}
  namespace: {{ $namespace }}
  labels: {{- $labels | nindent 4 }}
{{- end }}
{{- if eq $secret.holds "tls" }}
  {{- $host := include "schedrift.web.host" $ }}
  {{- range list $host (trimSuffix ".svc" $host) (print $host ".cluster.local") "localhost" }}
    {{- $args = append $args (print "--tls-host=" .) }}
  {{- end }}
{{- end }}
{{- end }}

{{- if .Values.rbac.create }}
{{- range $namespace, $names := $namesIn }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ $namespace }}
  labels: {{- $labels | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: {{ toJson $names }}
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ $namespace }}
  labels: {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $own }}}
{{- end }}
{{- end }}

{{- if $secrets }}
{{- $pod := include "schedrift.secrets.pod" (dict "root" . "account" $name "args" $args) }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ $own }}
  labels: {{- $labels | nindent 4 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  # A Job cannot be changed or run again, so each revision and each new spec has a new one.
  name: {{ $name }}-{{ print .Release.Revision $pod | sha256sum | trunc 8 }}
  namespace: {{ $own }}
  labels: {{- $labels | nindent 4 }}
  # Argo CD has no revisions. With these it runs the Job at each sync.
  annotations:
    argocd.argoproj.io/hook: Sync
    argocd.argoproj.io/hook-delete-policy: BeforeHookCreation,HookSucceeded
spec:
  template: {{- $pod | nindent 4 }}
{{- end }}

{{- define "schedrift.secrets.pod" -}}
{{- $values := .root.Values -}}
metadata:
  labels:
    {{- include "schedrift.selector" (list .root "secrets") | nindent 4 }}
    {{- with $values.podLabels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  serviceAccountName: {{ .account }}
  restartPolicy: OnFailure
  enableServiceLinks: false
  securityContext: {{- include "schedrift.podSecurityContext" .root | nindent 4 }}
  containers:
    - name: secrets
      image: {{ include "schedrift.image" .root | quote }}
      imagePullPolicy: {{ $values.image.pullPolicy }}
      args: {{- toYaml .args | nindent 8 }}
      resources: {{- toYaml (($values.secretsJob).resources | default dict) | nindent 8 }}
      securityContext: {{- toYaml $values.securityContext | nindent 8 }}
  {{- with include "schedrift.optional" (pick $values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations") }}
  {{- . | nindent 2 }}
  {{- end }}
{{- end -}}
