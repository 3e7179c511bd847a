"""How kube-scheduler, and its build with scheduler-plugins, hold the pods of a gang."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

from schedrift.checks.schedulers import SchedulersByName
from schedrift.checks.wait_policy import Hold, WaitPolicy
from schedrift.fit import NodeSet, Snapshot
from schedrift.integrations.kube_scheduler.pod_groups import GangName, PodGroup, gang_of, group_of
from schedrift.model import Pod, Reason
from schedrift.model.words import count, some

_OVER_ELASTIC_QUOTA = re.compile(r"ElasticQuota.* is more than (?:Max|min)")
_LONGEST_QUOTE = 300


class KubeSchedulerWaitPolicy(WaitPolicy):
    def __init__(self, snapshot: Snapshot, schedulers: SchedulersByName) -> None:
        super().__init__(snapshot, schedulers)
        # By scheduler, these are the nodes where it may have assumed members without saying so.
        self._perhaps_assumed: dict[str, NodeSet] = {}

    def gang(self, pod: Pod) -> str | None:
        return repr(gang) if (gang := gang_of(pod)) else None

    def reserve(self, gang: Sequence[Pod]) -> None:
        """A member that awaits the others keeps its room from all other pods."""
        if not (name := gang_of(gang[0])):
            return
        for pod in gang:
            if pod.status.nominated:
                self.snapshot.reserve(pod, pod.status.nominated)
        if name.is_coscheduled and self._missing(name) > 1 and not self._incomplete(name):
            scheduler, fits = gang[0].spec.scheduler, self.schedulers.verdict(gang[0], self.snapshot).fits
            self._perhaps_assumed[scheduler] = self._perhaps_assumed.get(scheduler, 0) | fits

    def explain_gang(self, gang: Sequence[Pod], fits_nowhere: Callable[[Pod], bool]) -> Mapping[str, Hold]:
        if not (name := gang_of(gang[0])):
            return {}
        fitting = [pod for pod in gang if not fits_nowhere(pod)]
        shortfall = self.shortfall(fitting) if fitting and not self._incomplete(name) else None
        holds = {pod.key: Hold(Reason.GANG, shortfall) for pod in fitting if shortfall}
        if awaiting := [pod.key for pod in fitting if pod.status.nominated]:
            hold = Hold(Reason.GANG, f"fits alone, but not beside {some(awaiting)} of its own gang")
            holds |= {pod.key: hold for pod in gang if fits_nowhere(pod) and self._fits_alone(pod)}
        return holds

    def hold(self, pod: Pod) -> Hold | None:
        refusal, name = pod.refusal_message, gang_of(pod)
        if name and (incomplete := self._incomplete(name)):
            return Hold(Reason.GANG, incomplete)
        if _OVER_ELASTIC_QUOTA.search(refusal):
            return Hold(Reason.QUOTA, f"its scheduler says: {refusal[:_LONGEST_QUOTE]}")
        if name and refusal and self._missing(name) > 1:
            # Its room may have gone to other members, on nodes that we cannot foresee.
            return Hold(Reason.GANG, f"fits alone, but was refused with its gang: {refusal[:_LONGEST_QUOTE]}")
        if (
            name
            and isinstance(group := group_of(name, self.snapshot.cluster), PodGroup)
            and group.has_topology
        ):
            return Hold(Reason.UNKNOWN, "depends on the topology constraint of its group")
        assumed = self._perhaps_assumed.get(pod.spec.scheduler, 0)
        if (
            assumed
            and not name
            and refusal
            and not self.schedulers.verdict(pod, self.snapshot).fits & ~assumed
        ):
            return Hold(Reason.UNKNOWN, "depends on the room that is kept for pods that await their gangs")
        return None

    def shortfall(self, placed: Sequence[Pod]) -> str | None:
        if not (name := gang_of(placed[0])) or len(placed) >= (missing := self._missing(name)):
            return None
        return f"only {len(placed)} of the {count(missing, 'pod')} that its group {name} needs can be placed"

    def _fits_alone(self, pod: Pod) -> bool:
        return not self.schedulers.verdict(pod, self.snapshot, heeds_nominees=False).reason

    def _incomplete(self, gang: GangName) -> str | None:
        if isinstance(group := group_of(gang, self.snapshot.cluster), str):
            return group
        if (members := self._members[gang, True] + self._members[gang, False]) >= group.min_count:
            return None
        return f"only {members} of the {group.min_count} pods of its group {gang} exist and have no gate"

    def _missing(self, gang: GangName) -> int:
        group = group_of(gang, self.snapshot.cluster)
        return group.min_count - self._members[gang, True] if isinstance(group, PodGroup) else 0

    @cached_property
    def _members(self) -> Counter[tuple[GangName, bool]]:
        """How many pods of each gang are bound, and how many wait."""
        pods = self.snapshot.cluster.pods.values()
        counted = (pod for pod in pods if pod.uses_room or (pod.is_pending and not pod.spec.gates))
        return Counter((gang, bool(pod.node)) for pod in counted if (gang := gang_of(pod)))
