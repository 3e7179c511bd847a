{{- with $namespace := include "schedrift.probeNamespace" . }}
{{- if has $namespace (concat $.Values.trustedNamespaces (list $.Release.Namespace $.Values.volcano.namespace ($.Values.kai).namespace "kube-system")) }}
  {{- fail (printf "kubeScheduler.probe.namespace must be one of its own, and not %s" $namespace) }}
{{- end }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $namespace }}
  labels:
    {{- include "schedrift.labels" (list $ "probes") | nindent 4 }}
    pod-security.kubernetes.io/enforce: restricted
    {{- with $.Values.kubeScheduler.probe.namespaceLabels }}{{ toYaml . | nindent 4 }}{{ end }}
{{- if $.Values.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "schedrift.fullname" $ }}
  namespace: {{ $namespace }}
  labels: {{- include "schedrift.labels" (list $ "probes") | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "schedrift.fullname" $ }}
  namespace: {{ $namespace }}
  labels: {{- include "schedrift.labels" (list $ "probes") | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "schedrift.fullname" $ }}
subjects:
  - kind: ServiceAccount
    name: {{ include "schedrift.serviceAccount" $ }}
    namespace: {{ $.Release.Namespace }}
{{- end }}
{{- end }}
