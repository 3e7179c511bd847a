rule_files: [../schedrift.yaml]
tests:
  - name: a ghost pod that starves another pages once, and names the node
    interval: 1m
    input_series:
      - series: schedrift_finding_since_timestamp_seconds{cluster="eu", scheduler="default-scheduler", kind="pod_ghost", level="error", node="n1", object_name="gone"}
        values: _x10 600x29 stale
      - series: schedrift_finding_since_timestamp_seconds{cluster="eu", scheduler="default-scheduler", kind="pod_starved", level="error", object_name="web"}
        values: _x10 600x29 stale
      - series: schedrift_cache_drift{cluster="eu", scheduler="default-scheduler", kind="pod_ghost"}
        values: 0x9 1x29 0x20
      - series: schedrift_blocked_pods{cluster="eu", scheduler="default-scheduler"}
        values: 0x9 1x29 0x20
    alert_rule_test:
      - {eval_time: 14m, alertname: SchedriftCacheDriftBlocksPods}
      - eval_time: 15m
        alertname: SchedriftCacheDriftBlocksPods
        exp_alerts:
          - exp_labels: {severity: critical, cluster: eu, scheduler: default-scheduler, kind: pod_ghost, node: n1}
            exp_annotations:
              summary: A scheduler's wrong cache keeps pods from running.
              description: >-
                The cache of default-scheduler is wrong about node n1 (pod_ghost), and pods that fit
                are left waiting. Run `schedrift heal`.
              runbook_url: docs/runbooks.md#schedriftcachedriftblockspods
      - {eval_time: 35m, alertname: SchedriftPodsStarved}
      - {eval_time: 35m, alertname: SchedriftCacheDrift}
      - {eval_time: 46m, alertname: SchedriftCacheDriftBlocksPods}

  - name: a restart of schedrift does not resolve the page
    interval: 1m
    input_series:
      - series: schedrift_finding_since_timestamp_seconds{cluster="eu", pod="old", scheduler="default-scheduler", kind="pod_ghost", level="error", node="n1"}
        values: 0x9 stale
      - series: schedrift_finding_since_timestamp_seconds{cluster="eu", pod="new", scheduler="default-scheduler", kind="pod_ghost", level="error", node="n1"}
        values: _x14 720x10
    promql_expr_test:
      - expr: count_over_time(ALERTS{severity="critical", alertstate="firing"}[15m30s])
        eval_time: 20m
        exp_samples:
          - labels: '{alertname="SchedriftCacheDriftBlocksPods", alertstate="firing", severity="critical", cluster="eu", scheduler="default-scheduler", kind="pod_ghost", node="n1"}'
            value: 16

  - name: drift that the cap leaves unnamed still alerts
    interval: 1m
    input_series:
      - series: schedrift_blocked_pods{cluster="eu", scheduler="volcano"}
        values: 600x20
      - series: schedrift_cache_drift{cluster="eu", scheduler="karpenter", kind="node_requested"}
        values: 2x20
    alert_rule_test:
      - eval_time: 5m
        alertname: SchedriftCacheDriftBlocksPods
        exp_alerts:
          - exp_labels: {severity: critical, cluster: eu, scheduler: volcano}
            exp_annotations:
              summary: A scheduler's wrong cache keeps pods from running.
              description: >-
                The cache of volcano is wrong, and pods that fit are left waiting.
                Run `schedrift heal`.
              runbook_url: docs/runbooks.md#schedriftcachedriftblockspods
      - eval_time: 15m
        alertname: SchedriftCacheDrift
        exp_alerts:
          - exp_labels: {severity: warning, cluster: eu, scheduler: karpenter, kind: node_requested}
            exp_annotations:
              summary: A scheduler's cache differs from the cluster.
              description: The cache of karpenter is wrong (node_requested). Run `schedrift heal`.
              runbook_url: docs/runbooks.md#schedriftcachedrift

  - name: a deselected node is one warning while it turns idle and busy, and no page
    interval: 1m
    input_series:
      - series: schedrift_finding_since_timestamp_seconds{cluster="eu", scheduler="volcano", kind="node_deselected_idle", level="warning", node="gpu-7"}
        values: 0x7 stale _x5 0x5 stale
      - series: schedrift_finding_since_timestamp_seconds{cluster="eu", scheduler="volcano", kind="node_deselected_busy", level="warning", node="gpu-7"}
        values: _x8 0x5 stale
      - series: schedrift_cache_drift{cluster="eu", scheduler="volcano", kind="node_deselected_idle"}
        values: 1x7 0x5 1x5 0x10
      - series: schedrift_cache_drift{cluster="eu", scheduler="volcano", kind="node_deselected_busy"}
        values: 0x7 1x5 0x16
      - series: schedrift_cache_drift{cluster="us", scheduler="volcano", kind="node_deselected_idle"}
        values: "0x30"
      - series: schedrift_blocked_pods{cluster="eu", scheduler="volcano"}
        values: "0x30"
    alert_rule_test:
      - {eval_time: 14m, alertname: SchedriftCacheDrift}
      - eval_time: 15m
        alertname: SchedriftCacheDrift
        exp_alerts:
          - exp_labels: {severity: warning, cluster: eu, scheduler: volcano, kind: node_deselected, node: gpu-7}
            exp_annotations:
              summary: A scheduler's cache differs from the cluster.
              description: >-
                The cache of volcano is wrong about node gpu-7 (node_deselected).
                Run `schedrift heal`.
              runbook_url: docs/runbooks.md#schedriftcachedrift
      - {eval_time: 15m, alertname: SchedriftCacheDriftBlocksPods}
      - {eval_time: 26m, alertname: SchedriftCacheDrift}

  - name: a stuck upstream gauge is context, not drift
    interval: 1m
    input_series:
      - series: schedrift_cache_drift{cluster="eu", scheduler="karpenter", kind="gauge_stale"}
        values: 1x19 0x10
      - series: schedrift_finding_since_timestamp_seconds{cluster="eu", scheduler="karpenter", kind="gauge_stale", level="info"}
        values: 0x19 stale
    alert_rule_test:
      - {eval_time: 14m, alertname: SchedriftUpstreamGaugeStuck}
      - eval_time: 15m
        alertname: SchedriftUpstreamGaugeStuck
        exp_alerts:
          - exp_labels: {severity: info, cluster: eu, scheduler: karpenter}
            exp_annotations:
              summary: A scheduler's own count of unschedulable pods is stuck.
              description: >-
                karpenter reports more unschedulable pods than there are.
                Alert on schedrift_unschedulable_pods instead.
              runbook_url: docs/runbooks.md#schedriftupstreamgaugestuck
      - {eval_time: 19m, alertname: SchedriftCacheDrift}
      - {eval_time: 26m, alertname: SchedriftUpstreamGaugeStuck}

  - name: a fenced node is quiet
    interval: 1m
    input_series:
      - series: schedrift_finding_since_timestamp_seconds{cluster="eu", scheduler="volcano", kind="node_deselected_idle", level="info", node="gpu-7"}
        values: "0x60"
      - series: schedrift_cache_drift{cluster="eu", scheduler="volcano", kind="node_deselected_idle"}
        values: 1x60
    promql_expr_test:
      - {expr: 'ALERTS{alertname!="SchedriftAbsent"}', eval_time: 50m}

  - name: a queue that counts too much is one warning
    interval: 1m
    input_series:
      - series: schedrift_finding_since_timestamp_seconds{cluster="eu", scheduler="volcano", kind="quota_usage", level="warning", object_name="nlp"}
        values: 0x19 stale
      - series: schedrift_cache_drift{cluster="eu", scheduler="volcano", kind="quota_usage"}
        values: 1x19 0x10
    alert_rule_test:
      - {eval_time: 14m, alertname: SchedriftQuotaUsageWrong}
      - eval_time: 15m
        alertname: SchedriftQuotaUsageWrong
        exp_alerts:
          - exp_labels: {severity: warning, cluster: eu, scheduler: volcano, queue: nlp}
            exp_annotations:
              summary: A queue's status differs from its pods or Workloads.
              description: >-
                volcano reports more or less for queue nlp than its work comes to.
                Check that it runs, then run `schedrift heal`.
              runbook_url: docs/runbooks.md#schedriftquotausagewrong
      - {eval_time: 19m, alertname: SchedriftCacheDrift}
      - {eval_time: 26m, alertname: SchedriftQuotaUsageWrong}

  - name: a queue that blocks a pod is one page
    interval: 1m
    input_series:
      - series: schedrift_finding_since_timestamp_seconds{cluster="eu", scheduler="volcano", kind="quota_usage", level="error", object_name="nlp"}
        values: "0x60"
      - series: schedrift_finding_since_timestamp_seconds{cluster="eu", scheduler="volcano", kind="pod_starved", level="error", object_name="train-0"}
        values: "0x60"
      - series: schedrift_cache_drift{cluster="eu", scheduler="volcano", kind="quota_usage"}
        values: 1x60
      - series: schedrift_blocked_pods{cluster="eu", scheduler="volcano"}
        values: 1x60
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertname!="SchedriftAbsent"})
        eval_time: 50m
        exp_samples: [{labels: '{alertname="SchedriftCacheDriftBlocksPods"}', value: 1}]
