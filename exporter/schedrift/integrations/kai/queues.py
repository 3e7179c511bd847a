"""What KAI's queues have been given, and what they allow."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from schedrift.cluster.api_resources import PRIORITY_CLASSES
from schedrift.integrations.kai.conventions import SHARES_A_GPU
from schedrift.integrations.kai.messages import OVER_A_BOUND
from schedrift.integrations.kai.resources import GPU, POD_GROUPS, QUEUES, PodGroup, awaited_node
from schedrift.model import Cluster, Pod, Reason, total_requests
from schedrift.model.resources import describe, number

_DEFAULT_PRIORITY, _NOT_PREEMPTIBLE_FROM = 50, 100
_COUNTED = ("cpu", "memory", GPU)


class Breach(NamedTuple):
    """A limit, or a quota for work that cannot be preempted, that a request would pass."""

    reason: Reason
    message: str
    account: "Account"
    excess: int
    # The request alone is too large.
    is_for_good: bool


class Account(NamedTuple):
    queue: str
    resource: str
    is_of_quota: bool


class Queues:
    def __init__(self, cluster: Cluster) -> None:
        self.groups, self.by_name = POD_GROUPS.objects(cluster) or {}, QUEUES.objects(cluster) or {}
        self.used = Counter[Account]()
        self.holders: dict[Account, Counter[str]] = defaultdict(Counter)
        # KAI counts some of the GPUs of these queues by rules that we do not follow.
        self._unsure: set[str] = set()
        self._cluster, self._classes = cluster, PRIORITY_CLASSES.objects(cluster) or {}
        self._parents = {(each.parent, each.pool) for each in self.by_name.values()}
        self._default = next(
            (each.value for each in self._classes.values() if each.is_default), _DEFAULT_PRIORITY
        )
        for key, group in self.groups.items():
            pods = cluster.pods_by_own_group.get(key, ())
            if placed := [pod for pod in pods if holds_room(pod, cluster)]:
                self.charge(key, total_requests(placed), 1)
                if any(has_unusual_gpus(pod) for pod in placed):
                    self._unsure.update(self.ancestry(group.queue))

    def priority(self, group: PodGroup) -> int:
        return (
            self._classes[group.priority_class].value
            if group.priority_class in self._classes
            else self._default
        )

    def ancestry(self, name: str) -> list[str]:
        """The queue and its parents, as far as they exist."""
        found: list[str] = []
        while name in self.by_name and name not in found:
            found.append(name)
            name = self.by_name[name].parent
        return found

    def closure(self, group: PodGroup) -> tuple[Reason, str] | None:
        """Why the group's queue would start nothing of it."""
        name, ancestry = group.queue, self.ancestry(group.queue)
        missing = self.by_name[ancestry[-1]].parent if ancestry else name
        if QUEUES.is_unknown(self._cluster, missing):
            return Reason.UNKNOWN, "depends on its queue, which could not be read"
        if not ancestry:
            return Reason.QUEUE, f"its queue {name} does not exist" if name else "its PodGroup names no queue"
        if missing:
            return (
                Reason.QUEUE,
                f"its queue {name} descends from {missing}, which is missing or its own child",
            )
        if other := next((each for each in ancestry if self.by_name[each].pool != group.pool), None):
            return Reason.QUEUE, f"the queue {other} is not in the node pool of its PodGroup"
        if (name, group.pool) in self._parents:
            return Reason.QUEUE, f"its queue {name} has child queues, and only a leaf takes work"
        return None

    def charge(self, key: str, requests: Mapping[str, int], sign: int) -> None:
        for account in self._accounts(self.groups[key], requests):
            self.used[account] += sign * requests[account.resource]
            self.holders[account][key] += sign * requests[account.resource]

    def breaches(self, group: PodGroup, requests: Mapping[str, int]) -> Iterator[Breach]:
        for account in self._accounts(group, requests):
            queue, resource, used = self.by_name[account.queue], account.resource, self.used[account]
            bound, needed = (
                (queue.quota if account.is_of_quota else queue.limit).get(resource),
                requests[resource],
            )
            if bound is not None and used + needed > bound:
                what = "quota for work that cannot be preempted" if account.is_of_quota else "limit"
                words = (
                    f"it needs {describe(resource, needed)}, and queue {account.queue} "
                    f"uses {number(resource, used)} of its {what}, which is {number(resource, bound)}"
                )
                reason = Reason.QUOTA if account.is_of_quota else Reason.QUEUE
                yield Breach(reason, words, account, used + needed - bound, needed > bound)

    def doubt(self, group: PodGroup, pod: Pod) -> str | None:
        """What keeps us from telling whether the pod is within the bounds of its queues."""
        if not OVER_A_BOUND.search(pod.refusal_message):
            return None
        if has_unusual_gpus(pod) or not self._unsure.isdisjoint(self.ancestry(group.queue)):
            return "how KAI counts shared GPUs, MIG slices or device claims against its queue"
        if group.is_preemptible is None and PRIORITY_CLASSES.objects(self._cluster) is None:
            return "its priority class, which could not be read"
        return None

    def _accounts(self, group: PodGroup, requests: Mapping[str, int]) -> Iterator[Account]:
        is_preemptible = (
            self.priority(group) < _NOT_PREEMPTIBLE_FROM
            if group.is_preemptible is None
            else group.is_preemptible
        )
        for is_of_quota in (False,) if is_preemptible else (False, True):
            for queue in self.ancestry(group.queue):
                yield from (Account(queue, each, is_of_quota) for each in _COUNTED if requests.get(each))


def holds_room(pod: Pod, cluster: Cluster) -> bool:
    """A terminating pod no longer counts for its gang or its queue."""
    is_placed = pod.node or awaited_node(pod, cluster)
    return bool(is_placed) and not (pod.status.finished or pod.status.terminating)


def has_unusual_gpus(pod: Pod) -> bool:
    spec = pod.spec
    other = (name for name in spec.requests if (name != GPU and name.endswith("/gpu")) or "/mig-" in name)
    return SHARES_A_GPU in spec.marks or bool(spec.device_claims or spec.resizing) or any(other)
