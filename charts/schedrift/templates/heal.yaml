{{- if and (.Values.heal).enabled .Values.rbac.create }}
{{- $name := include "schedrift.fullname" . | trunc 58 | printf "%s-heal" }}
{{- $touch := has "touch" .Values.heal.actions }}
{{- $standIn := has "stand_in" .Values.heal.actions }}
{{- $fence := has "fence" .Values.heal.actions }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "schedrift.labels" (list . "heal") | nindent 4 }}
rules:
  # A plan reads each object again, and asks whether a controller may want its name or act on its labels.
  - {apiGroups: [apps], resources: [statefulsets], verbs: [get]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get]}
  - {apiGroups: [scheduling.volcano.sh, scheduling.run.ai], resources: [podgroups, queues], verbs: [get]}
  - {apiGroups: [kueue.x-k8s.io], resources: [clusterqueues, workloads], verbs: [get]}
  {{- if or $touch $fence }}
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
  {{- end }}
  {{- if $touch }}
  - {apiGroups: [""], resources: [pods], verbs: [patch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [patch]}
  - {apiGroups: [scheduling.volcano.sh, scheduling.run.ai], resources: [podgroups, queues], verbs: [patch]}
  - {apiGroups: [kueue.x-k8s.io], resources: [clusterqueues, workloads], verbs: [patch]}
  {{- end }}
  {{- if $standIn }}
  - {apiGroups: [""], resources: [nodes, pods], verbs: [create, delete]}
  - {apiGroups: [batch], resources: [jobs], verbs: [create, delete]}
  - {apiGroups: [scheduling.volcano.sh], resources: [podgroups], verbs: [create, delete]}
  - {apiGroups: [kueue.x-k8s.io], resources: [workloads], verbs: [create, delete]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "schedrift.labels" (list . "heal") | nindent 4 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [schedrift-heal], verbs: [patch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
# The chart owns the Lease, so that an uninstall removes it. An upgrade leaves what the exporter wrote on it.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: schedrift-heal
  namespace: {{ .Release.Namespace }}
  labels: {{- include "schedrift.labels" (list . "heal") | nindent 4 }}
{{- range $kind := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- if eq $kind "Role" }}
  namespace: {{ $.Release.Namespace }}
  {{- end }}
  labels: {{- include "schedrift.labels" (list $ "heal") | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "schedrift.serviceAccount" $ }}
    namespace: {{ $.Release.Namespace }}
{{- end }}
{{- end }}
