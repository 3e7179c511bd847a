"""What KAI's queues have been given, and what they allow."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from schedrift.cluster.api_resources import PRIORITY_CLASSES
from schedrift.integrations.kai.accounting import charged, is_charged_otherwise
from schedrift.integrations.kai.messages import OVER_A_BOUND
from schedrift.integrations.kai.resources import GPU, POD_GROUPS, QUEUES, PodGroup, awaited_node, priority_of
from schedrift.integrations.kai.settings import HIERARCHY
from schedrift.model import Cluster, Pod, Reason
from schedrift.model.resources import describe, number

NOT_PREEMPTIBLE_FROM = 100


class Breach(NamedTuple):
    """A limit, or a quota for work that cannot be preempted, that a request would pass."""

    reason: Reason
    message: str
    account: "Account"
    excess: int
    exceeds_limit_alone: bool


class Account(NamedTuple):
    queue: str
    resource: str
    is_of_quota: bool


class Queues:
    """Its amounts are those of `charged`."""

    def __init__(self, cluster: Cluster, *, ignores_parents: bool) -> None:
        self.groups, self._all = POD_GROUPS.objects(cluster) or {}, QUEUES.objects(cluster) or {}
        self.by_name = self._all
        if ignores_parents:
            self.by_name = {
                name: replace(queue, parent="") for name, queue in self._all.items() if queue.parent
            }
        self.used = Counter[Account]()
        self.holders: dict[Account, Counter[str]] = defaultdict(Counter)
        # KAI counts some of the GPUs of these queues by rules that we do not follow.
        self._unsure: set[str] = set()
        self._cluster = cluster
        self._parents = {(queue.parent, queue.pool) for queue in self.by_name.values()}
        for key, group in self.groups.items():
            pods = cluster.pods_by_own_group.get(key, ())
            if placed := [pod for pod in pods if holds_room(pod, cluster)]:
                self.charge(key, charged((pod.spec, 1) for pod in placed), 1)
                if any(is_charged_otherwise(pod.spec) for pod in placed):
                    self._unsure.update(self.ancestry(group.queue))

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
        if not ancestry and name in self._all:
            why = f"its queue {name} has no parent, and so takes no work with --{HIERARCHY}=false"
            return Reason.QUEUE, why
        if not ancestry:
            return Reason.QUEUE, f"its queue {name} does not exist" if name else "its PodGroup names no queue"
        if missing:
            cause = f"its queue {name} descends from {missing}, which is missing or its own child"
            return Reason.QUEUE, cause
        if other := next((above for above in ancestry if self.by_name[above].pool != group.pool), None):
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
            resource, used, needed = account.resource, self.used[account], requests[account.resource]
            bound = self.by_name[account.queue].bound(resource, is_of_quota=account.is_of_quota)
            unit = 100 if resource == GPU else 1
            if bound is not None and used / unit + needed / unit > bound:
                reason = Reason.QUOTA if account.is_of_quota else Reason.QUEUE
                excess = max(used + needed - int(bound * unit), 1)
                words = _words(account, needed, used, bound)
                yield Breach(reason, words, account, excess, needed / unit > bound)

    def doubt(self, group: PodGroup, pod: Pod) -> str | None:
        """What keeps us from telling whether the pod is within the bounds of its queues."""
        if not OVER_A_BOUND.search(pod.refusal_message):
            return None
        if is_charged_otherwise(pod.spec) or not self._unsure.isdisjoint(self.ancestry(group.queue)):
            return "how KAI counts GPU memory or device claims against its queue"
        if group.is_preemptible is None and PRIORITY_CLASSES.objects(self._cluster) is None:
            return "its priority class, which could not be read"
        return None

    def is_preemptible(self, group: PodGroup) -> bool:
        if group.is_preemptible is None:
            return priority_of(group, self._cluster) < NOT_PREEMPTIBLE_FROM
        return group.is_preemptible

    def _accounts(self, group: PodGroup, requests: Mapping[str, int]) -> Iterator[Account]:
        for is_of_quota in (False,) if self.is_preemptible(group) else (False, True):
            for queue in self.ancestry(group.queue):
                yield from (Account(queue, request, is_of_quota) for request in requests if requests[request])


def holds_room(pod: Pod, cluster: Cluster) -> bool:
    """A terminating pod no longer counts for its gang or its queue."""
    is_placed = pod.node or awaited_node(pod, cluster)
    return bool(is_placed) and not (pod.status.finished or pod.status.terminating)


def _words(account: Account, needed: int, used: int, bound: float) -> str:
    resource = account.resource
    if resource == GPU:
        asked, has, most = f"{needed / 100:g} GPU{'s' * (needed != 100)}", f"{used / 100:g}", f"{bound:g}"
    else:
        asked, has, most = describe(resource, needed), number(resource, used), number(resource, int(bound))
    what = "quota for work that cannot be preempted" if account.is_of_quota else "limit"
    words = f"it needs {asked}, and queue {account.queue} uses {has} of its {what}, which is {most}"
    is_only_rounding = resource == GPU and (used + needed) / 100 <= bound
    return words + ", and KAI's floating-point sum is just above that" * is_only_rounding
