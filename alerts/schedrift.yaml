# Only a finding of level `error`, where harm has been shown, is `critical`.
#
# Every rule aggregates by named labels. That keeps `cluster` where there is one, and lets any
# number of replicas give one alert. `keep_firing_for` bridges a restart of schedrift, which then
# has to confirm each finding anew.
groups:
  - name: schedrift.findings
    rules:
      # The series that name a node are capped. `or` falls back on a total, which is not.
      - alert: SchedriftCacheDriftBlocksPods
        expr: |
          group by (cluster, scheduler, kind, node) (
            schedrift_finding_since_timestamp_seconds{level="error", kind!~"pod_starved|job_starved|outside_scope|stale_bind"}
          )
          or on (cluster, scheduler)
          group by (cluster, scheduler) (schedrift_blocked_pods > 0)
        for: 5m
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations:
          summary: A scheduler's wrong cache keeps pods from running.
          description: >-
            The cache of {{ $labels.scheduler }} is wrong{{ with $labels.node }} about node {{ . }}{{ end }}{{ with $labels.kind }} ({{ . }}){{ end }},
            and pods that fit are left waiting. Run `schedrift heal`.
          runbook_url: docs/runbooks.md#schedriftcachedriftblockspods

      - alert: SchedriftSchedulingOutsideScope
        expr: |
          group by (cluster, scheduler, node) (
            schedrift_finding_since_timestamp_seconds{level="error", kind="outside_scope"}
          )
        for: 5m
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations:
          summary: A scheduler places pods on a node that was taken away from it.
          description: >-
            {{ $labels.scheduler }} bound a pod to {{ $labels.node }} after that node left its node selector.
            Fence the node with `schedrift heal`, and only then move the pods.
          runbook_url: docs/runbooks.md#schedriftschedulingoutsidescope

      # Any other error on that node has the same cause, and its own page.
      - alert: SchedriftStaleBind
        expr: |
          group by (cluster, scheduler, node) (schedrift_finding_since_timestamp_seconds{kind="stale_bind"})
          unless on (cluster, scheduler, node)
          schedrift_finding_since_timestamp_seconds{level="error", kind!="stale_bind"}
        for: 5m
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations:
          summary: A scheduler places pods on a node that refuses them.
          description: >-
            {{ $labels.scheduler }} bound a pod to {{ $labels.node }} against that node's cordon, taints or labels,
            so its copy of the node is stale. Run `schedrift heal`, and only then move the pods.
          runbook_url: docs/runbooks.md#schedriftstalebind

      # The offset asks for the same pod, so a procession of brief delays does not add up to a page.
      # Nor does one that was frozen by the loss of the API server. Where drift is known to be the
      # cause, that page is enough.
      - alert: SchedriftPodsStarved
        expr: |
          count by (cluster, scheduler) (
            group by (cluster, scheduler, object_namespace, object_name) (
              schedrift_finding_since_timestamp_seconds{kind="pod_starved", level="error"}
              unless on (cluster, instance) schedrift_source_up{source="cluster"} == 0
            )
            and on (cluster, scheduler, object_namespace, object_name)
            schedrift_finding_since_timestamp_seconds{kind="pod_starved"} offset 5m
          )
          unless on (cluster, scheduler)
          ALERTS{alertname="SchedriftCacheDriftBlocksPods", alertstate="firing"}
        for: 5m
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations:
          summary: Pods wait although there is a node that they fit.
          description: >-
            {{ $labels.scheduler }} leaves {{ $value }} pod(s) waiting that fit a node.
            Run `schedrift explain`. If {{ $labels.scheduler }} is down, wrong or silent, restart it.
          runbook_url: docs/runbooks.md#schedriftpodsstarved

      # As above. Where pods starve too, or drift blocks them, the cause is the same and has paged.
      - alert: SchedriftJobsStarved
        expr: |
          count by (cluster, scheduler, queue, object_namespace) (
            group by (cluster, scheduler, queue, object_namespace, object_name) (
              schedrift_problem_job_timestamp_seconds{problem="starved"}
              unless on (cluster, instance) schedrift_source_up{source="cluster"} == 0
            )
            and on (cluster, scheduler, object_namespace, object_name)
            schedrift_finding_since_timestamp_seconds{kind="job_starved", level="error"} offset 5m
          )
          unless on (cluster, scheduler)
          ALERTS{alertname=~"SchedriftCacheDriftBlocksPods|SchedriftPodsStarved", alertstate="firing"}
        for: 5m
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations:
          summary: Jobs are not admitted although their queue and the nodes have room.
          description: >-
            {{ $labels.scheduler }} does not admit {{ $value }} job(s) of {{ $labels.object_namespace }} to queue {{ $labels.queue }}.
            Run `schedrift explain --job`. If {{ $labels.scheduler }} is down, wrong or silent, restart it.
          runbook_url: docs/runbooks.md#schedriftjobsstarved

      # A deselected node turns idle and busy as pods come and go, which must not restart `for`.
      - alert: SchedriftCacheDrift
        expr: |
          group by (cluster, scheduler, kind, node) (
            (
              schedrift_finding_since_timestamp_seconds{level!="info", kind!~"node_deselected_.+|quota_usage"}
              and on (cluster, scheduler, kind) schedrift_cache_drift
            )
            or label_replace(
              group by (cluster, scheduler, node) (
                schedrift_finding_since_timestamp_seconds{level!="info", kind=~"node_deselected_.+"}
              ),
              "kind", "node_deselected", "", ""
            )
            or (
              schedrift_cache_drift{kind!="gauge_stale"} > 0
              unless on (cluster, scheduler, kind) schedrift_finding_since_timestamp_seconds
            )
          )
          unless on (cluster, scheduler, kind, node)
          ALERTS{alertname="SchedriftCacheDriftBlocksPods", alertstate="firing"}
          unless on (cluster, scheduler, node)
          ALERTS{alertname=~"SchedriftStaleBind|SchedriftSchedulingOutsideScope", alertstate="firing"}
        for: 15m
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations:
          summary: A scheduler's cache differs from the cluster.
          description: >-
            The cache of {{ $labels.scheduler }} is wrong{{ with $labels.node }} about node {{ . }}{{ end }} ({{ $labels.kind }}).
            Run `schedrift heal`.
          runbook_url: docs/runbooks.md#schedriftcachedrift

      # Once it blocks a pod it is an error, and SchedriftCacheDriftBlocksPods pages for it.
      - alert: SchedriftQuotaUsageWrong
        expr: |
          group by (cluster, scheduler, queue) (
            label_replace(
              schedrift_finding_since_timestamp_seconds{kind="quota_usage", level="warning"},
              "queue", "$1", "object_name", "(.+)"
            )
          )
        for: 15m
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations:
          summary: A queue's status differs from its pods or Workloads.
          description: >-
            {{ $labels.scheduler }} reports more or less for queue {{ $labels.queue }} than its work comes to.
            Check that it runs, then run `schedrift heal`.
          runbook_url: docs/runbooks.md#schedriftquotausagewrong

      - alert: SchedriftPlacementBroken
        expr: |
          group by (cluster, scheduler, kind, node) (
            (
              schedrift_finding_since_timestamp_seconds{level!="info", kind!~"stale_bind|claim_orphan"}
              and on (cluster, scheduler, kind) schedrift_placement_violations
            )
            or on (cluster, scheduler, kind) schedrift_placement_violations{kind!~".+_affinity|stale_bind|claim_orphan"} > 0
          )
          unless on (cluster, scheduler, node)
          ALERTS{alertname=~"SchedriftStaleBind|SchedriftSchedulingOutsideScope", alertstate="firing"}
        for: 30m
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations:
          summary: Pods are bound where they should not be.
          description: >-
            Pods of {{ $labels.scheduler }} are misplaced{{ with $labels.node }} on node {{ . }}{{ end }} ({{ $labels.kind }}).
            `schedrift audit` gives the remedy for each.
          runbook_url: docs/runbooks.md#schedriftplacementbroken

      - alert: SchedriftClaimsOrphaned
        expr: |
          max by (cluster) (schedrift_placement_violations{kind="claim_orphan"}) > 0
        for: 15m
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations:
          summary: Devices stay allocated to pods that are gone.
          description: >-
            {{ $value }} resource claim(s) hold devices for pods that no longer run.
            Check that kube-controller-manager runs. `schedrift audit` gives the command that releases each.
          runbook_url: docs/runbooks.md#schedriftclaimsorphaned

      - alert: SchedriftAffinityUnmet
        expr: |
          max by (cluster, scheduler, kind) (schedrift_placement_violations{kind=~".+_affinity"}) > 0
        for: 1h
        keep_firing_for: 5m
        labels:
          severity: info
        annotations:
          summary: Running pods no longer meet their required affinity.
          description: >-
            {{ $value }} pod(s) of {{ $labels.scheduler }} no longer meet their {{ $labels.kind }}.
            If the rule matters, delete them so that they are placed again.
          runbook_url: docs/runbooks.md#schedriftaffinityunmet

      - alert: SchedriftUpstreamGaugeStuck
        expr: |
          group by (cluster, scheduler) (schedrift_cache_drift{kind="gauge_stale"} > 0)
        for: 15m
        keep_firing_for: 5m
        labels:
          severity: info
        annotations:
          summary: A scheduler's own count of unschedulable pods is stuck.
          description: >-
            {{ $labels.scheduler }} reports more unschedulable pods than there are.
            Alert on schedrift_unschedulable_pods instead.
          runbook_url: docs/runbooks.md#schedriftupstreamgaugestuck

      # Fluid's labels take longer to confirm than anything else, hence the longer bridge.
      - alert: SchedriftDatasetDrift
        expr: |
          max by (cluster, kind) (schedrift_dataset_drift) > 0
        for: 15m
        keep_firing_for: 10m
        labels:
          severity: warning
        annotations:
          summary: Fluid's node labels differ from where its workers run.
          description: >-
            {{ $value }} finding(s) of {{ $labels.kind }}, so pods may be steered to the wrong nodes.
            `schedrift audit` prints the command that mends each label.
          runbook_url: docs/runbooks.md#schedriftdatasetdrift

      # `for` is twice the window, so a single burst has aged out before it fires.
      - alert: SchedriftOrderOnlyChurn
        expr: |
          group by (cluster, resource) (increase(schedrift_order_only_updates_total[30m]) > 0)
        for: 1h
        labels:
          severity: info
        annotations:
          summary: A controller keeps rewriting objects only to reorder them.
          description: >-
            {{ $labels.resource }} are rewritten again and again with nothing changed but the order of an affinity.
            Upgrade the controller that writes them.
          runbook_url: docs/runbooks.md#schedriftorderonlychurn

  # These judge the oldest pod's wait, not the number of pods: a scale-up has many that each wait briefly.
  # A replica that has lost the API server cannot know that the pod still waits.
  - name: schedrift.waiting
    rules:
      # Under a scheduler with queues, waiting for a node is ordinary, and the alerts on jobs tell the rest.
      - alert: SchedriftPodsUnschedulable
        expr: |
          time() - min by (cluster, scheduler, reason) (
            schedrift_unschedulable_oldest_timestamp_seconds{reason!~"gang|queue|quota|starved"}
            unless on (cluster, instance) schedrift_source_up{source="cluster"} == 0
            unless (
              schedrift_unschedulable_oldest_timestamp_seconds{reason!~"scheduler_error|binding"}
              and on (cluster, scheduler) schedrift_waiting_jobs
            )
          ) > 15 * 60
        for: 15m
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations:
          summary: A pod has been unschedulable for a long time.
          description: >-
            A pod of {{ $labels.scheduler }} has waited {{ $value | humanizeDuration }} ({{ $labels.reason }}).
            `schedrift explain` says what each node lacks.
          runbook_url: docs/runbooks.md#schedriftpodsunschedulable

      - alert: SchedriftPodsQueuedLong
        expr: |
          time() - min by (cluster, scheduler, reason) (
            schedrift_unschedulable_oldest_timestamp_seconds{reason=~"gang|queue|quota"}
            unless on (cluster, instance) schedrift_source_up{source="cluster"} == 0
            unless on (cluster, scheduler, reason) schedrift_waiting_job_oldest_timestamp_seconds
          ) > 6 * 3600
        for: 15m
        keep_firing_for: 5m
        labels:
          severity: info
        annotations:
          summary: A batch job has waited for hours for its queue or its gang.
          description: >-
            A pod of {{ $labels.scheduler }} has waited {{ $value | humanizeDuration }} for its {{ $labels.reason }}.
            Check that its PodGroup can ever be admitted.
          runbook_url: docs/runbooks.md#schedriftpodsqueuedlong

      - alert: SchedriftJobsQueuedLong
        expr: |
          time() - min by (cluster, scheduler, queue) (
            schedrift_waiting_job_oldest_timestamp_seconds{reason!="starved"}
            unless on (cluster, instance) schedrift_source_up{source="cluster"} == 0
          ) > 6 * 3600
        for: 15m
        keep_firing_for: 5m
        labels:
          severity: info
        annotations:
          summary: A job has waited in its queue for hours.
          description: >-
            A job has waited {{ $value | humanizeDuration }} in queue {{ $labels.queue }} of {{ $labels.scheduler }}.
            `schedrift explain --job` says who holds what it lacks.
          runbook_url: docs/runbooks.md#schedriftjobsqueuedlong

      # These three are for the job's owner, so they set `namespace`, by which Alertmanager usually routes.
      # The offset asks for the same job.
      - alert: SchedriftJobCanNeverStart
        expr: |
          count by (cluster, scheduler, queue, object_namespace) (
            group by (cluster, scheduler, queue, object_namespace, object_name) (
              schedrift_problem_job_timestamp_seconds{problem="never_starts"}
              unless on (cluster, instance) schedrift_source_up{source="cluster"} == 0
            )
            and on (cluster, scheduler, object_namespace, object_name)
            schedrift_problem_job_timestamp_seconds{problem="never_starts"} offset 15m
          )
        for: 15m
        keep_firing_for: 5m
        labels:
          severity: warning
          namespace: "{{ $labels.object_namespace }}"
        annotations:
          summary: A job would not start even with every other job gone.
          description: >-
            {{ $value }} job(s) in queue {{ $labels.queue }} cannot start as things stand.
            `schedrift explain --job -n {{ $labels.object_namespace }}` says what to change.
          runbook_url: docs/runbooks.md#schedriftjobcanneverstart

      - alert: SchedriftJobPreemptedRepeatedly
        expr: |
          count by (cluster, scheduler, queue, object_namespace) (
            max by (cluster, scheduler, queue, object_namespace, object_name) (schedrift_job_recent_preemptions) >= 5
          )
        for: 5m
        keep_firing_for: 5m
        labels:
          severity: warning
          namespace: "{{ $labels.object_namespace }}"
        annotations:
          summary: A job is preempted over and over.
          description: >-
            {{ $value }} job(s) of {{ $labels.object_namespace }} were preempted 5 times or more in 6 hours.
            `schedrift explain --job -n {{ $labels.object_namespace }}` says for whom.
          runbook_url: docs/runbooks.md#schedriftjobpreemptedrepeatedly

      - alert: SchedriftJobBlocksOthers
        expr: |
          count by (cluster, scheduler, queue, object_namespace) (
            group by (cluster, scheduler, queue, object_namespace, object_name) (
              schedrift_problem_job_timestamp_seconds{problem="blocks_others"}
              unless on (cluster, instance) schedrift_source_up{source="cluster"} == 0
            )
            and on (cluster, scheduler, object_namespace, object_name)
            schedrift_problem_job_timestamp_seconds{problem="blocks_others"} offset 15m
          )
        for: 15m
        keep_firing_for: 5m
        labels:
          severity: warning
          namespace: "{{ $labels.object_namespace }}"
        annotations:
          summary: A job that cannot run yet reserves room that other jobs could use.
          description: >-
            {{ $value }} admitted job(s) in queue {{ $labels.queue }} keep out jobs that would start now.
            `schedrift explain --job -n {{ $labels.object_namespace }}` names them.
          runbook_url: docs/runbooks.md#schedriftjobblocksothers

  # These have series only with `serve --heal`.
  - name: schedrift.healing
    rules:
      - alert: SchedriftHealPaused
        expr: |
          group by (cluster, scheduler) (schedrift_heal_paused == 1)
        for: 5m
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations:
          summary: Healing has paused, since its writes did not help.
          description: >-
            Writes for three findings of {{ $labels.scheduler }} in a row changed nothing, so its watch may be broken.
            Restart it, or mend its connection to the API server.
          runbook_url: docs/runbooks.md#schedrifthealpaused

      # A pause has the same cause, and its own alert.
      - alert: SchedriftHealFailed
        expr: |
          group by (cluster, scheduler) (schedrift_unhealed_findings > 0)
          unless on (cluster, scheduler) schedrift_heal_paused == 1
        for: 5m
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations:
          summary: Drift stands that could not be healed.
          description: >-
            schedrift could not mend some drift of {{ $labels.scheduler }}.
            The Events of its Lease say why, and `schedrift heal` gives the remedy.
          runbook_url: docs/runbooks.md#schedrifthealfailed

  # What drift has cost in the last week. The rates come first, so that replicas count once and restarts lose nothing.
  # Each sample of a rate stands for one minute.
  - name: schedrift.costs
    interval: 1m
    rules:
      - record: schedrift:withheld_gpus:rate5m
        expr: |
          sum by (cluster, scheduler, queue) (
            max by (cluster, scheduler, queue, resource) (
              rate(schedrift_drift_withheld_resource_seconds_total{resource=~".+/gpu"}[5m])
            )
          )
      - record: schedrift:blocked_jobs:rate5m
        expr: max by (cluster, scheduler, queue) (rate(schedrift_drift_blocked_job_seconds_total[5m]))
      - record: schedrift:found:rate5m
        expr: max by (cluster, scheduler, queue) (rate(schedrift_drift_found_total[5m]))
      - record: schedrift:time_to_find_seconds:rate5m
        expr: max by (cluster, scheduler, queue) (rate(schedrift_drift_time_to_find_seconds_total[5m]))
      - record: schedrift:ended:rate5m
        expr: max by (cluster, scheduler, queue) (rate(schedrift_drift_ended_total[5m]))
      - record: schedrift:time_to_heal_seconds:rate5m
        expr: max by (cluster, scheduler, queue) (rate(schedrift_drift_time_to_heal_seconds_total[5m]))
      - record: schedrift:withheld_gpu_hours:sum1w
        expr: sum_over_time(schedrift:withheld_gpus:rate5m[1w]) / 60
      - record: schedrift:blocked_job_hours:sum1w
        expr: sum_over_time(schedrift:blocked_jobs:rate5m[1w]) / 60
      - record: schedrift:time_to_find_seconds:mean1w
        expr: |
          sum_over_time(schedrift:time_to_find_seconds:rate5m[1w]) / (sum_over_time(schedrift:found:rate5m[1w]) > 0)
      - record: schedrift:time_to_heal_seconds:mean1w
        expr: |
          sum_over_time(schedrift:time_to_heal_seconds:rate5m[1w]) / (sum_over_time(schedrift:ended:rate5m[1w]) > 0)

  # One healthy replica is enough to keep these quiet.
  - name: schedrift.health
    rules:
      - alert: SchedriftCacheNotAudited
        expr: |
          group by (cluster, source) (schedrift_source_info{via="none"})
          unless on (cluster, source) schedrift_source_info{via!="none"}
        for: 1h
        labels:
          severity: info
        annotations:
          summary: A scheduler was found, but its cache is not audited.
          description: >-
            schedrift has no way to read the cache of {{ $labels.source }}, so drift there goes unseen.
            Enable its relay or probes, or set its source to off.
          runbook_url: docs/runbooks.md#schedriftcachenotaudited

      - alert: SchedriftSourceDown
        expr: |
          max by (cluster, source) (schedrift_source_up) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: schedrift cannot read one of its sources.
          description: >-
            Reading {{ $labels.source }} fails, so its findings are frozen at their last state.
            schedrift's page and log give the error.
          runbook_url: docs/runbooks.md#schedriftsourcedown

      - alert: SchedriftCheckFailed
        expr: |
          max by (cluster) (schedrift_failed_checks) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: One of schedrift's own checks fails.
          description: >-
            What that check looks for goes unseen, and its findings are frozen at their last state.
            schedrift's page and log name the check and the error.
          runbook_url: docs/runbooks.md#schedriftcheckfailed

      # Written with `unless`, this also covers an exporter that has never finished an audit.
      - alert: SchedriftAuditStale
        expr: |
          group by (cluster) (schedrift_build_info)
          unless on (cluster) time() - schedrift_audit_last_success_timestamp_seconds < 5 * 60
          unless on (cluster) max by (cluster) (schedrift_source_up{source="cluster"}) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: schedrift runs but finishes no audit.
          description: >-
            No audit has finished for 15 minutes or more, so every finding is out of date.
            Look for errors in schedrift's log, and for CPU throttling.
          runbook_url: docs/runbooks.md#schedriftauditstale

      # `absent` alone would miss one cluster of a fleet. The build's series is used in place of `up`
      # because it is the same whatever the job is called.
      - alert: SchedriftAbsent
        expr: |
          group by (cluster) (
            last_over_time(schedrift_build_info[1d]) or absent_over_time(schedrift_build_info[1d])
          )
          unless on (cluster) schedrift_build_info
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: schedrift is not being scraped.
          description: >-
            No metrics arrive from schedrift, so none of its other alerts can fire.
            Check its pod and its scrape target.
          runbook_url: docs/runbooks.md#schedriftabsent
