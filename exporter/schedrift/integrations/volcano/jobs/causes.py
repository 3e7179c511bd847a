"""Why Volcano evicts nothing for a job that cannot start."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from math import ceil

from msgspec.structs import replace

from schedrift.integrations.volcano.configuration import PREEMPT, RECLAIM, Plugin, SchedulerConf
from schedrift.integrations.volcano.jobs.actions import Actions
from schedrift.integrations.volcano.jobs.groups import GroupUnit, PodGroups
from schedrift.integrations.volcano.jobs.instance import Instance
from schedrift.integrations.volcano.jobs.ledger import Column
from schedrift.integrations.volcano.jobs.votes import NOT_PREEMPTABLE, PREEMPTABLE, QUEUE_PLUGINS, Member
from schedrift.model import Cause, Pod, Ref, WordedCause
from schedrift.model.resources import describe, without_pod_slots
from schedrift.model.words import some
from schedrift.scheduling.node_choices import worst
from schedrift.scheduling.preemption import (
    NEVER_PREEMPTS,
    least_priority,
    listed,
    not_enough,
    outranked,
)

_NODES_LOOKED_AT = 32
_SWITCHES = {PREEMPT: "enablePreemptable", RECLAIM: "enableReclaimable"}


class Causes:
    """Each pod in the job's way is put under the causes that spare it."""

    def __init__(self, job: GroupUnit, instance: Instance, groups: PodGroups) -> None:
        self._job, self._instance, self._groups, self._rules = job, instance, groups, instance.likely_rules[0]

    def __iter__(self) -> Iterator[WordedCause]:
        job, conf = self._job, self._instance.conf
        if not self._rules.blockers(job):
            return
        if job.has_minimum:
            yield WordedCause(Cause.OFF, "Volcano evicts only for a gang that lacks its minMember")
            return
        found = [*self._of_its_state(), *([NEVER_PREEMPTS] if job.never_preempts else ())]
        if conf and not conf.unmodelled and job.gang.pod_sets and job.queue in self._instance.ledger.queues:
            found += self._of_holders(Actions(self._rules, conf, self._groups))
        yield from found or [not_enough(())]

    def _of_its_state(self) -> Iterator[WordedCause]:
        job = self._job
        conf = self._instance.conf
        if self._rules.limits.closure(job.queue):
            yield WordedCause(Cause.NOT_ADMITTED, "its queue takes no work")
        elif job.lacks_pods:
            yield WordedCause(Cause.NOT_ADMITTED, job.own_blockers[0].message)
        elif not job.is_admitted:
            message = (
                "the enqueue action keeps its PodGroup Pending, and Volcano evicts for none in that phase"
            )
            # That lets every job past the limits of admission, so it is advised only where it can help.
            may_help = conf and conf.evicting_actions and self._rules.allows_alone(job)
            yield WordedCause(
                Cause.NOT_ADMITTED, message, "take enqueue out of Volcano's actions" if may_help else None
            )

    def _of_holders(self, actions: Actions) -> Iterator[WordedCause]:
        job, world = self._job, self._instance.world
        pod = max((pod_set.sample for pod_set in job.gang.pod_sets), key=lambda pod: len(pod.spec.requests))
        wanted = without_pod_slots(pod.spec.requests).keys()
        nodes = world.snapshot.nodes.members(actions.usable_nodes(pod))
        on_nodes = (
            [one for one in actions.members(node.name, job) if wanted & one.pod.spec.requests.keys()]
            for node in nodes
        )
        by_node, allowed = [*islice(filter(None, on_nodes), _NODES_LOOKED_AT)], set[Ref]()
        for action in (PREEMPT, RECLAIM):
            spared = defaultdict[str, list[Member]](list)
            for members in by_node:
                members = [member for member in members if (member.queue == job.queue) == (action == PREEMPT)]
                allowed.update(self._sort_out(actions, action, pod, members, spared))
            yield from self._worded(actions, action, pod, spared)
        if allowed and not any(self._succeeds(actions.conf, job, action) for action in (PREEMPT, RECLAIM)):
            yield not_enough(allowed)

    def _sort_out(
        self, actions: Actions, action: str, pod: Pod, members: list[Member], spared: dict[str, list[Member]]
    ) -> Iterator[Ref]:
        """Puts each member under what spares it, and yields the jobs of the rest."""
        job, queues = self._job, self._instance.ledger.queues
        exposed = [member for member in members if actions.is_exposed(member, action, job)]
        victims, offers = actions.votes.count(action, job, pod, exposed)
        may_take = action == PREEMPT or self._rules.limits.plugin.may_reclaim(
            job.queue, without_pod_slots(pod.spec.requests)
        )
        is_nominated = action == PREEMPT and actions.has_too_many_nominees(job)
        self._instance.world.steps.spend(50 * len(members))
        for member in members:
            is_vetoed = member in exposed and member not in victims
            grounds = {name: is_vetoed and member not in offer for name, offer in offers.items()} | {
                "action": action not in actions.conf.actions,
                "share": not may_take,
                "nomination": is_nominated,
                "mark": NOT_PREEMPTABLE in member.pod.spec.marks,
                "queue": action == RECLAIM and not queues[member.queue].is_reclaimable,
                "phase": action == RECLAIM and member.pod.status.is_starting,
            }
            for ground in (ground for ground, applies in grounds.items() if applies):
                spared[ground].append(member)
            if not any(grounds.values()):
                yield member.job

    def _worded(
        self, actions: Actions, action: str, pod: Pod, spared: dict[str, list[Member]]
    ) -> Iterator[WordedCause]:
        for ground, members in spared.items():
            jobs, queues = (
                listed([member.job for member in members]),
                some({member.queue for member in members}),
            )
            switch = f"set {_SWITCHES[action]} to false on the {ground} plugin"
            if ground == "priority":
                yield self._outranked(actions.conf, members)
            elif ground == "nomination":
                yield _nominated(actions.nominees(self._job))
            elif ground == "share":
                yield self._beyond_its_share(pod)
            elif ground in QUEUE_PLUGINS:
                message = f"queue {queues} needs {jobs} for its own share"
                yield WordedCause(Cause.WITHIN_SHARE, message)
            else:
                yield WordedCause(
                    *{
                        "action": (
                            Cause.OFF,
                            f"Volcano's actions lack {action}, which spares {jobs}",
                            f"add {action} to Volcano's actions",
                        ),
                        "mark": (
                            Cause.PROTECTED,
                            f"{PREEMPTABLE} is false on the pods of {jobs}",
                            f"take {PREEMPTABLE} off the pods of {jobs}",
                        ),
                        "queue": (
                            Cause.PROTECTED,
                            f"queue {queues} is not reclaimable",
                            f"set reclaimable of queue {queues} to true",
                        ),
                        "phase": (
                            Cause.PROTECTED,
                            f"reclaim takes only running pods, and those of {jobs} have not started",
                            None,
                        ),
                        "gang": (
                            Cause.PROTECTED,
                            f"in {action}, the gang plugin keeps {jobs} at its minMember",
                            f"{switch}, or lower that minMember",
                        ),
                        "conformance": (
                            Cause.PROTECTED,
                            f"the conformance plugin shields the critical pods of {jobs}",
                            None,
                        ),
                        "drf": (
                            Cause.WITHIN_SHARE,
                            f"by the drf plugin, {jobs} would be left a smaller share than it",
                            switch,
                        ),
                    }[ground]
                )

    def _outranked(self, conf: SchedulerConf, members: list[Member]) -> WordedCause:
        """The priority that is named is enough once the other causes are lifted too."""
        job, by_priority = self._job, replace(conf, tiers=((Plugin("priority"), Plugin("conformance")),))

        def is_enough(priority: int) -> bool:
            return self._succeeds(by_priority, dataclasses.replace(job, priority=priority), PREEMPT)

        enough = least_priority((member.priority for member in members), is_enough)
        return outranked(
            job.priority, [member.job for member in members], enough, "the priorityClassName of its PodGroup"
        )

    def _beyond_its_share(self, pod: Pod) -> WordedCause:
        queue, plugin = self._job.queue, self._rules.limits.plugin
        allocated, owed = self._instance.ledger.sum(Column.ALLOCATED, queue), plugin.owed(queue)
        requests = without_pod_slots(self._job.gang.least_requests)
        name = max(
            without_pod_slots(pod.spec.requests),
            key=lambda name: (allocated[name] + requests[name] > owed.get(name, 0), "/" in name),
        )
        share = describe(name, int(owed.get(name, 0)))
        needed = describe(name, allocated[name] + requests[name], ceil)
        message = f"queue {queue} would use {needed}, and may reclaim only up to its share of {share}"
        is_allowed = all(allocated[one] + requests[one] <= plugin.capability(queue, one) for one in requests)
        field = "deserved" if "capacity" in plugin.name else "guarantee"
        return WordedCause(
            Cause.MUST_BORROW,
            message,
            f"raise the {field} of queue {queue} to {needed}" if is_allowed else None,
        )

    def _succeeds(self, conf: SchedulerConf, job: GroupUnit, action: str) -> bool:
        """It is tried with pods that have no nominations."""
        job = dataclasses.replace(job, pods=[]) if any(pod.status.nominated for pod in job.pods) else job
        with self._instance.world.journal.trial():
            return Actions(self._rules, conf, self._groups).attempt(action, job, worst) is not None


def _nominated(pods: list[Pod]) -> WordedCause:
    keys = some([pod.key for pod in pods])
    return WordedCause(
        Cause.OFF,
        f"{keys} has preempted once and lost the room, and Volcano lets no nominated pod preempt again",
        f"clear status.nominatedNodeName of {keys}",
    )
