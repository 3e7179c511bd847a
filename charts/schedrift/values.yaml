# No image is published. Build the Dockerfile, push it, and name it here.
image:
  repository: schedrift
  tag: ""  # the chart's appVersion by default
  digest: ""  # wins over the tag
  pullPolicy: IfNotPresent
# These must exist in every namespace that gets a pod, the relays' too.
imagePullSecrets: []

fullnameOverride: ""
# Each replica audits by itself. The alerts and dashboards count a finding once.
replicas: 1

# Empty means schedrift's own default: 30s, 60s (longer where a system needs it) and 10m.
interval: ""
grace: ""
dumpInterval: ""
# A crontab line in UTC, such as "0 3 * * *". Routine dumps are then taken only at those times.
dumpSchedule: ""
maxFindingSeries: 500
log:
  level: info
  format: logfmt

# Where schedulers are looked for, besides kube-system, volcano-system, karpenter, fluid-system, kueue-system,
# kai-scheduler, volcano.namespace, kai.namespace and the release's own.
# Whoever can create pods in one can pose as a scheduler.
trustedNamespaces: []

# A source is auto, "off" or a URL. Only a relay ever signals a scheduler.
kubeScheduler:
  source: auto
  # Asks the scheduler with short-lived pods that can never be bound. It needs only the API server.
  probe:
    enabled: false
    # The chart creates this namespace, and grants create and delete of pods there alone.
    namespace: ""  # the release's full name and "-probes" by default
    # Such as those that exempt the namespace from your admission webhooks.
    namespaceLabels: {}
  # A DaemonSet in kube-system that runs as root in the control-plane nodes' PID namespace.
  relay:
    enabled: false
    # Where it reads the dump: `file` mounts /var/log/pods, `api` is granted pods/log in kube-system.
    logs: file
    # The path on the node of kube-scheduler's --config, if it has profiles. It is mounted read-only.
    configFile: ""
    # Empty means every node with the role control-plane.
    nodeSelector: {}
    tolerations:
      - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      - {key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule}
      - {key: node-role.kubernetes.io/etcd, operator: Exists}
      - {key: CriticalAddonsOnly, operator: Exists}
    resources:
      requests: {cpu: 10m, memory: 128Mi}
      limits: {memory: 512Mi}

volcano:
  source: auto
  namespace: volcano-system
  # Such as ["train:true"]. Needed only if it cannot be read from Volcano's own arguments.
  nodeSelector: []
  relay:
    enabled: false
    # `exec` is a Deployment beside Volcano that is granted pods/exec in that namespace.
    # With `sidecar` you add the container, with deploy/volcano-sidecar.yaml. The chart makes its token,
    # and grants pods/log in that namespace to `schedulerServiceAccount`, under which it runs.
    mode: exec
    schedulerServiceAccount: volcano-scheduler
    # json or log. Empty means JSON only where that cannot endanger the scheduler.
    dump: ""
    nodeSelector: {}
    tolerations: []
    resources:
      requests: {cpu: 10m, memory: 128Mi}
      limits: {memory: 512Mi}

karpenter:
  source: auto

kueue:
  source: auto

kai:
  source: auto
  namespace: kai-scheduler
  # A Deployment beside KAI that is granted pods/portforward in that namespace.
  relay:
    enabled: false
    # With several shards, one relay for each, such as app=kai-scheduler-gpu. Name each in `schedulers` too.
    podSelectors: []
    nodeSelector: {}
    tolerations: []
    resources:
      requests: {cpu: 10m, memory: 128Mi}
      limits: {memory: 512Mi}

# Several instances of one system: the `schedulers` list of --config.
schedulers: []

# Findings that page nobody, such as {kind: node_deselected_*, node: gpu-7, until: "2027-01-31", reason: lent}.
accept: []

relayToken:
  # A Secret with a long random `token`, in the release's namespace and in each relay's.
  # Without one the chart makes a token, and keeps it across upgrades.
  existingSecret: ""

web:
  # Who gets the page and /api. kubernetes: each sees the namespaces whose pods it may list.
  # token: whoever has one shared token, which /metrics then asks for too. none: anyone, over plain HTTP.
  auth: kubernetes
  # With `kubernetes`, /metrics asks for a token that the chart makes and gives to the ServiceMonitor.
  closeMetrics: false
  # `kubectl port-forward` gets plain HTTP, and with `kubernetes` needs no token.
  # Turn it off if a proxy in the pod passes outside callers on to 127.0.0.1.
  portForward: true
  tlsSecret: ""  # of type kubernetes.io/tls; by default the chart makes a certificate
  tokenSecret: ""  # your own shared token, in the key `token`; it sets `auth` to token

# The Job that fills the chart's Secrets.
secretsJob:
  resources:
    requests: {cpu: 10m, memory: 128Mi}
    limits: {memory: 256Mi}

# Saves the cluster and the caches under /captures when a new error is confirmed.
captures:
  enabled: false
  keep: 10
  volume: {}  # such as {persistentVolumeClaim: {claimName: captures}}; a 1Gi emptyDir by default

# Heals confirmed drift with no person. It also turns captures on, since the evidence is saved first.
heal:
  enabled: false
  # The exporter is granted only what these need. Add `fence` for nodes that leave Volcano's selector.
  # Whoever controls the exporter then has those rights: see docs/healing.md.
  actions: [touch, stand_in]
  budget: 120  # writes an hour

rbac:
  create: true
  # The exporter may read the ConfigMaps with these names. Volcano's begins with the name of its release.
  configMaps: [volcano-scheduler-configmap, kueue-manager-config, kai-scheduler-default, cluster-autoscaler-status]
serviceAccount:
  create: true
  name: ""
  annotations: {}

service:
  port: 19684
  annotations: {}

serviceMonitor:
  enabled: false
  namespace: ""
  additionalLabels: {}
  interval: ""
  scrapeTimeout: ""
  honorLabels: false
  relabelings: []
  metricRelabelings: []
  sampleLimit: 0
  tlsConfig: {}  # how Prometheus verifies your own web.tlsSecret

prometheusRule:
  enabled: false
  namespace: ""
  additionalLabels: {}
  # Where your copy of docs/runbooks.md can be read. Each alert adds its own anchor.
  runbookUrl: ""
  alertLabels: {}  # added to every alert, for routing
  disabled: []  # names of alerts to leave out
  keepFiringFor: true  # needs Prometheus 2.42
  rules: []  # your own, in a group of their own

dashboards:
  enabled: false
  namespace: ""
  label: grafana_dashboard
  labelValue: "1"
  annotations: {}

# Lets only the exporter reach the relays, and only `from` reach the exporter.
networkPolicy:
  enabled: false
  from: []  # peers, such as Prometheus's namespace; empty means the release's namespace
  egress: []  # rules for the exporter; empty leaves its egress open

resources:
  requests: {cpu: 200m, memory: 384Mi}
  limits: {memory: 768Mi}

# These two also apply to the Job, and to the relays of Volcano and KAI.
# On OpenShift, an id of 65534 is left to the cluster.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65534
  runAsGroup: 65534
  fsGroup: 65534
  seccompProfile: {type: RuntimeDefault}
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}

podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
