rule_files: [../schedrift.yaml]
tests:
  - name: labels that outlive their worker are a warning
    interval: 1m
    input_series:
      - series: schedrift_dataset_drift{cluster="eu", kind="dataset_label_ghost"}
        values: 3x19 0x15
      - series: schedrift_dataset_drift{cluster="eu", kind="dataset_count"}
        values: "0x35"
    alert_rule_test:
      - {eval_time: 14m, alertname: SchedriftDatasetDrift}
      - eval_time: 15m
        alertname: SchedriftDatasetDrift
        exp_alerts:
          - exp_labels: {severity: warning, cluster: eu, kind: dataset_label_ghost}
            exp_annotations:
              summary: Fluid's node labels differ from where its workers run.
              description: >-
                3 finding(s) of dataset_label_ghost, so pods may be steered to the wrong nodes.
                `schedrift audit` prints the command that mends each label.
              runbook_url: docs/runbooks.md#schedriftdatasetdrift
      - {eval_time: 31m, alertname: SchedriftDatasetDrift}

  - name: steady reordering is reported, and one burst is not
    interval: 1m
    input_series:
      - series: schedrift_order_only_updates_total{cluster="eu", resource="alluxioruntimes"}
        values: 0+1x70 70x40
      - series: schedrift_order_only_updates_total{cluster="eu", resource="thinruntimes"}
        values: 0 50x110
    alert_rule_test:
      - {eval_time: 60m, alertname: SchedriftOrderOnlyChurn}
      - eval_time: 61m
        alertname: SchedriftOrderOnlyChurn
        exp_alerts:
          - exp_labels: {severity: info, cluster: eu, resource: alluxioruntimes}
            exp_annotations:
              summary: A controller keeps rewriting objects only to reorder them.
              description: >-
                alluxioruntimes are rewritten again and again with nothing changed but the order of an affinity.
                Upgrade the controller that writes them.
              runbook_url: docs/runbooks.md#schedriftorderonlychurn
      - {eval_time: 101m, alertname: SchedriftOrderOnlyChurn}
