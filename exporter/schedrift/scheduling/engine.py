"""Builds the world of one instant, with a policy for each system."""

from collections import defaultdict
from collections.abc import Collection

from schedrift.fit import Snapshot
from schedrift.model import Pod
from schedrift.scheduling.holders import Holders
from schedrift.scheduling.policy import AnyPolicy, Scheduling
from schedrift.scheduling.schedulers import SchedulersByName
from schedrift.scheduling.simulation import Rivals
from schedrift.scheduling.steps import Steps
from schedrift.scheduling.unit import Unit
from schedrift.scheduling.world import World


class Engine:
    def __init__(
        self, snapshot: Snapshot, schedulers: SchedulersByName, roles: Collection[Scheduling]
    ) -> None:
        cluster, pods = snapshot.cluster, pending_by_role(snapshot, schedulers)
        jobs = (role.jobs(cluster) for role in roles)
        self.world = World(snapshot, schedulers, Holders(cluster, jobs), Steps())
        self._by_role = {
            role: role.policy(
                self.world, [one for one in schedulers.all if one.role(Scheduling) == role], pods[role]
            )
            for role in roles
        }
        # A scheduler with no queues takes free room at once, so it goes first.
        self.policies = sorted(
            self._by_role.values(), key=lambda policy: (not policy.places_pods, policy.has_queues)
        )

    def policy_of(self, pod: Pod) -> AnyPolicy:
        return self._by_role[_role_of(pod.spec.scheduler, self.world.schedulers)]

    def rivals(self, policy: AnyPolicy, unit: Unit) -> Rivals:
        """All the work that competes with that unit of that policy."""
        needs_nodes = policy.arena(unit) is None
        others = (
            other for other in self.policies if needs_nodes and other.places_pods and other is not policy
        )
        return {other: other.units for other in others if other.units} | {policy: policy.units}


def all_roles(schedulers: SchedulersByName) -> list[Scheduling]:
    return list(dict.fromkeys([Scheduling(), *(scheduler.role(Scheduling) for scheduler in schedulers.all)]))


def pending_by_role(snapshot: Snapshot, schedulers: SchedulersByName) -> dict[Scheduling, list[Pod]]:
    by_role, by_name = defaultdict[Scheduling, list[Pod]](list), dict[str, list[Pod]]()
    for pod in snapshot.cluster.pending:
        if (name := pod.spec.scheduler) not in by_name:
            by_name[name] = by_role[_role_of(name, schedulers)]
        by_name[name].append(pod)
    return by_role


def _role_of(name: str, schedulers: SchedulersByName) -> Scheduling:
    roles = [scheduler.role(Scheduling) for scheduler in schedulers.serving(name) or schedulers.all]
    return next((role for role in roles if schedulers.serving(name) or role.has_other_builds), Scheduling())
