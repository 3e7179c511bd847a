rule_files: [../schedrift.yaml]
tests:
  - name: a scheduler is reported as unaudited until its relay is found
    interval: 1m
    input_series:
      - series: schedrift_source_info{cluster="eu", source="volcano", system="volcano", via="none"}
        values: 1x69 stale
      - series: schedrift_source_info{cluster="eu", source="volcano", system="volcano", via="log"}
        values: _x70 1x5
      - series: schedrift_source_info{cluster="us", source="volcano", system="volcano", via="log"}
        values: 1x75
    alert_rule_test:
      - {eval_time: 59m, alertname: SchedriftCacheNotAudited}
      - eval_time: 60m
        alertname: SchedriftCacheNotAudited
        exp_alerts:
          - exp_labels: {severity: info, cluster: eu, source: volcano}
            exp_annotations:
              summary: A scheduler was found, but its cache is not audited.
              description: >-
                schedrift has no way to read the cache of volcano, so drift there goes unseen.
                Enable its relay or probes, or set its source to off.
              runbook_url: docs/runbooks.md#schedriftcachenotaudited
      - {eval_time: 70m, alertname: SchedriftCacheNotAudited}

  - name: a source is down only if no replica can read it
    interval: 1m
    input_series:
      - series: schedrift_source_up{cluster="eu", source="volcano"}
        values: 0x19 1x5
      - series: schedrift_source_up{cluster="eu", source="karpenter", pod="cut-off"}
        values: "0x25"
      - series: schedrift_source_up{cluster="eu", source="karpenter", pod="well"}
        values: 1x25
    alert_rule_test:
      - {eval_time: 14m, alertname: SchedriftSourceDown}
      - eval_time: 15m
        alertname: SchedriftSourceDown
        exp_alerts:
          - exp_labels: {severity: warning, cluster: eu, source: volcano}
            exp_annotations:
              summary: schedrift cannot read one of its sources.
              description: >-
                Reading volcano fails, so its findings are frozen at their last state.
                schedrift's page and log give the error.
              runbook_url: docs/runbooks.md#schedriftsourcedown
      - {eval_time: 20m, alertname: SchedriftSourceDown}

  - name: a check that keeps failing is reported until it works again
    interval: 1m
    input_series:
      - series: schedrift_failed_checks{cluster="eu"}
        values: 1x19 0x5
      - series: schedrift_failed_checks{cluster="us"}
        values: "0x25"
    alert_rule_test:
      - {eval_time: 14m, alertname: SchedriftCheckFailed}
      - eval_time: 15m
        alertname: SchedriftCheckFailed
        exp_alerts:
          - exp_labels: {severity: warning, cluster: eu}
            exp_annotations:
              summary: One of schedrift's own checks fails.
              description: >-
                What that check looks for goes unseen, and its findings are frozen at their last state.
                schedrift's page and log name the check and the error.
              runbook_url: docs/runbooks.md#schedriftcheckfailed
      - {eval_time: 20m, alertname: SchedriftCheckFailed}

  - name: audits that stop are stale
    interval: 1m
    input_series:
      - series: schedrift_build_info{cluster="eu"}
        values: 1x40
      - series: schedrift_audit_last_success_timestamp_seconds{cluster="eu"}
        values: 0x29 1800+60x10
    alert_rule_test:
      - {eval_time: 19m, alertname: SchedriftAuditStale}
      - eval_time: 20m
        alertname: SchedriftAuditStale
        exp_alerts: &stale
          - exp_labels: {severity: warning, cluster: eu}
            exp_annotations:
              summary: schedrift runs but finishes no audit.
              description: >-
                No audit has finished for 15 minutes or more, so every finding is out of date.
                Look for errors in schedrift's log, and for CPU throttling.
              runbook_url: docs/runbooks.md#schedriftauditstale
      - {eval_time: 30m, alertname: SchedriftAuditStale}

  - name: so are audits that never start, unless the API server is known to be the cause
    interval: 1m
    input_series:
      - series: schedrift_build_info{cluster="eu"}
        values: 1x20
      - series: schedrift_build_info{cluster="us"}
        values: 1x20
      - series: schedrift_source_up{cluster="us", source="cluster"}
        values: "0x20"
    alert_rule_test:
      - {eval_time: 15m, alertname: SchedriftAuditStale, exp_alerts: *stale}

  - name: one cluster of a fleet goes missing, while another only upgrades
    interval: 1m
    input_series:
      - series: schedrift_build_info{cluster="eu", version="1"}
        values: 1x9 stale _x19 1x5
      - series: schedrift_build_info{cluster="us", version="1"}
        values: 1x4 stale
      - series: schedrift_build_info{cluster="us", version="2"}
        values: _x7 1x30
    alert_rule_test:
      - {eval_time: 24m, alertname: SchedriftAbsent}
      - eval_time: 25m
        alertname: SchedriftAbsent
        exp_alerts:
          - exp_labels: {severity: warning, cluster: eu}
            exp_annotations: &absent
              summary: schedrift is not being scraped.
              description: >-
                No metrics arrive from schedrift, so none of its other alerts can fire.
                Check its pod and its scrape target.
              runbook_url: docs/runbooks.md#schedriftabsent
      - {eval_time: 30m, alertname: SchedriftAbsent}

  - name: it was never scraped at all
    interval: 1m
    input_series: []
    alert_rule_test:
      - eval_time: 15m
        alertname: SchedriftAbsent
        exp_alerts:
          - {exp_labels: {severity: warning}, exp_annotations: *absent}
