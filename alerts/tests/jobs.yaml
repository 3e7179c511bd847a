rule_files: [../schedrift.yaml]
tests:
  - name: ordinary queueing on a full cluster warns nobody, and is context after hours
    interval: 1m
    input_series:
      - series: schedrift_build_info{cluster="eu"}
        values: 1x400
      - series: schedrift_audit_last_success_timestamp_seconds{cluster="eu"}
        values: 0+60x400
      - series: schedrift_waiting_jobs{cluster="eu", scheduler="volcano", queue="nlp", reason="resources"}
        values: 40x379 0x20
      - series: schedrift_waiting_job_oldest_timestamp_seconds{cluster="eu", scheduler="volcano", queue="nlp", reason="resources"}
        values: 0x379 stale
      - series: schedrift_waiting_job_oldest_timestamp_seconds{cluster="eu", scheduler="volcano", queue="nlp", reason="queue"}
        values: 60x379 stale
      - series: schedrift_unschedulable_oldest_timestamp_seconds{cluster="eu", scheduler="volcano", reason="resources"}
        values: 0x379 stale
      - series: schedrift_unschedulable_oldest_timestamp_seconds{cluster="eu", scheduler="volcano", reason="queue"}
        values: 0x379 stale
    promql_expr_test:
      - expr: count by (alertname) (max_over_time(ALERTS[7h]))
        eval_time: 6h30m
        exp_samples: [{labels: '{alertname="SchedriftJobsQueuedLong"}', value: 2}]
    alert_rule_test:
      - {eval_time: 6h15m, alertname: SchedriftJobsQueuedLong}
      - eval_time: 6h16m
        alertname: SchedriftJobsQueuedLong
        exp_alerts:
          - exp_labels: {severity: info, cluster: eu, scheduler: volcano, queue: nlp}
            exp_annotations:
              summary: A job has waited in its queue for hours.
              description: >-
                A job has waited 6h 16m 0s in queue nlp of volcano.
                `schedrift explain --job` says who holds what it lacks.
              runbook_url: docs/runbooks.md#schedriftjobsqueuedlong
      - {eval_time: 6h26m, alertname: SchedriftJobsQueuedLong}

  - name: a starved job pages once, and not where drift that blocks pods has paged
    interval: 1m
    input_series:
      - series: schedrift_problem_job_timestamp_seconds{cluster="eu", scheduler="volcano", queue="nlp", problem="starved", object_namespace="ml", object_name="next"}
        values: 0x19 stale
      - series: schedrift_finding_since_timestamp_seconds{cluster="eu", scheduler="volcano", kind="job_starved", level="error", object_namespace="ml", object_name="next"}
        values: 0x19 stale
      - series: schedrift_problem_job_timestamp_seconds{cluster="us", scheduler="volcano", queue="nlp", problem="starved", object_namespace="ml", object_name="next"}
        values: 0x19 stale
      - series: schedrift_finding_since_timestamp_seconds{cluster="us", scheduler="volcano", kind="job_starved", level="error", object_namespace="ml", object_name="next"}
        values: 0x19 stale
      - series: schedrift_blocked_pods{cluster="us", scheduler="volcano"}
        values: 1x30
    promql_expr_test:
      - expr: count by (cluster, alertname) (ALERTS{alertstate="firing", severity="critical"})
        eval_time: 15m
        exp_samples:
          - {labels: '{cluster="eu", alertname="SchedriftJobsStarved"}', value: 1}
          - {labels: '{cluster="us", alertname="SchedriftCacheDriftBlocksPods"}', value: 1}
    alert_rule_test:
      - {eval_time: 9m, alertname: SchedriftJobsStarved}
      - eval_time: 10m
        alertname: SchedriftJobsStarved
        exp_alerts:
          - exp_labels: {severity: critical, cluster: eu, scheduler: volcano, queue: nlp, object_namespace: ml}
            exp_annotations:
              summary: Jobs are not admitted although their queue and the nodes have room.
              description: >-
                volcano does not admit 1 job(s) of ml to queue nlp.
                Run `schedrift explain --job`. If volcano is down, wrong or silent, restart it.
              runbook_url: docs/runbooks.md#schedriftjobsstarved
      - {eval_time: 26m, alertname: SchedriftJobsStarved}

  - name: a job that can never start, and blocks others, tells its owner
    interval: 1m
    input_series:
      - series: schedrift_problem_job_timestamp_seconds{cluster="eu", namespace="monitoring", scheduler="volcano", queue="nlp", problem="never_starts", object_namespace="ml", object_name="wide"}
        values: 0x39 stale
      - series: schedrift_problem_job_timestamp_seconds{cluster="eu", namespace="monitoring", scheduler="volcano", queue="nlp", problem="blocks_others", object_namespace="ml", object_name="wide"}
        values: 0x39 stale
    alert_rule_test:
      - {eval_time: 29m, alertname: SchedriftJobCanNeverStart}
      - eval_time: 30m
        alertname: SchedriftJobCanNeverStart
        exp_alerts:
          - exp_labels: &owner {severity: warning, cluster: eu, scheduler: volcano, queue: nlp, namespace: ml, object_namespace: ml}
            exp_annotations:
              summary: A job would not start even with every other job gone.
              description: >-
                1 job(s) in queue nlp cannot start as things stand.
                `schedrift explain --job -n ml` says what to change.
              runbook_url: docs/runbooks.md#schedriftjobcanneverstart
      - {eval_time: 46m, alertname: SchedriftJobCanNeverStart}
      - {eval_time: 29m, alertname: SchedriftJobBlocksOthers}
      - eval_time: 30m
        alertname: SchedriftJobBlocksOthers
        exp_alerts:
          - exp_labels: *owner
            exp_annotations:
              summary: A job that cannot run yet reserves room that other jobs could use.
              description: >-
                1 admitted job(s) in queue nlp keep out jobs that would start now.
                `schedrift explain --job -n ml` names them.
              runbook_url: docs/runbooks.md#schedriftjobblocksothers
      - {eval_time: 46m, alertname: SchedriftJobBlocksOthers}

  - name: a job that is preempted over and over warns its owner
    interval: 1m
    input_series:
      - series: schedrift_job_recent_preemptions{cluster="eu", scheduler="kueue", queue="nlp", object_namespace="ml", object_name="sweep"}
        values: 4x9 5x19 stale
    alert_rule_test:
      - {eval_time: 14m, alertname: SchedriftJobPreemptedRepeatedly}
      - eval_time: 16m
        alertname: SchedriftJobPreemptedRepeatedly
        exp_alerts:
          - exp_labels: {severity: warning, cluster: eu, scheduler: kueue, queue: nlp, object_namespace: ml, namespace: ml}
            exp_annotations:
              summary: A job is preempted over and over.
              description: >-
                1 job(s) of ml were preempted 5 times or more in 6 hours.
                `schedrift explain --job -n ml` says for whom.
              runbook_url: docs/runbooks.md#schedriftjobpreemptedrepeatedly
      - {eval_time: 37m, alertname: SchedriftJobPreemptedRepeatedly}

  - name: a preemption that is stuck within one namespace pages nobody
    interval: 1m
    input_series:
      - series: schedrift_problem_job_timestamp_seconds{cluster="eu", scheduler="kueue", queue="nlp", problem="starved", object_namespace="ml", object_name="next"}
        values: 0x30
      - series: schedrift_finding_since_timestamp_seconds{cluster="eu", scheduler="kueue", kind="job_starved", level="warning", object_namespace="ml", object_name="next"}
        values: 0x30
      - series: schedrift_finding_since_timestamp_seconds{cluster="eu", scheduler="default-scheduler", kind="pod_starved", level="warning", object_namespace="ml", object_name="web"}
        values: 0x30
    alert_rule_test:
      - {eval_time: 25m, alertname: SchedriftJobsStarved}
      - {eval_time: 25m, alertname: SchedriftPodsStarved}
