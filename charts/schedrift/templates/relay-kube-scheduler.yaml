{{- define "schedrift.relay.kubeSchedulerRules" -}}
- {apiGroups: [""], resources: [pods], verbs: [list]}
- {apiGroups: [""], resources: [pods/log], verbs: [get]}
{{- end -}}

{{- define "schedrift.relay.openShiftRules" -}}
- {apiGroups: [security.openshift.io], resources: [securitycontextconstraints], resourceNames: [privileged], verbs: [use]}
{{- end -}}

{{- with .Values.kubeScheduler.relay }}
{{- if .enabled }}
{{- $fromFile := eq .logs "file" }}
{{- $rules := ternary "" (include "schedrift.relay.kubeSchedulerRules" $) $fromFile }}
{{- $pods := "kube-system_kube-scheduler" }}
{{- $isOpenShift := include "schedrift.isOpenShift" $ }}
{{- if $isOpenShift }}
  {{- if not $fromFile }}{{ fail "on OpenShift, kubeScheduler.relay.logs must be file" }}{{ end }}
  {{- $rules = include "schedrift.relay.openShiftRules" $ }}
  {{- $pods = "openshift-kube-scheduler_openshift-kube-scheduler" }}
{{- end }}
{{- $relay := dict "root" $ "system" "kube-scheduler" "namespace" "kube-system" "values" . "rules" $rules }}
{{ include "schedrift.relay.access" $relay }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {{- include "schedrift.relay.metadata" $relay | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "schedrift.relay.selector" $relay | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "schedrift.relay.selector" $relay | nindent 8 }}
        schedrift/relay: kube-scheduler
    spec:
      {{- include "schedrift.relay.pod" $relay | nindent 6 }}
      {{- if not .nodeSelector }}
      # Distributions differ in the value of this label.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
      {{- end }}
      # kube-scheduler's image has no shell to exec, so the signal has to come from its node.
      hostPID: true
      securityContext:
        runAsUser: 0
        runAsGroup: 0
        seccompProfile: {type: RuntimeDefault}
        {{- if $isOpenShift }}
        seLinuxOptions: {type: spc_t}
        {{- end }}
      containers:
        - {{ include "schedrift.relay.container" $relay | indent 10 | trim }}
            - --kube-scheduler=process:kube-scheduler
            {{- if $fromFile }}
            - --kube-scheduler.log=/var/log/pods/{{ $pods }}-*/kube-scheduler/*.log
            {{- end }}
            {{- if .configFile }}
            - --kube-scheduler.config-file=/etc/schedrift/scheduler-config
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL], add: [KILL]}
          volumeMounts:
            - {name: relay-token, mountPath: /etc/schedrift/relay, readOnly: true}
            {{- if $fromFile }}
            - {name: pod-logs, mountPath: /var/log/pods, readOnly: true}
            {{- end }}
            {{- if .configFile }}
            - {name: scheduler-config, mountPath: /etc/schedrift/scheduler-config, readOnly: true}
            {{- end }}
      volumes:
        - name: relay-token
          {{- include "schedrift.secretVolume" (list (include "schedrift.relaySecret" $) "token") | nindent 10 }}
        {{- if $fromFile }}
        - name: pod-logs
          hostPath: {path: /var/log/pods, type: Directory}
        {{- end }}
        {{- with .configFile }}
        - name: scheduler-config
          hostPath: {path: {{ quote . }}, type: File}
        {{- end }}
{{- end }}
{{- end }}
