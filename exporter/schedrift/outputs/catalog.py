"""Every metric, once. The exposition and the reference in the docs are both made from this table."""

import platform
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Literal, NamedTuple

from schedrift import __version__
from schedrift.audit.poller import DURATION_HELP, DURATION_NAME, AuditStats
from schedrift.audit.result import Audit, SourceStatus
from schedrift.model import Check
from schedrift.outputs import counts
from schedrift.outputs.counts import Series
from schedrift.outputs.drift_costs import COSTS
from schedrift.outputs.job_series import NO_JOB_SERIES, JobSeries
from schedrift.outputs.preemption_series import NO_PREEMPTION_SERIES, PreemptionSeries


class MetricInputs(NamedTuple):
    audit: Audit
    stats: AuditStats
    most_findings: int
    # The audit holds no accepted finding, so that none pages.
    accepted: int = 0
    jobs: JobSeries = NO_JOB_SERIES
    preemption: PreemptionSeries = NO_PREEMPTION_SERIES
    costs: Mapping[str, Series] = {}


class Metric(NamedTuple):
    name: str
    type: Literal["gauge", "counter", "histogram"]
    labels: tuple[str, ...]
    help: str
    series: Callable[[MetricInputs], Series]


def _metric(selector: str, text: str, series: Callable[[MetricInputs], Series]) -> Metric:
    """The selector is a name and its labels, as in `findings{check,level}`."""
    name, *labels = re.findall(r"\w+", selector)
    kind: Literal["counter", "gauge"] = "counter" if name.endswith("_total") else "gauge"
    return Metric(f"schedrift_{name}", kind, (*labels,), text, series)


def _of_sources(value: Callable[[SourceStatus], float | None]) -> Callable[[MetricInputs], Series]:
    def series(inputs: MetricInputs) -> Series:
        values = {source.name: value(source) for source in inputs.audit.sources if source.is_read}
        return {(name,): number for name, number in values.items() if number is not None}

    return series


def _by_one_label(totals: Mapping[str, int]) -> Series:
    return {(label,): number for label, number in totals.items()}


def _cost(name: str, inputs: MetricInputs) -> Series:
    return inputs.costs.get(name, {})


def _once_audited(inputs: MetricInputs, series: Series) -> Series:
    return series if inputs.audit.finished_at else {}


METRICS = (
    _metric(
        "cache_drift{scheduler,kind}",
        "Confirmed differences between a scheduler's cache and the cluster, as of its last report.",
        lambda inputs: counts.by_kind(inputs.audit, Check.CACHE),
    ),
    _metric(
        "misbooked_capacity{scheduler,resource,direction}",
        "Room that drift withholds (free but thought taken) or overpromises, in cores, bytes or units.",
        lambda inputs: counts.misbooked(inputs.audit),
    ),
    _metric(
        "blocked_pods{scheduler}",
        "Waiting pods that this scheduler's drift keeps off a node.",
        lambda inputs: counts.blocked(inputs.audit),
    ),
    _metric(
        "unschedulable_pods{scheduler,reason}",
        "Waiting pods, each under its one reason. Gated and terminating pods do not count.",
        lambda inputs: counts.unschedulable(inputs.audit),
    ),
    _metric(
        "unschedulable_oldest_timestamp_seconds{scheduler,reason}",
        "When the oldest of those pods was created. Present only while one waits.",
        lambda inputs: counts.oldest(inputs.audit),
    ),
    _metric(
        "waiting_jobs{scheduler,queue,reason}",
        "Jobs that run fewer pods than they ask for, each under the reason of its first blocker.",
        lambda inputs: inputs.jobs.jobs,
    ),
    _metric(
        "waiting_job_oldest_timestamp_seconds{scheduler,queue,reason}",
        "When the oldest of those jobs was created. Present only while one waits.",
        lambda inputs: inputs.jobs.oldest,
    ),
    _metric(
        "problem_job_timestamp_seconds{scheduler,queue,problem,object_namespace,object_name}",
        "When a job was created that is starved, never_starts or blocks_others. Present only while it does.",
        lambda inputs: inputs.jobs.problems,
    ),
    _metric(
        "waiting_resource{scheduler,queue,object_namespace,resource}",
        "What waiting jobs and pods ask for, in cores, bytes or units. A pod in no queue has an empty one.",
        lambda inputs: inputs.jobs.resources,
    ),
    _metric(
        "stranded_resource{resource}",
        "What is free and wanted by waiting work, but in pieces too small for any of it.",
        lambda inputs: inputs.jobs.stranded,
    ),
    _metric(
        "preemptions_total{scheduler,queue,why}",
        "Times that a job or a lone pod was preempted, by the victim's queue.",
        lambda inputs: inputs.preemption.preemptions,
    ),
    _metric(
        "preempted_resource_seconds_total{scheduler,queue,resource}",
        "What the victims held, in cores, bytes or units, times the seconds for which they had run.",
        lambda inputs: inputs.preemption.lost_work,
    ),
    _metric(
        "job_recent_preemptions{scheduler,queue,object_namespace,object_name}",
        "How often a job was preempted in the last 6 hours. Present only from the second time on.",
        lambda inputs: inputs.preemption.repeated,
    ),
    _metric(
        "placement_violations{scheduler,kind}",
        "Bound pods whose hard rules no longer hold, and overcommitted nodes.",
        lambda inputs: counts.by_kind(inputs.audit, Check.PLACEMENT),
    ),
    _metric(
        "dataset_drift{kind}",
        "Confirmed differences between the node labels of datasets and their worker pods.",
        lambda inputs: counts.datasets(inputs.audit),
    ),
    _metric(
        "order_only_updates_total{resource}",
        "Updates of a dataset's runtime that reordered its cache affinity and left its meaning the same.",
        lambda inputs: _by_one_label(inputs.audit.activity.reorderings),
    ),
    _metric(
        "findings{check,level}",
        "All confirmed findings, with no cap.",
        lambda inputs: counts.by_level(inputs.audit),
    ),
    _metric(
        "finding_since_timestamp_seconds{scheduler,kind,level,node,object_kind,object_namespace,object_name}",
        "When a finding was first seen. Present only while it lasts, and capped, errors first.",
        lambda inputs: counts.ages(inputs.audit, inputs.most_findings),
    ),
    _metric(
        "findings_omitted",
        "Findings that the cap leaves without a series of their own.",
        lambda inputs: _once_audited(inputs, {(): max(len(inputs.audit.findings) - inputs.most_findings, 0)}),
    ),
    _metric(
        "accepted_findings",
        "Findings that --accept keeps out of every other metric.",
        lambda inputs: _once_audited(inputs, {(): inputs.accepted}),
    ),
    _metric(
        "source_info{source,system,via}",
        "A scheduler and what its report comes from. With via=none its cache is not audited.",
        lambda inputs: {
            (source.name, source.system, source.via): 1
            for source in inputs.audit.sources
            if source.via is not None
        },
    ),
    _metric(
        "source_up{source}",
        "Whether the last attempt to read a source succeeded. While it is 0, that source's gauges hold.",
        _of_sources(lambda source: source.up),
    ),
    _metric(
        "source_last_success_timestamp_seconds{source}",
        "When a source last gave a report.",
        _of_sources(lambda source: source.last_success),
    ),
    _metric(
        "source_reads_total{source}",
        "Reports taken and attempts that failed.",
        _of_sources(lambda source: source.reads),
    ),
    _metric(
        "source_failures_total{source}", "Attempts that failed.", _of_sources(lambda source: source.failures)
    ),
    _metric(
        "source_read_duration_seconds{source}",
        "How long the last report took. For the cluster, the last whole audit.",
        _of_sources(lambda source: source.read_seconds),
    ),
    _metric(
        "probes_total{source}",
        "Probe pods sent to a scheduler. Present only where probing is on.",
        _of_sources(lambda source: source.probes),
    ),
    _metric(
        "heals_total{scheduler,action,result}",
        "Findings that --heal has healed, has failed to heal, or has refused to write for.",
        lambda inputs: {(*labels,): number for labels, number in inputs.audit.healing.results.items()},
    ),
    _metric(
        "heal_paused{scheduler}",
        "Whether --heal has paused, since its writes did not help.",
        lambda inputs: _by_one_label(inputs.audit.healing.paused),
    ),
    _metric(
        "unhealed_findings{scheduler}",
        "Findings that still stand, though --heal has written for them or has given up.",
        lambda inputs: _by_one_label(inputs.audit.healing.unhealed),
    ),
    *(
        _metric(f"drift_{name}_total{{scheduler,queue{more}}}", text, partial(_cost, name))
        for name, more, text in COSTS
    ),
    _metric(
        "refusals_total{source,result}",
        "Refusals of users' pods that were read: agrees, differs, unexplained or unreadable.",
        lambda inputs: {
            (source.name, result): number
            for source in inputs.audit.sources
            for result, number in source.refusals.items()
        },
    ),
    Metric(DURATION_NAME, "histogram", (), DURATION_HELP, lambda inputs: {}),
    _metric(
        "audit_last_success_timestamp_seconds",
        "When the audit that a scrape serves was finished. Audits run on a timer, not at scrapes.",
        lambda inputs: _once_audited(inputs, {(): inputs.audit.finished_at or 0}),
    ),
    _metric(
        "audit_failures_total",
        "Audits that could not be finished.",
        lambda inputs: {(): inputs.stats.failures},
    ),
    _metric(
        "failed_checks",
        "Checks that failed in the last audit. Their findings hold, and they give no 0. The JSON names them.",
        lambda inputs: _once_audited(inputs, {(): len(inputs.audit.failed_checks)}),
    ),
    _metric(
        "cut_short{what}",
        "What a limit on work left unknown in the last audit: jobs, preemptions, or the rules of namespaces.",
        lambda inputs: _by_one_label(inputs.audit.cut_short),
    ),
    _metric(
        "captures_total{result}",
        "Captures that --capture-dir saved, or failed to save.",
        lambda inputs: _by_one_label(inputs.stats.captures),
    ),
    _metric(
        "cluster_objects{resource}",
        "Nodes and pods in the last audit.",
        lambda inputs: _once_audited(
            inputs, {("nodes",): len(inputs.audit.nodes), ("pods",): inputs.audit.pod_count}
        ),
    ),
    _metric(
        "unreadable_objects",
        "Objects that could not be read whole. The JSON names them, and what rests on them is unknown.",
        lambda inputs: _once_audited(inputs, {(): len(inputs.audit.unreadable)}),
    ),
    _metric(
        "api_requests_total{verb,code}",
        "Our requests that the API server answered.",
        lambda inputs: dict(inputs.audit.activity.requests.items()),
    ),
    _metric(
        "watch_events_total{resource}",
        "Watch events received.",
        lambda inputs: _by_one_label(inputs.audit.activity.events),
    ),
    _metric(
        "watch_errors_total{resource}",
        "Lists and watches that failed or broke off.",
        lambda inputs: _by_one_label(inputs.audit.activity.errors),
    ),
    _metric(
        "watch_repairs_total{resource}",
        "Times that a direct read proved our own view wrong, so that we listed again.",
        lambda inputs: _by_one_label(inputs.audit.activity.repairs),
    ),
    _metric(
        "build_info{version,python}",
        "Always 1, with the versions that run.",
        lambda _: {(__version__, platform.python_version()): 1},
    ),
)
