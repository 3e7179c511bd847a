"""The gauges that count findings. A zero is a claim, so each is given only where it is known to be true."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from typing import Any

from schedrift.audit.result import Audit
from schedrift.checks.explained import misbooked_room
from schedrift.model import Check, Kind, Level, Reason, kinds_of
from schedrift.model.fairness import fair_sample
from schedrift.model.resources import in_base_units

Series = Mapping[tuple[str, ...], float]

OTHER = "other"
_CACHE_KINDS = kinds_of(Check.CACHE)


def by_kind(audit: Audit, check: Check) -> Series:
    found = (
        (scheduler_label(audit, finding.scheduler), finding.kind)
        for finding in audit.findings
        if finding.kind.check is check
    )
    return _with_zeros(Counter(found), _clear(audit, check))


def datasets(audit: Audit) -> Series:
    return {(kind,): number for (_, kind), number in by_kind(audit, Check.DATASET).items()}


def by_level(audit: Audit) -> Series:
    checked = {kind.check for kinds in audit.checked.values() for kind in kinds}
    doubted = {kind.check for _, kind in audit.in_doubt}
    # Drift becomes an error once the pod that it blocks is confirmed as starved.
    if Check.PENDING in doubted:
        doubted.add(Check.CACHE)
    found = Counter((finding.kind.check, finding.level) for finding in audit.findings)
    return _with_zeros(found, ((check, level) for check in checked - doubted for level in Level))


def unschedulable(audit: Audit) -> Series:
    clear = _clear(audit, Check.PENDING)
    zeros = (
        (name, reason)
        for name, kinds in audit.checked.items()
        for reason in Reason
        if Kind.POD_STARVED in kinds
        and not audit.has_failed(name, Kind.POD_STARVED)
        and (reason is not Reason.STARVED or (name, Kind.POD_STARVED) in clear)
    )
    by_labels = ((scheduler_label(audit, pod.scheduler), pod.reason) for pod in audit.waiting)
    return _with_zeros(Counter(by_labels), zeros)


def oldest(audit: Audit) -> Series:
    times: dict[tuple[str, ...], float] = {}
    for pod in audit.waiting:
        if pod.since is not None:
            key = (scheduler_label(audit, pod.scheduler), pod.reason)
            times[key] = min(pod.since, times.get(key, pod.since))
    return times


def blocked(audit: Audit) -> Series:
    drift = (finding for finding in audit.findings if finding.kind.check is Check.CACHE)
    pods = {(finding.scheduler, pod) for finding in drift for pod in finding.blocks}
    is_settled = not any(kind is Kind.POD_STARVED for _, kind in audit.in_doubt)
    zeros = ((name,) for name in _settled_caches(audit) if is_settled)
    return _with_zeros(Counter((name,) for name, _ in pods), zeros)


def misbooked(audit: Audit) -> Series:
    amounts: dict[tuple[str, ...], float] = defaultdict(float)
    resources = {"cpu", "memory", *audit.resources}
    for finding in audit.findings:
        for resource, amount in misbooked_room(finding):
            if amount and resource in resources:
                amounts[finding.scheduler, resource, "withheld" if amount > 0 else "overpromised"] += abs(
                    amount
                )
    in_units = {key: round(in_base_units(key[1], amount), 3) for key, amount in amounts.items()}
    settled = _settled_caches(audit)
    sized = (
        name for name in settled if audit.checked[name] & {Kind.POD_GHOST, Kind.NODE_GHOST, Kind.QUOTA_USAGE}
    )
    zeros = product(sized, resources, ("withheld", "overpromised"))
    return _with_zeros(in_units, zeros)


def ages(audit: Audit, most: int) -> Series:
    times: dict[tuple[str, ...], float] = {}
    for finding in fair_sample(audit.findings, most):
        namespace, _, name = finding.object.rpartition("/")
        key = (
            finding.scheduler,
            finding.kind,
            finding.level,
            finding.node,
            finding.object_kind,
            namespace,
            name,
        )
        # Two pods of one name can both be ghosts.
        times[key] = min(finding.since or 0, times.get(key, finding.since or 0))
    return times


def scheduler_label(audit: Audit, scheduler: str) -> str:
    return scheduler if scheduler in audit.checked else OTHER


def _clear(audit: Audit, check: Check) -> set[tuple[str, Kind]]:
    checked = {(name, kind) for name, kinds in audit.checked.items() for kind in kinds if kind.check is check}
    return checked - audit.in_doubt


def _settled_caches(audit: Audit) -> Iterator[str]:
    doubted = {name for name, kind in audit.in_doubt if kind.check is Check.CACHE}
    return (name for name, kinds in audit.checked.items() if kinds & _CACHE_KINDS and name not in doubted)


def _with_zeros(found: Mapping[Any, float], clear: Iterable[tuple[str, ...]]) -> Series:
    return dict.fromkeys(clear, 0) | dict(found)
