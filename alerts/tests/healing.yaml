rule_files: [../schedrift.yaml]
tests:
  - name: a pause alerts once, and not for what it left
    interval: 1m
    input_series:
      - series: schedrift_heal_paused{cluster="eu", scheduler="volcano"}
        values: 0x9 1x19 0x20
      - series: schedrift_unhealed_findings{cluster="eu", scheduler="volcano"}
        values: 0x9 3x19 0x20
    alert_rule_test:
      - {eval_time: 14m, alertname: SchedriftHealPaused}
      - eval_time: 15m
        alertname: SchedriftHealPaused
        exp_alerts:
          - exp_labels: {severity: warning, cluster: eu, scheduler: volcano}
            exp_annotations:
              summary: Healing has paused, since its writes did not help.
              description: >-
                Writes for three findings of volcano in a row changed nothing, so its watch may be broken.
                Restart it, or mend its connection to the API server.
              runbook_url: docs/runbooks.md#schedrifthealpaused
      - {eval_time: 20m, alertname: SchedriftHealFailed}
      - {eval_time: 36m, alertname: SchedriftHealPaused}

  - name: a finding that was not mended alerts
    interval: 1m
    input_series:
      - series: schedrift_heal_paused{cluster="eu", scheduler="volcano"}
        values: 0x50
      - series: schedrift_unhealed_findings{cluster="eu", scheduler="volcano"}
        values: 0x9 1x19 0x20
    alert_rule_test:
      - {eval_time: 14m, alertname: SchedriftHealFailed}
      - eval_time: 15m
        alertname: SchedriftHealFailed
        exp_alerts:
          - exp_labels: {severity: warning, cluster: eu, scheduler: volcano}
            exp_annotations:
              summary: Drift stands that could not be healed.
              description: >-
                schedrift could not mend some drift of volcano.
                The Events of its Lease say why, and `schedrift heal` gives the remedy.
              runbook_url: docs/runbooks.md#schedrifthealfailed
      - {eval_time: 36m, alertname: SchedriftHealFailed}

  - name: one ghost that withholds 16 GPUs from 2 jobs for half an hour
    interval: 1m
    input_series:
      - series: schedrift_drift_withheld_resource_seconds_total{scheduler="volcano", queue="nlp", resource="nvidia.com/gpu"}
        values: 0x9 0+960x30 28800x20
      - series: schedrift_drift_withheld_resource_seconds_total{scheduler="volcano", queue="nlp", resource="cpu"}
        values: 0x9 0+60x30 1800x20
      - series: schedrift_drift_blocked_job_seconds_total{scheduler="volcano", queue="nlp"}
        values: 0x9 0+120x30 3600x20
      - series: schedrift_drift_found_total{scheduler="volcano", queue="nlp"}
        values: 0x9 1x51
      - series: schedrift_drift_time_to_find_seconds_total{scheduler="volcano", queue="nlp"}
        values: 0x9 90x51
      - series: schedrift_drift_ended_total{scheduler="volcano", queue="nlp"}
        values: 0x39 1x21
      - series: schedrift_drift_time_to_heal_seconds_total{scheduler="volcano", queue="nlp"}
        values: 0x39 1800x21
    promql_expr_test:
      - expr: round(schedrift:withheld_gpu_hours:sum1w, 0.1)
        eval_time: 1h
        exp_samples: [{labels: '{scheduler="volcano", queue="nlp"}', value: 8}]
      - expr: round(schedrift:blocked_job_hours:sum1w, 0.1)
        eval_time: 1h
        exp_samples: [{labels: '{scheduler="volcano", queue="nlp"}', value: 1}]
      - expr: round(schedrift:time_to_find_seconds:mean1w)
        eval_time: 1h
        exp_samples: [{labels: '{scheduler="volcano", queue="nlp"}', value: 90}]
      - expr: round(schedrift:time_to_heal_seconds:mean1w)
        eval_time: 1h
        exp_samples: [{labels: '{scheduler="volcano", queue="nlp"}', value: 1800}]
