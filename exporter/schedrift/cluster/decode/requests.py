"""What a pod requests, worked out as a scheduler does it."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, Self

from schedrift.cluster.decode.pod_wire import Container, ContainerStatus, Requirements, Spec
from schedrift.cluster.decode.quantities import Exact, exact, overflows
from schedrift.model import Release
from schedrift.model.resources import Resources, in_scheduler_units, resources


class Accounting(NamedTuple):
    sidecars: bool = True
    pod_level: bool = True
    status: bool = True
    allocated: bool = True
    # From 1.36, the status of the pod as a whole counts for its pod-level requests.
    pod_status: bool = False
    # From 1.37, the largest of three totals counts. Before, the largest amount of each container did.
    by_totals: bool = False
    # The status of the pod as a whole includes its overhead, and these releases add that again.
    overhead_twice: bool = True


BEFORE_POD_STATUS = Accounting()
_OF_1_36, _OF_1_37 = Accounting(pod_status=True), Accounting(pod_status=True, by_totals=True)
# Schedulers took these rules on one at a time, and not all in the same order.
ACCOUNTINGS = (
    Accounting(allocated=False),
    Accounting(pod_level=False),
    Accounting(pod_level=False, allocated=False),
    Accounting(status=False),
    Accounting(pod_level=False, status=False),
    Accounting(sidecars=False, pod_level=False, status=False),
    BEFORE_POD_STATUS,
    _OF_1_36,
    _OF_1_37,
    # A patch release may mend the overhead.
    _OF_1_36._replace(overhead_twice=False),
    _OF_1_37._replace(overhead_twice=False),
)


def accounting_of(release: Release | None, request: "Request") -> Accounting:
    """Where the release is not known, a status of the whole pod shows that it is a late one."""
    if release is None:
        return _OF_1_37 if request.whole_pod.resources else BEFORE_POD_STATUS
    return _OF_1_37 if release >= (1, 37) else _OF_1_36 if release == (1, 36) else BEFORE_POD_STATUS


class Request(NamedTuple):
    spec: Spec
    statuses: Mapping[str, ContainerStatus]
    whole_pod: ContainerStatus
    # The kubelet has refused a resize for good.
    infeasible: bool

    @classmethod
    def of(
        cls, spec: Spec, statuses: Iterable[ContainerStatus], whole_pod: ContainerStatus, infeasible: bool
    ) -> Self:
        """Nearly every status only repeats its container's requests, and it is quicker to leave those out."""
        by_name = {status.name: status for status in statuses}
        for container in () if infeasible else (*spec.containers, *spec.init_containers):
            asked = container.resources.requests if container.resources else None
            if by_name.get(container.name) == ContainerStatus(container.name, container.resources, asked):
                del by_name[container.name]
        return cls(spec, by_name, whole_pod, infeasible)

    def under(self, rules: Accounting) -> Resources:
        needed = self._largest_total(rules) if rules.by_totals else self._sum_of_largest(rules)
        if rules.pod_level:
            needed |= self._pod_level(rules)
        return in_scheduler_units(_sum(needed, exact(self.spec.overhead), {"pods": 1}))

    @property
    def is_resizing(self) -> bool:
        containers = (*self.spec.containers, *self.spec.init_containers) if self.statuses else ()
        pairs = [(_asked(container), self._granted(container, BEFORE_POD_STATUS)) for container in containers]
        if self.spec.resources and self.whole_pod.resources:
            whole = self._of_whole_pod(Accounting(overhead_twice=False))
            pairs.append((_requests(self.spec.resources), whole))
        return any(has is not None and _most(has, asked) != has for asked, has in pairs)

    def unshared(self, requests: Resources) -> Resources:
        """The totals over all containers of the extended resources, where those exceed `requests`."""
        totals = in_scheduler_units(_sum(*map(_asked, (*self.spec.containers, *self.spec.init_containers))))
        return resources(
            {
                name: amount
                for name, amount in totals.items()
                if "/" in name and amount > requests.get(name, 0)
            }
        )

    @property
    def overflows(self) -> bool:
        spec = self.spec
        parts = (
            spec.resources,
            *(container.resources for container in (*spec.containers, *spec.init_containers)),
        )
        return any(overflows(amount) for part in parts if part for amount in (part.requests or {}).values())

    @property
    def is_plain(self) -> bool:
        """Whether all accountings are sure to agree, as for nearly every pod before 1.36."""
        spec = self.spec
        if (
            spec.resources
            or self.whole_pod.resources
            or any(container.is_sidecar for container in spec.init_containers)
        ):
            return False
        return not (self.statuses or self.infeasible) or all(
            self._granted(container, BEFORE_POD_STATUS) in (None, _asked(container))
            and self._allocated(container) == self._applied(container) == _asked(container)
            for container in (*spec.containers, *spec.init_containers)
        )

    def _total(self, amount: Callable[[Container], Exact], *, has_sidecars: bool = True) -> Exact:
        running = _sum(*map(amount, self.spec.containers))
        sidecars: Exact = {}
        starting: Exact = {}
        for container in self.spec.init_containers:
            # In a resource that the container does not ask for, the sidecars alone never exceed the total.
            beside = {name: sidecars.get(name, 0) + own for name, own in amount(container).items()}
            if container.is_sidecar and has_sidecars:
                sidecars |= beside
            else:
                starting |= {name: max(own, starting.get(name, own)) for name, own in beside.items()}
        return _most(_sum(running, sidecars), starting)

    def _sum_of_largest(self, rules: Accounting) -> Exact:
        resizable = {container.name for container in self.spec.containers}

        def largest(container: Container) -> Exact:
            granted = self._granted(container, rules)
            if granted is None or not (
                container.name in resizable or (container.is_sidecar and rules.sidecars)
            ):
                return _asked(container)
            return granted if self.infeasible else _most(granted, _asked(container))

        return self._total(largest, has_sidecars=rules.sidecars)

    def _largest_total(self, rules: Accounting) -> Exact:
        whole_pod = self.whole_pod
        if whole_pod.allocated_resources and _requests(whole_pod.resources):
            granted = self._of_whole_pod(rules)
        else:
            granted = _most(self._total(self._allocated), self._total(self._applied))
        return granted if self.infeasible else _most(granted, self._total(_asked))

    def _pod_level(self, rules: Accounting) -> Exact:
        asked = {
            name: amount for name, amount in _requests(self.spec.resources).items() if _is_pod_level(name)
        }
        if not (asked and rules.pod_status and self.whole_pod.resources):
            return asked
        granted = self._of_whole_pod(rules)
        largest = granted if self.infeasible else _most(granted, asked)
        names = filter(_is_pod_level, largest) if rules.by_totals else asked
        return {name: largest.get(name, 0) for name in names}

    def _of_whole_pod(self, rules: Accounting) -> Exact:
        granted = _most(_requests(self.whole_pod.resources), exact(self.whole_pod.allocated_resources))
        overhead = {} if rules.overhead_twice else exact(self.spec.overhead)
        return {name: amount - overhead.get(name, 0) for name, amount in granted.items()}

    def _allocated(self, container: Container) -> Exact:
        status = self.statuses.get(container.name)
        if status and status.allocated_resources is not None:
            return exact(status.allocated_resources)
        return {} if self.infeasible else _asked(container)

    def _applied(self, container: Container) -> Exact:
        status = self.statuses.get(container.name)
        return _requests(status.resources if status else None) or self._allocated(container)

    def _granted(self, container: Container, rules: Accounting) -> Exact | None:
        status = self.statuses.get(container.name)
        if not (rules.status and status and status.resources):
            return None
        allocated = status.allocated_resources if rules.allocated else None
        return _most(exact(status.resources.requests), exact(allocated))


def _asked(container: Container) -> Exact:
    return _requests(container.resources)


def _requests(requirements: Requirements | None) -> Exact:
    return exact(requirements.requests if requirements else None)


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
