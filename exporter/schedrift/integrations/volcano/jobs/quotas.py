"""Beyond a ResourceQuota, the API server refuses pods, and Volcano's resourcequota plugin groups."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, partial
from math import ceil
from typing import NamedTuple

from schedrift.checks.jobs.holders import Holders
from schedrift.checks.jobs.job import MOST_HOLDERS, Obstacle, covering
from schedrift.checks.jobs.steps import Steps
from schedrift.integrations.volcano.jobs.groups import GroupJob
from schedrift.integrations.volcano.jobs.resources import QUOTAS, ResourceQuota
from schedrift.integrations.volcano.resources import POD_GROUPS
from schedrift.model import Cluster, Pod, Reason, total_requests
from schedrift.model.resources import NOTHING, Rounding, number

# These are changes to what the quotas of each namespace count, in thousandths.
Changes = Mapping[str, Counter[str]]


class Breach(NamedTuple):
    quota: str
    name: str
    hard: int
    used: int
    needed: int
    # The job's own pods hold this much of what is used.
    own: int

    @property
    def is_for_good(self) -> bool:
        return self.own + self.needed > self.hard


class Quotas:
    def __init__(self, cluster: Cluster, holders: Holders, steps: Steps) -> None:
        self._cluster, self._holders, self._steps = cluster, holders, steps
        self.by_namespace: dict[str, dict[str, ResourceQuota]] = defaultdict(dict)
        for key, quota in sorted((QUOTAS.objects(cluster) or {}).items()):
            self.by_namespace[key.partition("/")[0]][key] = quota
        self._usages: dict[tuple[str, str], Mapping[str, int]] = {}

    def breaches(self, job: GroupJob, changes: Changes, *, by_plugin: bool) -> Iterator[Breach]:
        """The plugin adds all of minResources to what is used, even if the pods exist and count already."""
        if job.namespace not in self.by_namespace:
            return
        needs: Mapping[str, int] = job.group.quota_needs or NOTHING
        if not by_plugin and job.pods:
            needs = {name: amount - self.usage(job.key, name) for name, amount in needs.items()}
        for key, quota in self.by_namespace[job.namespace].items():
            self._steps.spend(5 + len(needs))
            for name in sorted(needs.keys() & quota.hard.keys()) if by_plugin or not quota.is_scoped else ():
                used = quota.used.get(name, 0) + changes.get(job.namespace, Counter())[name]
                if needs[name] > 0 and used + needs[name] > quota.hard[name]:
                    yield Breach(key, name, quota.hard[name], used, needs[name], self.usage(job.key, name))

    def obstacle(self, job: GroupJob, breach: Breach, ended: Iterable[str] = ()) -> Obstacle:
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
        if breach.is_for_good:
            return Obstacle(
                Reason.QUOTA, message, change=f"raise {name} in {quota} to {shown(used + needed, ceil)}"
            )
        gone = {job.key, *ended}
        users = {key: amount for key, amount in self._users(job.namespace, name).items() if key not in gone}
        return Obstacle(
            Reason.QUOTA, message, (*users,)[:MOST_HOLDERS], partial(covering, used + needed - hard, users)
        )

    def freed_by(self, holder: str) -> Counter[str]:
        quotas = self.by_namespace.get(holder.partition("/")[0], {}).values()
        return Counter({name: self.usage(holder, name) for quota in quotas for name in quota.hard})

    def usage(self, holder: str, name: str) -> int:
        pods = [pod for pod in self._holders.pods(holder) if not pod.status.finished]
        self._steps.spend(3 + len(pods))
        if name.startswith("limits."):
            # We keep no limits of pods, but a whole gang has those that its group states.
            group = (POD_GROUPS.objects(self._cluster) or {}).get(holder)
            return (
                (group.quota_needs or NOTHING).get(name, 0) if group and len(pods) >= group.min_member else 0
            )
        resource = _resource(name)
        return total_requests(pods).get(resource, 0) * (1 if resource == "cpu" else 1000)

    def _users(self, namespace: str, name: str) -> Mapping[str, int]:
        if (namespace, name) not in self._usages:
            holders = {*filter(None, map(self._holders.name, self._pods_by_namespace.get(namespace, ())))}
            amounts = sorted((-self.usage(each, name), each) for each in holders)
            self._usages[namespace, name] = {holder: -amount for amount, holder in amounts if amount}
        return self._usages[namespace, name]

    @cached_property
    def _pods_by_namespace(self) -> Mapping[str, list[Pod]]:
        pods = defaultdict(list)
        for pod in self._cluster.pods.values():
            if pod.namespace in self.by_namespace:
                pods[pod.namespace].append(pod)
        return pods


def _resource(name: str) -> str:
    return name.removeprefix("requests.").removeprefix("limits.").removeprefix("count/")


def _shown(name: str, thousandths: int, rounding: Rounding = round) -> str:
    resource = _resource(name)
    return number(resource, thousandths if resource == "cpu" else thousandths // 1000, rounding)
