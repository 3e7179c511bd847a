rule_files: [../schedrift.yaml]
tests:
  - name: pods bound after their node left the scope page once for that node
    interval: 1m
    input_series:
      - series: schedrift_finding_since_timestamp_seconds{cluster="eu", scheduler="volcano", kind="outside_scope", level="error", node="gpu-7", object_name="train-0"}
        values: 0x39 stale
      - series: schedrift_finding_since_timestamp_seconds{cluster="eu", scheduler="volcano", kind="outside_scope", level="error", node="gpu-7", object_name="train-1"}
        values: 0x39 stale
      - series: schedrift_placement_violations{cluster="eu", scheduler="volcano", kind="outside_scope"}
        values: 2x39 0x10
    alert_rule_test:
      - {eval_time: 4m, alertname: SchedriftSchedulingOutsideScope}
      - eval_time: 5m
        alertname: SchedriftSchedulingOutsideScope
        exp_alerts:
          - exp_labels: {severity: critical, cluster: eu, scheduler: volcano, node: gpu-7}
            exp_annotations:
              summary: A scheduler places pods on a node that was taken away from it.
              description: >-
                volcano bound a pod to gpu-7 after that node left its node selector.
                Fence the node with `schedrift heal`, and only then move the pods.
              runbook_url: docs/runbooks.md#schedriftschedulingoutsidescope
      - {eval_time: 35m, alertname: SchedriftPlacementBroken}
      - {eval_time: 35m, alertname: SchedriftCacheDriftBlocksPods}
      - {eval_time: 46m, alertname: SchedriftSchedulingOutsideScope}

  - name: a pod that was there before its node left the scope is a warning
    interval: 1m
    input_series:
      - series: schedrift_finding_since_timestamp_seconds{cluster="eu", scheduler="volcano", kind="outside_scope", level="warning", node="gpu-7", object_name="train-0"}
        values: 0x39 stale
      - series: schedrift_placement_violations{cluster="eu", scheduler="volcano", kind="outside_scope"}
        values: 1x39 0x10
    alert_rule_test:
      - {eval_time: 29m, alertname: SchedriftPlacementBroken}
      - eval_time: 30m
        alertname: SchedriftPlacementBroken
        exp_alerts:
          - exp_labels: {severity: warning, cluster: eu, scheduler: volcano, kind: outside_scope, node: gpu-7}
            exp_annotations:
              summary: Pods are bound where they should not be.
              description: >-
                Pods of volcano are misplaced on node gpu-7 (outside_scope).
                `schedrift audit` gives the remedy for each.
              runbook_url: docs/runbooks.md#schedriftplacementbroken
      - {eval_time: 30m, alertname: SchedriftSchedulingOutsideScope}
      - {eval_time: 30m, alertname: SchedriftCacheDrift}
      - {eval_time: 46m, alertname: SchedriftPlacementBroken}

  - name: spot nodes that vanish one after another do not add up
    interval: 1m
    input_series:
      - series: schedrift_finding_since_timestamp_seconds{cluster="eu", scheduler="default-scheduler", kind="node_gone", level="warning", node="spot-1"}
        values: 0x19 stale
      - series: schedrift_finding_since_timestamp_seconds{cluster="eu", scheduler="default-scheduler", kind="node_gone", level="warning", node="spot-2"}
        values: _x20 1200x19
      - series: schedrift_placement_violations{cluster="eu", scheduler="default-scheduler", kind="node_gone"}
        values: 1x39
    alert_rule_test:
      - {eval_time: 39m, alertname: SchedriftPlacementBroken}

  - name: affinity that no longer holds is context
    interval: 1m
    input_series:
      - series: schedrift_placement_violations{cluster="eu", scheduler="default-scheduler", kind="pod_anti_affinity"}
        values: 2x69 0x10
      - series: schedrift_finding_since_timestamp_seconds{cluster="eu", scheduler="default-scheduler", kind="pod_anti_affinity", level="info", node="n1"}
        values: 0x69 stale
    alert_rule_test:
      - {eval_time: 59m, alertname: SchedriftAffinityUnmet}
      - eval_time: 60m
        alertname: SchedriftAffinityUnmet
        exp_alerts:
          - exp_labels: {severity: info, cluster: eu, scheduler: default-scheduler, kind: pod_anti_affinity}
            exp_annotations:
              summary: Running pods no longer meet their required affinity.
              description: >-
                2 pod(s) of default-scheduler no longer meet their pod_anti_affinity.
                If the rule matters, delete them so that they are placed again.
              runbook_url: docs/runbooks.md#schedriftaffinityunmet
      - {eval_time: 60m, alertname: SchedriftPlacementBroken}
      - {eval_time: 76m, alertname: SchedriftAffinityUnmet}

  - name: stale binds and the stale taint behind them are one page for the node
    interval: 1m
    input_series:
      - series: schedrift_finding_since_timestamp_seconds{cluster="eu", scheduler="default-scheduler", kind="stale_bind", level="error", node="n1", object_name="web-0"}
        values: 0x39 stale
      - series: schedrift_finding_since_timestamp_seconds{cluster="eu", scheduler="default-scheduler", kind="stale_bind", level="error", node="n1", object_name="web-1"}
        values: 0x39 stale
      - series: schedrift_finding_since_timestamp_seconds{cluster="eu", scheduler="default-scheduler", kind="node_taints", level="warning", node="n1"}
        values: 0x39 stale
      - series: schedrift_cache_drift{cluster="eu", scheduler="default-scheduler", kind="node_taints"}
        values: 1x39 0x10
      - series: schedrift_placement_violations{cluster="eu", scheduler="default-scheduler", kind="stale_bind"}
        values: 2x39 0x10
    alert_rule_test:
      - {eval_time: 4m, alertname: SchedriftStaleBind}
      - eval_time: 5m
        alertname: SchedriftStaleBind
        exp_alerts:
          - exp_labels: {severity: critical, cluster: eu, scheduler: default-scheduler, node: n1}
            exp_annotations:
              summary: A scheduler places pods on a node that refuses them.
              description: >-
                default-scheduler bound a pod to n1 against that node's cordon, taints or labels,
                so its copy of the node is stale. Run `schedrift heal`, and only then move the pods.
              runbook_url: docs/runbooks.md#schedriftstalebind
      - {eval_time: 46m, alertname: SchedriftStaleBind}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertname!="SchedriftAbsent"})
        eval_time: 35m
        exp_samples: [{labels: '{alertname="SchedriftStaleBind"}', value: 1}]

  - name: a bind to a node that is deselected and cordoned is one page
    interval: 1m
    input_series:
      - series: schedrift_finding_since_timestamp_seconds{cluster="eu", scheduler="volcano", kind="stale_bind", level="error", node="gpu-7", object_name="train-0"}
        values: "0x40"
      - series: schedrift_finding_since_timestamp_seconds{cluster="eu", scheduler="volcano", kind="outside_scope", level="error", node="gpu-7", object_name="train-0"}
        values: "0x40"
      - series: schedrift_finding_since_timestamp_seconds{cluster="eu", scheduler="volcano", kind="node_deselected_busy", level="warning", node="gpu-7"}
        values: "0x40"
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertname!="SchedriftAbsent"})
        eval_time: 35m
        exp_samples: [{labels: '{alertname="SchedriftSchedulingOutsideScope"}', value: 1}]

  - name: orphaned claims are one warning for the cluster, and no broken placement
    interval: 1m
    input_series:
      - series: schedrift_placement_violations{cluster="eu", scheduler="default-scheduler", kind="claim_orphan"}
        values: 2x39 0x10
      - series: schedrift_finding_since_timestamp_seconds{cluster="eu", scheduler="default-scheduler", kind="claim_orphan", level="warning", node="n1"}
        values: 0x39 stale
    alert_rule_test:
      - {eval_time: 14m, alertname: SchedriftClaimsOrphaned}
      - eval_time: 15m
        alertname: SchedriftClaimsOrphaned
        exp_alerts:
          - exp_labels: {severity: warning, cluster: eu}
            exp_annotations:
              summary: Devices stay allocated to pods that are gone.
              description: >-
                2 resource claim(s) hold devices for pods that no longer run.
                Check that kube-controller-manager runs. `schedrift audit` gives the command that releases each.
              runbook_url: docs/runbooks.md#schedriftclaimsorphaned
      - {eval_time: 35m, alertname: SchedriftPlacementBroken}
      - {eval_time: 46m, alertname: SchedriftClaimsOrphaned}
