"""Beyond a ResourceQuota, the API server refuses pods, and Volcano's resourcequota plugin refuses groups."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from math import ceil
from typing import NamedTuple

from schedrift.cluster.api_resources import QUOTAS
from schedrift.cluster.decode.admission import ResourceQuota
from schedrift.integrations.volcano.jobs.groups import GroupUnit
from schedrift.integrations.volcano.resources import POD_GROUPS
from schedrift.model import Pod, Reason, Ref, total_requests
from schedrift.model.resources import NOTHING, Rounding, number, total
from schedrift.scheduling import Blocker, World, covering


class Breach(NamedTuple):
    quota: str
    name: str
    hard: int
    used: int
    needed: int
    # The job's own pods hold this much of what is used.
    own: int

    @property
    def exceeds_limit_alone(self) -> bool:
        return self.own + self.needed > self.hard


class Quotas:
    """All amounts are in thousandths."""

    def __init__(self, world: World) -> None:
        self._world = world
        self.by_namespace: dict[str, dict[str, ResourceQuota]] = defaultdict(dict)
        for key, quota in sorted((QUOTAS.objects(world.cluster) or {}).items()):
            self.by_namespace[key.partition("/")[0]][key] = quota
        self._added: dict[str, Mapping[str, int]] = {}
        self._usages: dict[tuple[str, str], Mapping[Ref, int]] = {}

    def breaches(
        self, job: GroupUnit, *, by_plugin: bool, besides: Mapping[str, int] = NOTHING
    ) -> Iterator[Breach]:
        """The plugin adds all of minResources to what is used, even if the pods exist and count already."""
        if (namespace := job.ref.namespace) not in self.by_namespace:
            return
        needs: Mapping[str, int] = job.group.quota_needs or NOTHING
        if not by_plugin and job.pods:
            needs = {name: amount - self._usage(job.ref, name) for name, amount in needs.items()}
        for key, quota in self.by_namespace[namespace].items():
            self._world.steps.spend(5 + len(needs))
            for name in sorted(needs.keys() & quota.hard.keys()) if by_plugin or not quota.is_scoped else ():
                parts = (quota.used, self._added.get(namespace, {}), besides)
                used = sum(part.get(name, 0) for part in parts)
                if needs[name] > 0 and used + needs[name] > quota.hard[name]:
                    yield Breach(key, name, quota.hard[name], used, needs[name], self._usage(job.ref, name))

    def blocker(self, job: GroupUnit, breach: Breach) -> Blocker:
        quota, name, hard, used, needed, own = breach
        shown = partial(_shown, name)
        message = (
            f"the ResourceQuota {quota} allows {shown(hard)} of {name}, of which {shown(used)} are in use"
        )
        if own and not job.is_admitted:
            message += (
                f"; Volcano's resourcequota plugin adds its minResources of {shown(needed)}, "
                "though its pods count already"
            )
        else:
            message += f"; it needs {shown(needed)}"
        if breach.exceeds_limit_alone:
            change = f"raise {name} in {quota} to {shown(used + needed, ceil)}"
            return Blocker(Reason.QUOTA, message, change=change)
        users = self._users(job.ref.namespace, name)
        # Jobs share the mapping where they can, since a long backlog would keep a copy for each.
        if job.ref in users or self._world.ended:
            users = {ref: users[ref] for ref in users if ref != job.ref and ref not in self._world.ended}
        return Blocker(Reason.QUOTA, message, users, partial(covering, used + needed - hard, users))

    def charge(self, namespace: str, amounts: Mapping[str, int]) -> None:
        self._world.journal.put(self._added, namespace, total((self._added.get(namespace, {}), amounts)))

    def release(self, holder: Ref) -> None:
        if quotas := self.by_namespace.get(holder.namespace):
            names = {name for quota in quotas.values() for name in quota.hard}
            self.charge(holder.namespace, {name: -self._usage(holder, name) for name in names})

    def _usage(self, holder: Ref, name: str) -> int:
        pods = [pod for pod in self._world.holders.pods(holder) if not pod.status.finished]
        self._world.steps.spend(3 + len(pods))
        if name.startswith("limits."):
            # We keep no limits of pods, but a whole gang has those that its group states.
            groups = POD_GROUPS.objects(self._world.cluster) if holder.kind == POD_GROUPS.group_kind else None
            group = (groups or {}).get(holder.key)
            needs = group.quota_needs if group and len(pods) >= group.min_member else None
            return (needs or NOTHING).get(name, 0)
        resource = _resource(name)
        return total_requests(pods).get(resource, 0) * (1 if resource == "cpu" else 1000)

    def _users(self, namespace: str, name: str) -> Mapping[Ref, int]:
        if (namespace, name) not in self._usages:
            holders = {*filter(None, map(self._world.holders.of, self._pods_by_namespace.get(namespace, ())))}
            amounts = sorted((-self._usage(holder, name), holder) for holder in holders)
            self._usages[namespace, name] = {holder: -amount for amount, holder in amounts if amount}
        return self._usages[namespace, name]

    @cached_property
    def _pods_by_namespace(self) -> Mapping[str, list[Pod]]:
        pods = defaultdict(list)
        for pod in self._world.cluster.pods.values():
            if pod.namespace in self.by_namespace:
                pods[pod.namespace].append(pod)
        return pods


def _resource(name: str) -> str:
    return name.removeprefix("requests.").removeprefix("limits.").removeprefix("count/")


def _shown(name: str, thousandths: int, rounding: Rounding = round) -> str:
    resource = _resource(name)
    return number(resource, thousandths if resource == "cpu" else thousandths // 1000, rounding)
