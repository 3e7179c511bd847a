"""A cluster and its caches in a folder, so that the evidence outlives the restart that cures the fault."""

import dataclasses
import gzip
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from schedrift import __version__
from schedrift.audit import stored_objects
from schedrift.audit.cluster_checks import ClusterChecks
from schedrift.audit.result import Audit, SourceStatus
from schedrift.checks.cache import check_cache
from schedrift.checks.isolation import Isolation
from schedrift.framework import Registry
from schedrift.model import (
    LAST_TIME,
    CachedNode,
    CacheReport,
    Cluster,
    ConfirmationRule,
    FairShares,
    Finding,
    Node,
    Pod,
    Problem,
    Scope,
    Value,
    codec,
    share,
)
from schedrift.model.words import count, some
from schedrift.scheduling import Scheduler
from schedrift.text.stream import check_count, open_text

T = TypeVar("T")

FORMAT = 1
MANIFEST = "capture.json"


class CapturedScheduler(NamedTuple):
    scheduler: Scheduler
    report: CacheReport | None


class CaptureData(NamedTuple):
    cluster: Cluster
    schedulers: Sequence[CapturedScheduler]
    trusted: tuple[str, ...]
    # No report shows these findings, so they are kept as they stood.
    probed: Sequence[Finding] = ()


class _Version(Value, frozen=True):
    format: int


class _Instance(Value, frozen=True):
    system: str
    name: str
    scope: Scope
    # The report's nodes are in a file of their own.
    report: CacheReport | None = None
    options: dict[str, str] = msgspec.field(default_factory=dict)
    shares: FairShares | None = None
    config: Any = None
    config_problem: str = ""


class _Manifest(_Version, frozen=True):
    written_by: str
    observed_at: float | None
    is_saved: bool
    # This maps each finding's id to the time when it was first seen.
    confirmed: dict[str, float | None]
    unconfirmed: frozenset[str]
    sources: tuple[SourceStatus, ...]
    instances: tuple[_Instance, ...]
    trusted: tuple[str, ...]
    notes: tuple[str, ...]
    probed: tuple[Finding, ...] = ()


def save(folder: Path, audit: Audit, capture_data: CaptureData, registry: Registry) -> None:
    """The folder is written under another name and then renamed, so it is there whole or not at all."""
    require_vacant(folder)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(prefix=".draft-", dir=folder.parent))
        try:
            _write(draft, audit, capture_data, registry)
            draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    except OSError as error:
        raise Problem(f"cannot write the capture {folder}: {error.strerror}") from None


def require_vacant(folder: Path) -> None:
    try:
        is_taken = folder.exists() and not (folder.is_dir() and not any(folder.iterdir()))
    except OSError as error:
        raise Problem(f"cannot write the capture {folder}: {error.strerror}") from None
    if is_taken:
        raise Problem(f"{folder} already exists and is not an empty folder")


def _write(folder: Path, audit: Audit, capture_data: CaptureData, registry: Registry) -> None:
    cluster = capture_data.cluster
    _write_lines(folder / "nodes.jsonl.gz", _by_key(cluster.nodes))
    _write_lines(folder / "pods.jsonl.gz", _by_key(cluster.pods))
    _write_lines(folder / "others.json.gz", [stored_objects.to_fields(cluster, registry)])
    instances = []
    for position, (scheduler, report) in enumerate(capture_data.schedulers):
        bare, options = report and replace(report, nodes={}), dict(scheduler.options)
        read = scheduler.shares, scheduler.config, scheduler.config_problem
        instances.append(_Instance(scheduler.system, scheduler.name, scheduler.scope, bare, options, *read))
        if report:
            _write_lines(folder / f"cache-{position}.jsonl.gz", _by_key(report.nodes))
    manifest = _Manifest(
        FORMAT,
        f"schedrift {__version__}",
        audit.observed_at,
        audit.is_saved,
        {finding.id: None if audit.is_saved else finding.since for finding in audit.findings},
        audit.unconfirmed,
        tuple(map(_timeless, audit.sources)) if audit.is_saved else audit.sources,
        tuple(instances),
        capture_data.trusted,
        audit.notes,
        tuple(replace(finding, basis=ConfirmationRule()) for finding in capture_data.probed),
    )
    (folder / MANIFEST).write_bytes(codec.encode(manifest) + b"\n")


def _timeless(source: SourceStatus) -> SourceStatus:
    """Drops the times of reads, so that the same files give the same capture."""
    return dataclasses.replace(source, last_success=source.last_success and 0.0, read_seconds=None)


def _by_key(items: Mapping[str, T]) -> Iterator[T]:
    return (items[key] for key in sorted(items))


def _write_lines(path: Path, values: Iterable[object]) -> None:
    with gzip.GzipFile(path, "wb", compresslevel=3, mtime=0) as file:
        file.writelines(codec.encode(value) + b"\n" for value in values)


def load(folder: Path, registry: Registry) -> tuple[_Manifest, CaptureData]:
    if not os.access(folder / MANIFEST, os.F_OK):
        raise Problem(f"{folder} is not a capture: it has no {MANIFEST} that can be read")
    with open_text(folder / MANIFEST) as text:
        content = text.whole()
        if (version := codec.decode(content, _Version).format) != FORMAT:
            raise Problem(f"has format {version}, and this schedrift reads format {FORMAT}: use a newer one")
        manifest = codec.decode(content, _Manifest)
        if unknown := {instance.system for instance in manifest.instances} - registry.schedulers.keys():
            raise Problem(f"names the unknown system {some(unknown)}: use a newer schedrift")
    nodes = {node.name: node for node in _read_lines(folder / "nodes.jsonl.gz", Node)}
    pods = {pod.key: replace(pod, spec=share(pod.spec)) for pod in _read_lines(folder / "pods.jsonl.gz", Pod)}
    with open_text(folder / "others.json.gz") as text:
        others = stored_objects.from_json(text.whole(), registry)
    times = [manifest.observed_at, *manifest.confirmed.values(), *(pod.created for pod in pods.values())]
    times += (source.last_success for source in manifest.sources)
    if not all(0 <= time <= LAST_TIME for time in filter(None, times)):
        raise Problem(f"{folder} is damaged: it holds a time that has no date")
    schedulers = []
    for position, instance in enumerate(manifest.instances):
        cached = _read_lines(folder / f"cache-{position}.jsonl.gz", CachedNode)
        report = instance.report and replace(instance.report, nodes={node.name: node for node in cached})
        schedulers.append(CapturedScheduler(_scheduler(instance, registry), report))
    cluster = dataclasses.replace(others, nodes=nodes, pods=pods)
    return manifest, CaptureData(cluster, schedulers, manifest.trusted, manifest.probed)


def _scheduler(instance: _Instance, registry: Registry) -> Scheduler:
    system = registry.schedulers[instance.system]
    declared = system.configuration if instance.config is not None else None
    return Scheduler(
        instance.system,
        instance.name,
        instance.scope,
        system.roles,
        instance.options,
        shares=instance.shares,
        config=declared and codec.decode(codec.encode(instance.config), declared.shape),
        config_problem=instance.config_problem,
    )


def _read_lines(path: Path, shape: type[T]) -> Iterator[T]:
    with open_text(path, may_be_empty=True) as text:
        for number, line in enumerate(filter(None, text.lines())):
            check_count(number)
            yield codec.decode(line, shape)


def replay(folder: Path, registry: Registry) -> Audit:
    """Runs the checks again. Only the passage of time is taken on trust."""
    manifest, (cluster, schedulers, trusted, probed) = load(folder, registry)
    checks = ClusterChecks(cluster, [scheduler.scheduler for scheduler in schedulers], registry, trusted)
    differences = [*probed, *checks.differences, *chain(*filter(None, checks.differences_by_system.values()))]
    for scheduler, report in schedulers:
        differences += _differences_of(report, scheduler, checks.isolation) if report else ()
    since = manifest.confirmed
    confirmed = {
        finding.id: replace(finding, since=since[finding.id])
        for finding in differences
        if finding.id in since
    }
    notes = manifest.notes
    if lost := manifest.confirmed.keys() - confirmed.keys():
        notes += (
            f"The saved sides no longer show {count(len(lost), 'finding')} that stood at the time: "
            f"{some(lost)}.",
        )
    return dataclasses.replace(
        checks.conclude(list(confirmed.values())),
        sources=manifest.sources,
        observed_at=manifest.observed_at,
        is_saved=manifest.is_saved,
        unconfirmed=manifest.unconfirmed,
        notes=notes,
    )


def _differences_of(report: CacheReport, scheduler: Scheduler, isolation: Isolation) -> list[Finding]:
    name = f"the cache of {scheduler.name}"
    return isolation.run(name, lambda snapshot: [*check_cache(snapshot.cluster, report, scheduler)], ()) or []
