"""The smallest change to a manifest that lets its job start. Each change is tried before it is offered."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import get_close_matches
from fractions import Fraction
from math import floor
from typing import Any

from schedrift.cluster.api_resources import PRIORITY_CLASSES
from schedrift.cluster.decode.quantities import exact
from schedrift.manifests.admission import Container, containers
from schedrift.manifests.fields import Field
from schedrift.manifests.submission import Edit, PodSet, Submission
from schedrift.model import Cluster
from schedrift.model.pod import SYSTEM_CRITICAL
from schedrift.model.resources import number

Edits = Sequence[Edit]
# Of CPU and memory, only so many parts of the request are tried.
_PARTS = 8


def misspellings(job: Submission, cluster: Cluster) -> Iterator[tuple[str, Edits]]:
    """Each resource or node label that no node has, where one is spelt nearly alike."""
    offered = {
        name for node in cluster.nodes.values() for name in node.allocatable
    } | cluster.class_resources.keys()
    for pod_set in job.pod_sets:
        for container in written_containers(job, pod_set):
            for name in sorted({*container.requests, *container.limits} - offered):
                for nearest in _nearest(name, offered):
                    renamed = _edited(container, name, lambda amounts: {nearest: amounts[name]})  # noqa: B023
                    yield f"no node has the resource {name}; the nearest is {nearest}", renamed
        selector = pod_set.template.at("spec", "nodeSelector")
        for key, value in selector.read(dict[str, str], {}).items() if _is_written(job, selector) else ():
            values = {node.labels[key] for node in cluster.nodes.values() if key in node.labels}
            for nearest in () if value in values else _nearest(value, values):
                yield (
                    f"no node has {key}={value}; the nearest is {nearest}",
                    [Edit(selector.at(key), nearest)],
                )


def _nearest(name: str, names: Iterable[str]) -> list[str]:
    by_lower = {one.lower(): one for one in sorted(names)}
    longer = [one for one in by_lower if one.endswith(f"/{name.lower()}")][:1]
    return [by_lower[one] for one in longer or get_close_matches(name.lower(), by_lower, 1, 0.75)]


def fewer_pods(job: Submission, starts: Callable[[Edits], bool]) -> Edits:
    """The most replicas with which it starts."""
    fields = [job.replicas, *(one.replicas for one in sorted(job.pod_sets, key=lambda one: -one.count))]
    if not (field := next((field for field in fields if field.number(0) > 1), None)):
        return ()

    def edits(count: int) -> Edits:
        spared, parent = field.value - count, Field(None, field.path[:-1])
        bounds = (_at(job.document, (*parent.path, name)) for name in ("minAvailable", "minReplicas"))
        lowered = [Edit(bound, count) for bound in bounds if bound.number(0) > count]
        is_too_high = job.minimum.number(0) > job.pods - spared
        return [Edit(field, count), *lowered, *[Edit(job.minimum, job.pods - spared)] * is_too_high]

    return _most(range(1, field.value), edits, starts)


def smaller_pods(job: Submission, lacking: Callable[[str], bool], starts: Callable[[Edits], bool]) -> Edits:
    """The most of one resource, in the container that asks for most of it, with which it starts."""
    asked = [
        (amount, name, container)
        for pod_set in job.pod_sets
        for container in written_containers(job, pod_set)
        for name, amount in exact(container.limits | container.requests).items()
        if amount and lacking(name)
    ]
    if not asked:
        return ()
    amount, name, container = max(asked, key=lambda one: ("/" in one[1], one[1], one[0]))
    parts = min(floor(amount), _PARTS) if "/" in name else _PARTS

    def edits(part: int) -> Edits:
        less = floor(Fraction(amount) * part / parts * (1000 if name == "cpu" else 1))
        stated = less if "/" in name else number(name, less, floor)
        return _edited(container, name, lambda _: {name: stated})

    return _most(range(1, parts), edits, starts)


def higher_priorities(job: Submission, cluster: Cluster) -> Iterator[Edits]:
    classes = (PRIORITY_CLASSES.objects(cluster) or {}).items()
    fields = [pod_set.template.at("spec", "priorityClassName") for pod_set in job.pod_sets]
    fields = (
        [job.priority_class] if job.priority_class.path else [one for one in fields if _is_written(job, one)]
    )
    own = max(
        (one.value for name, one in classes if any(name == field.text() for field in fields)), default=0
    )
    for name, one in sorted(classes, key=lambda pair: (pair[1].value, pair[0])) if fields else ():
        if own < one.value < SYSTEM_CRITICAL and not one.never_preempts:
            yield [Edit(field, name) for field in fields]


def _most(amounts: range, edits: Callable[[int], Edits], starts: Callable[[Edits], bool]) -> Edits:
    if not (amounts and starts(edits(amounts[0]))):
        return ()
    first_too_many = bisect_left(amounts, True, lo=1, key=lambda amount: not starts(edits(amount)))
    return edits(amounts[first_too_many - 1])


def _edited(container: Container, name: str, instead: Callable[[dict[str, Any]], dict[str, Any]]) -> Edits:
    edits = []
    for part, amounts in (("requests", container.requests), ("limits", container.limits)):
        if name in amounts:
            field = container.field.at("resources", part)
            ((new_name, value),) = instead(amounts).items()
            edits += [Edit(field.at(name), None)] * (new_name != name) + [Edit(field.at(new_name), value)]
    return edits


def written_containers(job: Submission, pod_set: PodSet) -> Iterator[Container]:
    """A controller or a runtime can add containers that the manifest does not have."""
    return (
        one
        for one in containers(pod_set.template)
        if _at(job.document, one.field.path).value == one.field.value
    )


def _is_written(job: Submission, field: Field) -> bool:
    return bool(_at(job.document, field.path[:-1]))


def _at(document: Field, path: Sequence[str | int]) -> Field:
    found = document
    for step in path:
        items = [*found.items()] if isinstance(step, int) else []
        found = found.at(step) if isinstance(step, str) else items[step] if step < len(items) else Field(None)
    return found
