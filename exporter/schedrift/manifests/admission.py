"""What the API server adds to a pod that is made from a template, and why it would refuse one."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import msgspec

from schedrift.cluster.api_resources import LIMIT_RANGES, PRIORITY_CLASSES, RUNTIME_CLASSES
from schedrift.cluster.decode.admission import Limit, PriorityClass
from schedrift.cluster.decode.quantities import Exact, exact
from schedrift.cluster.decode.wire import Quantities
from schedrift.manifests.fields import Field
from schedrift.manifests.submission import PodSet, Stopped, Submission, require_name
from schedrift.model import Cluster, Problem, Prospect, Reason, Toleration

_BUILT_IN_CLASSES = {
    "system-cluster-critical": PriorityClass(2_000_000_000),
    "system-node-critical": PriorityClass(2_000_001_000),
}


class Container(NamedTuple):
    field: Field
    requests: Quantities
    limits: Quantities


def containers(template: Field) -> Iterator[Container]:
    for container in (
        one for name in ("containers", "initContainers") for one in template.at("spec", name).items()
    ):
        yield Container(
            container, *(_amounts(container.at("resources", part)) for part in ("requests", "limits"))
        )


def _amounts(field: Field) -> Quantities:
    stated = field.read(Quantities, {})
    try:
        if min(exact(stated).values(), default=0) < 0:
            raise ValueError("an amount is below 0")
    except ValueError as error:
        raise Problem(f"{field} is not valid: {error}") from None
    return stated


def priority_class(name: Field, cluster: Cluster) -> PriorityClass:
    classes = PRIORITY_CLASSES.objects(cluster)
    if name.text() in _BUILT_IN_CLASSES:
        return _BUILT_IN_CLASSES[name.text()]
    require_name(name, "PriorityClass", classes)
    defaults = (one for one in (classes or {}).values() if one.is_default)
    return (classes or {}).get(name.text()) or min(
        defaults, key=lambda one: one.value, default=PriorityClass(0)
    )


def admitted(job: Submission, cluster: Cluster, *, defaults_first: bool = False) -> Submission:
    """A container's own limit becomes its request, unless a LimitRange's `defaults_first` take its place."""
    ranges = sorted((LIMIT_RANGES.objects(cluster) or {}).items())
    limits = [limit for key, own in ranges if key.startswith(f"{job.namespace}/") for limit in own]
    made = job.pod_sets if defaults_first else map(_as_made, job.pod_sets)
    pod_sets = (_with_resources(pod_set, limits, defaults_first) for pod_set in made)
    return replace(
        job, pod_sets=[_with_tolerations(_with_classes(one, cluster), cluster) for one in pod_sets]
    )


def _as_made(pod_set: PodSet) -> PodSet:
    if not pod_set.added_init:
        return pod_set
    own = pod_set.template.at("spec", "initContainers").read(list[Any], [])
    return pod_set.with_value(("spec", "initContainers"), [*own, {"resources": pod_set.added_init}])


def _with_resources(pod_set: PodSet, limits: list[Limit], defaults_first: bool) -> PodSet:
    of_containers = [limit for limit in reversed(limits) if limit.type == "Container"]
    # The API server fills these in when a LimitRange is made.
    default = {name: amount for one in of_containers for name, amount in (one.max | one.default).items()}
    default_request = {
        name: amount
        for one in of_containers
        for name, amount in (one.min | one.max | one.default | one.default_request).items()
    }
    template, is_on_the_host = pod_set.template, pod_set.template.at("spec", "hostNetwork").read(bool, False)
    for field, requests, own in containers(template):
        path = field.path[len(template.path) :]
        requests = (own | default_request if defaults_first else default_request | own) | requests
        pod_set = pod_set.with_value((*path, "resources"), {"requests": requests, "limits": default | own})
        for index, port in enumerate(field.at("ports").items() if is_on_the_host else ()):
            pod_set = pod_set.with_value(
                (*path, "ports", index, "hostPort"), port.at("containerPort").number(0)
            )
    for container in containers(pod_set.template):
        _require_valid(container, is_final=not defaults_first)
        for limit in of_containers:
            _require_within(
                limit,
                f"the container {container.field.at('name').text()}",
                exact(container.requests),
                exact(container.limits),
            )
    for limit in (limit for limit in limits if limit.type == "Pod"):
        _require_within(
            limit, "each pod", *(summed(pod_set.template, part) for part in ("requests", "limits"))
        )
    return pod_set


def summed(template: Field, part: str) -> Exact:
    """The `requests` or the `limits` of a whole pod."""
    running, peak = dict[str, Fraction | int](), dict[str, Fraction | int]()
    for container in sorted(containers(template), key=lambda one: "containers" in one.field.path[-2:]):
        amounts = exact(getattr(container, part))
        with_it = running | {name: running.get(name, 0) + amount for name, amount in amounts.items()}
        peak |= {name: max(amount, peak.get(name, 0)) for name, amount in with_it.items()}
        if container.field.path[-2] == "containers" or container.field.at("restartPolicy").text() == "Always":
            running = with_it
    overhead = exact(_amounts(template.at("spec", "overhead")))
    return peak | {
        name: peak.get(name, 0) + amount
        for name, amount in overhead.items()
        if part == "requests" or name in peak
    }


def _require_valid(container: Container, *, is_final: bool) -> None:
    requests, limits, place = (
        exact(container.requests),
        exact(container.limits),
        container.field.at("resources"),
    )
    for name, amount in requests.items():
        if (
            "/" not in name
            and name not in ("cpu", "memory", "ephemeral-storage")
            and not name.startswith("hugepages-")
        ):
            raise _refused(f"{place} names {name}, which is no resource")
        if "/" in name and is_final and amount != limits.get(name):
            raise _refused(f"{place} must have a limit of {name} that equals its request")
        if amount > limits.get(name, amount):
            raise _refused(f"{place} requests more {name} than its limit of {container.limits[name]}")


def _require_within(limit: Limit, subject: str, requests: Exact, limits: Exact) -> None:
    for name, least in exact(limit.min).items():
        if requests.get(name, 0) < least:
            raise _refused(
                f"a LimitRange demands that {subject} request at least {limit.min[name]} of {name}"
            )
    for name, most in exact(limit.max).items():
        if name not in limits or limits[name] > most:
            raise _refused(
                f"a LimitRange demands that {subject} have a limit of at most {limit.max[name]} of {name}"
            )
    for name, most in exact(limit.max_limit_request_ratio).items():
        if not limits.get(name) or limits[name] > most * requests.get(name, 0):
            ratio = f"at most {limit.max_limit_request_ratio[name]} times its request"
            raise _refused(f"a LimitRange demands that {subject} have a limit of {name} of {ratio}")


def _refused(why: str) -> Stopped:
    return Stopped(Prospect.NEVER, Reason.QUOTA, f"the API server refuses its pods: {why}")


def _with_classes(pod_set: PodSet, cluster: Cluster) -> PodSet:
    spec, runtimes = pod_set.template.at("spec"), RUNTIME_CLASSES.objects(cluster)
    priority = priority_class(spec.at("priorityClassName"), cluster)
    added: dict[str, Any] = {
        "priority": priority.value,
        "preemptionPolicy": "Never" * priority.never_preempts,
    }
    require_name(spec.at("runtimeClassName"), "RuntimeClass", runtimes)
    if runtime := (runtimes or {}).get(spec.at("runtimeClassName").text()):
        added["overhead"] = runtime.overhead.pod_fixed
    pod_set = pod_set.with_value(("spec",), spec.read(dict[str, Any], {}) | added)
    return (
        with_rules(pod_set, runtime.scheduling.node_selector, runtime.scheduling.tolerations)
        if runtime
        else pod_set
    )


def with_rules(pod_set: PodSet, node_selector: Mapping[str, str], tolerations: object) -> PodSet:
    spec = pod_set.template.at("spec")
    selector = {**spec.at("nodeSelector").read(dict[str, str], {}), **node_selector}
    all_tolerations = [*spec.at("tolerations").read(list[Any], []), *msgspec.to_builtins(tolerations)]
    return pod_set.with_value(
        ("spec",), spec.value | {"nodeSelector": selector, "tolerations": all_tolerations}
    )


def _with_tolerations(pod_set: PodSet, cluster: Cluster) -> PodSet:
    """The admission plugin ExtendedResourceToleration is on if every pod that has a device shows its mark."""
    tolerations = []
    for name in (name for name in summed(pod_set.template, "requests") if "/" in name):
        mark = Toleration(name, "Exists", effect="NoSchedule")
        users = (sample.spec for sample, _ in cluster.equivalence_classes if name in sample.spec.requests)
        if {mark in spec.tolerations for spec in users} == {True}:
            tolerations.append(mark)
    return with_rules(pod_set, {}, tolerations)
