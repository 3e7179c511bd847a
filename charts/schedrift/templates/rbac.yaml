{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "schedrift.serviceAccount" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "schedrift.labels" (list . "exporter") | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- if .Values.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "schedrift.fullname" . }}
  labels: {{- include "schedrift.labels" (list . "exporter") | nindent 4 }}
rules:
  # `get` confirms a finding with a direct read.
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [get, list, watch]
  # What else decides whether a pod fits.
  - apiGroups: [""]
    resources: [namespaces, persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, devicetaintrules, resourceclaims, resourceclaimtemplates, resourceslices]
    verbs: [list, watch]
  # Who was preempted, and what Cluster Autoscaler says of a pod. Only those with four reasons are asked for.
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
  {{- with .Values.rbac.configMaps }}
  # The schedulers' settings, and Cluster Autoscaler's status.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: {{ toJson . }}
    verbs: [get]
  {{- end }}
  # A budget steers preemption, and advice names the one that covers a pod which it says to end.
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  # The gangs of kube-scheduler and of scheduler-plugins.
  - apiGroups: [scheduling.k8s.io]
    resources: [podgroups, workloads]
    verbs: [list, watch]
  - apiGroups: [scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [list, watch]
  # What else decides whether a job starts, and what admission would add to a manifest.
  - apiGroups: [""]
    resources: [limitranges, resourcequotas]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  # Without these, a system that is not installed would answer 403 and not 404.
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups, queues]
    verbs: [list, watch]
  - apiGroups: [batch.volcano.sh]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims, nodepools]
    verbs: [list, watch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [clusterqueues, cohorts, localqueues, resourceflavors, topologies, workloadpriorityclasses, workloads]
    verbs: [list, watch]
  - apiGroups: [visibility.kueue.x-k8s.io]
    resources: [clusterqueues/pendingworkloads]
    verbs: [get]
  # When a job ends at the latest, and whether a Workload's owner is gone.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [kubeflow.org]
    resources: [pytorchjobs]
    verbs: [list, watch]
  - apiGroups: [ray.io]
    resources: [rayjobs]
    verbs: [list, watch]
  # A TrainJob's pods come from its runtime.
  - apiGroups: [trainer.kubeflow.org]
    resources: [clustertrainingruntimes, trainingruntimes, trainjobs]
    verbs: [list, watch]
  - apiGroups: [scheduling.run.ai]
    resources: [bindrequests, podgroups, queues]
    verbs: [list, watch]
  - apiGroups: [data.fluid.io]
    resources:
      - datasets
      - alluxioruntimes
      - cacheruntimes
      - efcruntimes
      - goosefsruntimes
      - jindoruntimes
      - juicefsruntimes
      - thinruntimes
      - vineyardruntimes
    verbs: [list, watch]
  # Which replica of a scheduler leads.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get]
  {{- if eq (include "schedrift.web.auth" .) "kubernetes" }}
  # Whose a caller's token is, and what it may see. A review stores nothing.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  {{- end }}
  {{- if ne .Values.kubeScheduler.source "off" }}
  # kube-scheduler's own metrics, directly or as EKS serves them.
  - nonResourceURLs: [/metrics, /metrics/resources]
    verbs: [get]
  - apiGroups: [metrics.eks.amazonaws.com]
    resources: [ksh/metrics, ksh/resourcemetrics]
    verbs: [get]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "schedrift.fullname" . }}
  labels: {{- include "schedrift.labels" (list . "exporter") | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "schedrift.fullname" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "schedrift.serviceAccount" . }}
    namespace: {{ .Release.Namespace }}
{{- end }}
