# The names that the manual of a release shows. Each stays, unless CHANGELOG.md gives the upgrade step.
flags:
  demo: [--scene, --capture-dir, --capture-keep, --max-finding-series, --accept, --interval, --grace, --dump-interval,
    --dump-schedule, --web.listen-address, --web.telemetry-path, --web.tls-cert-file, --web.tls-key-file, --web.token-file,
    --log.level, --log.format]
  serve: [--capture-dir, --capture-keep, --max-finding-series, --accept, --interval, --grace, --dump-interval, --dump-schedule,
    --web.listen-address, --web.telemetry-path, --web.tls-cert-file, --web.tls-key-file, --web.token-file, --log.level,
    --log.format, --kubeconfig, --context, --cluster-file, --trusted-namespace, --volcano, --volcano.node-selector,
    --volcano.scheduler-name, --volcano.namespace, --volcano.dump, --volcano.dump-dir, --volcano.log, --volcano.ca-file,
    --volcano.token-file, --volcano.insecure, --volcano.metrics, --volcano.overcommit-factor, --kube-scheduler,
    --kube-scheduler.scheduler-name, --kube-scheduler.log, --kube-scheduler.ca-file, --kube-scheduler.token-file,
    --kube-scheduler.insecure, --kube-scheduler.probe, --kube-scheduler.config-file, --karpenter, --karpenter.ca-file,
    --karpenter.token-file, --karpenter.insecure, --kueue, --kueue.ca-file, --kueue.token-file, --kueue.insecure,
    --kai, --kai.scheduler-name, --kai.namespace, --kai.pod-selector, --kai.ca-file, --kai.token-file, --kai.insecure,
    --volcano-agent, --volcano-agent.node-selector, --volcano-agent.namespace, --volcano-agent.dump, --relay.token-file,
    --config]
  audit: [--accept, --output, -o, --fail-on, --require, --namespace, -n, --all-namespaces, -A, --capture, --interval,
    --grace, --dump-interval, --dump-schedule, --server, --server.token-file, --server.ca-file, --kubeconfig, --context,
    --cluster-file, --trusted-namespace, --volcano, --volcano.node-selector, --volcano.scheduler-name, --volcano.namespace,
    --volcano.dump, --volcano.dump-dir, --volcano.log, --volcano.ca-file, --volcano.token-file, --volcano.insecure,
    --volcano.metrics, --volcano.overcommit-factor, --kube-scheduler, --kube-scheduler.scheduler-name, --kube-scheduler.log,
    --kube-scheduler.ca-file, --kube-scheduler.token-file, --kube-scheduler.insecure, --kube-scheduler.probe, --kube-scheduler.config-file,
    --karpenter, --karpenter.ca-file, --karpenter.token-file, --karpenter.insecure, --kueue, --kueue.ca-file, --kueue.token-file,
    --kueue.insecure, --kai, --kai.scheduler-name, --kai.namespace, --kai.pod-selector, --kai.ca-file, --kai.token-file,
    --kai.insecure, --volcano-agent, --volcano-agent.node-selector, --volcano-agent.namespace, --volcano-agent.dump,
    --relay.token-file, --config]
  heal: [--accept, --output, -o, --fail-on, --require, --namespace, -n, --all-namespaces, -A, --capture, --apply,
    --capture-dir, --interval, --grace, --dump-interval, --dump-schedule, --server, --server.token-file, --server.ca-file,
    --kubeconfig, --context, --cluster-file, --trusted-namespace, --volcano, --volcano.node-selector, --volcano.scheduler-name,
    --volcano.namespace, --volcano.dump, --volcano.dump-dir, --volcano.log, --volcano.ca-file, --volcano.token-file,
    --volcano.insecure, --volcano.metrics, --volcano.overcommit-factor, --kube-scheduler, --kube-scheduler.scheduler-name,
    --kube-scheduler.log, --kube-scheduler.ca-file, --kube-scheduler.token-file, --kube-scheduler.insecure, --kube-scheduler.probe,
    --kube-scheduler.config-file, --karpenter, --karpenter.ca-file, --karpenter.token-file, --karpenter.insecure,
    --kueue, --kueue.ca-file, --kueue.token-file, --kueue.insecure, --kai, --kai.scheduler-name, --kai.namespace,
    --kai.pod-selector, --kai.ca-file, --kai.token-file, --kai.insecure, --volcano-agent, --volcano-agent.node-selector,
    --volcano-agent.namespace, --volcano-agent.dump, --relay.token-file, --config]
  explain: [--output, -o, --namespace, -n, --all-namespaces, -A, --capture, --job, --server, --server.token-file,
    --server.ca-file, --kubeconfig, --context, --cluster-file, --trusted-namespace, --volcano, --volcano.node-selector,
    --volcano.scheduler-name, --volcano.namespace, --volcano.dump, --volcano.dump-dir, --volcano.log, --volcano.ca-file,
    --volcano.token-file, --volcano.insecure, --volcano.metrics, --volcano.overcommit-factor, --kube-scheduler,
    --kube-scheduler.scheduler-name, --kube-scheduler.log, --kube-scheduler.ca-file, --kube-scheduler.token-file,
    --kube-scheduler.insecure, --kube-scheduler.probe, --kube-scheduler.config-file, --karpenter, --karpenter.ca-file,
    --karpenter.token-file, --karpenter.insecure, --kueue, --kueue.ca-file, --kueue.token-file, --kueue.insecure,
    --kai, --kai.scheduler-name, --kai.namespace, --kai.pod-selector, --kai.ca-file, --kai.token-file, --kai.insecure,
    --volcano-agent, --volcano-agent.node-selector, --volcano-agent.namespace, --volcano-agent.dump, --relay.token-file,
    --config]
  relay: [--interval, --grace, --dump-interval, --dump-schedule, --web.listen-address, --web.telemetry-path, --web.tls-cert-file,
    --web.tls-key-file, --web.token-file, --log.level, --log.format, --kubeconfig, --context, --volcano, --volcano.node-selector,
    --volcano.scheduler-name, --volcano.namespace, --volcano.dump, --volcano.dump-dir, --volcano.log, --volcano.ca-file,
    --volcano.token-file, --volcano.insecure, --volcano.metrics, --volcano.overcommit-factor, --kube-scheduler,
    --kube-scheduler.scheduler-name, --kube-scheduler.log, --kube-scheduler.ca-file, --kube-scheduler.token-file,
    --kube-scheduler.insecure, --kube-scheduler.probe, --kube-scheduler.config-file, --karpenter, --karpenter.ca-file,
    --karpenter.token-file, --karpenter.insecure, --kueue, --kueue.ca-file, --kueue.token-file, --kueue.insecure,
    --kai, --kai.scheduler-name, --kai.namespace, --kai.pod-selector, --kai.ca-file, --kai.token-file, --kai.insecure,
    --volcano-agent, --volcano-agent.node-selector, --volcano-agent.namespace, --volcano-agent.dump, --relay.token-file,
    --config]
  capture: [--interval, --grace, --dump-interval, --dump-schedule, --kubeconfig, --context, --cluster-file, --trusted-namespace,
    --volcano, --volcano.node-selector, --volcano.scheduler-name, --volcano.namespace, --volcano.dump, --volcano.dump-dir,
    --volcano.log, --volcano.ca-file, --volcano.token-file, --volcano.insecure, --volcano.metrics, --volcano.overcommit-factor,
    --kube-scheduler, --kube-scheduler.scheduler-name, --kube-scheduler.log, --kube-scheduler.ca-file, --kube-scheduler.token-file,
    --kube-scheduler.insecure, --kube-scheduler.probe, --kube-scheduler.config-file, --karpenter, --karpenter.ca-file,
    --karpenter.token-file, --karpenter.insecure, --kueue, --kueue.ca-file, --kueue.token-file, --kueue.insecure,
    --kai, --kai.scheduler-name, --kai.namespace, --kai.pod-selector, --kai.ca-file, --kai.token-file, --kai.insecure,
    --volcano-agent, --volcano-agent.node-selector, --volcano-agent.namespace, --volcano-agent.dump, --relay.token-file,
    --config]
metrics:
  schedrift_cache_drift: [scheduler, kind]
  schedrift_misbooked_capacity: [scheduler, resource, direction]
  schedrift_blocked_pods: [scheduler]
  schedrift_unschedulable_pods: [scheduler, reason]
  schedrift_unschedulable_oldest_timestamp_seconds: [scheduler, reason]
  schedrift_waiting_jobs: [scheduler, queue, reason]
  schedrift_waiting_job_oldest_timestamp_seconds: [scheduler, queue, reason]
  schedrift_problem_job_timestamp_seconds: [scheduler, queue, problem, object_namespace, object_name]
  schedrift_waiting_resource: [scheduler, queue, object_namespace, resource]
  schedrift_stranded_resource: [resource]
  schedrift_placement_violations: [scheduler, kind]
  schedrift_dataset_drift: [kind]
  schedrift_order_only_updates_total: [resource]
  schedrift_findings: [check, level]
  schedrift_finding_since_timestamp_seconds: [scheduler, kind, level, node, object_kind, object_namespace, object_name]
  schedrift_findings_omitted: []
  schedrift_accepted_findings: []
  schedrift_source_info: [source, system, via]
  schedrift_source_up: [source]
  schedrift_source_last_success_timestamp_seconds: [source]
  schedrift_source_reads_total: [source]
  schedrift_source_failures_total: [source]
  schedrift_source_read_duration_seconds: [source]
  schedrift_probes_total: [source]
  schedrift_audit_duration_seconds: []
  schedrift_audit_last_success_timestamp_seconds: []
  schedrift_audit_failures_total: []
  schedrift_captures_total: [result]
  schedrift_cluster_objects: [resource]
  schedrift_unreadable_objects: []
  schedrift_api_requests_total: [verb, code]
  schedrift_watch_events_total: [resource]
  schedrift_watch_errors_total: [resource]
  schedrift_watch_repairs_total: [resource]
  schedrift_build_info: [version, python]
alerts: [SchedriftAbsent, SchedriftAffinityUnmet, SchedriftAuditStale, SchedriftCacheDrift, SchedriftCacheDriftBlocksPods,
  SchedriftCacheNotAudited, SchedriftClaimsOrphaned, SchedriftDatasetDrift, SchedriftJobBlocksOthers, SchedriftJobCanNeverStart,
  SchedriftJobsQueuedLong, SchedriftJobsStarved, SchedriftOrderOnlyChurn, SchedriftPlacementBroken, SchedriftPodsQueuedLong,
  SchedriftPodsStarved, SchedriftPodsUnschedulable, SchedriftQuotaUsageWrong, SchedriftSchedulingOutsideScope, SchedriftSourceDown,
  SchedriftStaleBind, SchedriftUpstreamGaugeStuck]
chart values: [image.repository, image.tag, image.digest, image.pullPolicy, imagePullSecrets, fullnameOverride,
  replicas, interval, grace, dumpInterval, dumpSchedule, maxFindingSeries, log.level, log.format, trustedNamespaces,
  kubeScheduler.source, kubeScheduler.probe.enabled, kubeScheduler.probe.namespace, kubeScheduler.probe.namespaceLabels,
  kubeScheduler.relay.enabled, kubeScheduler.relay.logs, kubeScheduler.relay.configFile, kubeScheduler.relay.nodeSelector,
  kubeScheduler.relay.tolerations, kubeScheduler.relay.resources, volcano.source, volcano.namespace, volcano.nodeSelector,
  volcano.relay.enabled, volcano.relay.mode, volcano.relay.schedulerServiceAccount, volcano.relay.dump, volcano.relay.nodeSelector,
  volcano.relay.tolerations, volcano.relay.resources, karpenter.source, kueue.source, kai.source, kai.namespace,
  kai.relay.enabled, kai.relay.podSelectors, kai.relay.nodeSelector, kai.relay.tolerations, kai.relay.resources,
  schedulers, accept, relayToken.existingSecret, web.tlsSecret, web.tokenSecret, captures.enabled, captures.keep,
  captures.volume, rbac.create, serviceAccount.create, serviceAccount.name, serviceAccount.annotations, service.port,
  service.annotations, serviceMonitor.enabled, serviceMonitor.namespace, serviceMonitor.additionalLabels, serviceMonitor.interval,
  serviceMonitor.scrapeTimeout, serviceMonitor.honorLabels, serviceMonitor.relabelings, serviceMonitor.metricRelabelings,
  serviceMonitor.sampleLimit, serviceMonitor.tlsConfig, prometheusRule.enabled, prometheusRule.namespace, prometheusRule.additionalLabels,
  prometheusRule.runbookUrl, prometheusRule.alertLabels, prometheusRule.disabled, prometheusRule.keepFiringFor,
  prometheusRule.rules, dashboards.enabled, dashboards.namespace, dashboards.label, dashboards.labelValue, dashboards.annotations,
  networkPolicy.enabled, networkPolicy.from, networkPolicy.egress, resources, podSecurityContext, securityContext,
  podLabels, podAnnotations, priorityClassName, nodeSelector, tolerations, affinity, topologySpreadConstraints,
  extraArgs, extraEnv, extraVolumes, extraVolumeMounts]
