"""What a pod requests, worked out as a scheduler does it."""

from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

from schedrift.cluster.decode.pod_wire import Container, ContainerStatus, Spec
from schedrift.cluster.decode.quantities import Exact, exact, overflows
from schedrift.model.resources import Resources, in_scheduler_units


class Accounting(NamedTuple):
    sidecars: bool = True
    pod_level: bool = True
    status: bool = True
    allocated: bool = True


TODAY = Accounting()
# Schedulers took these rules on one at a time, and not all in the same order.
OLDER = (
    Accounting(allocated=False),
    Accounting(pod_level=False),
    Accounting(pod_level=False, allocated=False),
    Accounting(status=False),
    Accounting(pod_level=False, status=False),
    Accounting(sidecars=False, pod_level=False, status=False),
)


class Request(NamedTuple):
    spec: Spec
    statuses: Mapping[str, ContainerStatus]
    # The kubelet has refused a resize for good.
    infeasible: bool

    def under(self, rules: Accounting) -> Resources:
        spec = self.spec
        running = _sum(*(self._of(container, rules) for container in spec.containers))
        sidecars: Exact = {}
        starting: Exact = {}
        for container in spec.init_containers:
            if container.is_sidecar and rules.sidecars:
                sidecars = _sum(sidecars, self._of(container, rules))
            else:
                starting = _most(starting, _sum(sidecars, _asked(container)))
        needed = _most(_sum(running, sidecars), starting)
        if rules.pod_level and spec.resources:
            whole_pod = exact(spec.resources.requests)
            needed |= {name: amount for name, amount in whole_pod.items() if _is_pod_level(name)}
        return in_scheduler_units(_sum(needed, exact(spec.overhead), {"pods": Fraction(1)}))

    @property
    def is_resizing(self) -> bool:
        containers = (*self.spec.containers, *self.spec.init_containers)
        granted = ((each, self._granted(each, TODAY)) for each in containers)
        return any(has is not None and _most(has, _asked(each)) != has for each, has in granted)

    @property
    def overflows(self) -> bool:
        spec = self.spec
        parts = (spec.resources, *(each.resources for each in (*spec.containers, *spec.init_containers)))
        return any(overflows(amount) for part in parts if part for amount in (part.requests or {}).values())

    @property
    def is_plain(self) -> bool:
        """Whether all accountings agree, as for nearly every pod."""
        spec = self.spec
        if spec.resources or any(container.is_sidecar for container in spec.init_containers):
            return False
        return all(self._granted(each, TODAY) in (None, _asked(each)) for each in spec.containers)

    def _of(self, container: Container, rules: Accounting) -> Exact:
        if (granted := self._granted(container, rules)) is None:
            return _asked(container)
        return granted if self.infeasible else _most(granted, _asked(container))

    def _granted(self, container: Container, rules: Accounting) -> Exact | None:
        status = self.statuses.get(container.name)
        if not (rules.status and status and status.resources):
            return None
        return _most(
            exact(status.resources.requests), exact(status.allocated_resources if rules.allocated else None)
        )


def _asked(container: Container) -> Exact:
    return exact(container.resources.requests if container.resources else None)


def _is_pod_level(resource: str) -> bool:
    return resource in ("cpu", "memory") or resource.startswith("hugepages-")


def _sum(*parts: Exact) -> Exact:
    summed: Exact = {}
    for part in parts:
        for name, amount in part.items():
            summed[name] = summed[name] + amount if name in summed else amount
    return summed


def _most(one: Exact, other: Exact) -> Exact:
    return one | {name: max(amount, one.get(name, amount)) for name, amount in other.items()}
