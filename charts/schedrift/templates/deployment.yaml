{{- $settings := include "schedrift.settings" . | fromYaml }}
{{- $annotations := deepCopy .Values.podAnnotations }}
{{- with .Values.schedulers }}{{ $_ := set $annotations "checksum/config" (toYaml . | sha256sum) }}{{ end -}}

apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "schedrift.fullname" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "schedrift.labels" (list . "exporter") | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "schedrift.selector" (list . "exporter") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "schedrift.selector" (list . "exporter") | nindent 8 }}
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- with $annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "schedrift.serviceAccount" . }}
      # Our own Service would otherwise set SCHEDRIFT_* variables, which are read as flags.
      enableServiceLinks: false
      securityContext: {{- include "schedrift.podSecurityContext" . | nindent 8 }}
      containers:
        - name: schedrift
          image: {{ include "schedrift.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: {{- toYaml $settings.args | nindent 12 }}
          ports: [{name: http, containerPort: 19684}]
          {{- include "schedrift.probes" (include "schedrift.web.scheme" . | upper) | nindent 10 }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          {{- with include "schedrift.optional" (dict "env" .Values.extraEnv "volumeMounts" $settings.mounts) }}
          {{- . | nindent 10 }}
          {{- end }}
      {{- $pod := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- with include "schedrift.optional" (set $pod "volumes" $settings.volumes) }}
      {{- . | nindent 6 }}
      {{- end }}
