rule_files: [../schedrift.yaml]
tests:
  - name: a scale-up, in which pods always wait but none for long, raises nothing
    interval: 1m
    input_series:
      - series: schedrift_build_info{cluster="eu"}
        values: 1x120
      - series: schedrift_audit_last_success_timestamp_seconds{cluster="eu"}
        values: 0+60x120
      - series: schedrift_unschedulable_pods{cluster="eu", scheduler="default-scheduler", reason="resources"}
        values: 400x120
      # The oldest pod is always four minutes old.
      - series: schedrift_unschedulable_oldest_timestamp_seconds{cluster="eu", scheduler="default-scheduler", reason="resources"}
        values: -240+60x120
      # For twelve minutes some pod fits a new node and is not yet bound, but never the same one.
      - series: schedrift_finding_since_timestamp_seconds{cluster="eu", scheduler="default-scheduler", kind="pod_starved", level="error", object_name="a"}
        values: 0x3 stale
      - series: schedrift_finding_since_timestamp_seconds{cluster="eu", scheduler="default-scheduler", kind="pod_starved", level="error", object_name="b"}
        values: _x4 240x3 stale
      - series: schedrift_finding_since_timestamp_seconds{cluster="eu", scheduler="default-scheduler", kind="pod_starved", level="error", object_name="c"}
        values: _x8 480x3 stale
    promql_expr_test:
      - {eval_time: 2h, expr: "count_over_time(ALERTS[3h])", exp_samples: []}

  - name: a brief wait that is frozen by the loss of the API server does not grow into an alert
    interval: 1m
    input_series:
      - series: schedrift_source_up{cluster="eu", source="cluster"}
        values: 1 1 0x60
      - series: schedrift_finding_since_timestamp_seconds{cluster="eu", scheduler="volcano", kind="pod_starved", level="error", object_name="a"}
        values: "0x60"
      - series: schedrift_unschedulable_oldest_timestamp_seconds{cluster="eu", scheduler="volcano", reason="resources"}
        values: "0x60"
    alert_rule_test:
      - {eval_time: 1h, alertname: SchedriftPodsStarved}
      - {eval_time: 1h, alertname: SchedriftPodsUnschedulable}

  - name: pods that stay starved page, whatever another cluster is paging for
    interval: 1m
    input_series:
      - series: schedrift_finding_since_timestamp_seconds{cluster="eu", scheduler="volcano", kind="pod_starved", level="error", object_namespace="ml", object_name="train-0"}
        values: 0x19 stale
      - series: schedrift_finding_since_timestamp_seconds{cluster="eu", scheduler="volcano", kind="pod_starved", level="error", object_namespace="ci", object_name="train-0"}
        values: 0x19 stale
      - series: schedrift_blocked_pods{cluster="us", scheduler="volcano"}
        values: 1x30
    alert_rule_test:
      - {eval_time: 9m, alertname: SchedriftPodsStarved}
      - eval_time: 10m
        alertname: SchedriftPodsStarved
        exp_alerts:
          - exp_labels: {severity: critical, cluster: eu, scheduler: volcano}
            exp_annotations:
              summary: Pods wait although there is a node that they fit.
              description: >-
                volcano leaves 2 pod(s) waiting that fit a node.
                Run `schedrift explain`. If volcano is down, wrong or silent, restart it.
              runbook_url: docs/runbooks.md#schedriftpodsstarved
      - {eval_time: 26m, alertname: SchedriftPodsStarved}

  - name: a pod that no node takes is a warning with its reason
    interval: 1m
    input_series:
      - series: schedrift_unschedulable_oldest_timestamp_seconds{cluster="eu", scheduler="default-scheduler", reason="taint"}
        values: 0x39 stale
    alert_rule_test:
      - {eval_time: 30m, alertname: SchedriftPodsUnschedulable}
      - eval_time: 31m
        alertname: SchedriftPodsUnschedulable
        exp_alerts:
          - exp_labels: {severity: warning, cluster: eu, scheduler: default-scheduler, reason: taint}
            exp_annotations:
              summary: A pod has been unschedulable for a long time.
              description: >-
                A pod of default-scheduler has waited 31m 0s (taint).
                `schedrift explain` says what each node lacks.
              runbook_url: docs/runbooks.md#schedriftpodsunschedulable
      - {eval_time: 46m, alertname: SchedriftPodsUnschedulable}

  - name: waiting in a queue is what batch jobs do, so it is context after hours
    interval: 1m
    input_series:
      - series: schedrift_unschedulable_oldest_timestamp_seconds{cluster="eu", scheduler="volcano", reason="queue"}
        values: 0x379 stale
    alert_rule_test:
      - {eval_time: 6h15m, alertname: SchedriftPodsQueuedLong}
      - eval_time: 6h16m
        alertname: SchedriftPodsQueuedLong
        exp_alerts:
          - exp_labels: {severity: info, cluster: eu, scheduler: volcano, reason: queue}
            exp_annotations:
              summary: A batch job has waited for hours for its queue or its gang.
              description: >-
                A pod of volcano has waited 6h 16m 0s for its queue.
                Check that its PodGroup can ever be admitted.
              runbook_url: docs/runbooks.md#schedriftpodsqueuedlong
      - {eval_time: 6h16m, alertname: SchedriftPodsUnschedulable}
      - {eval_time: 6h26m, alertname: SchedriftPodsQueuedLong}
