"""Each PodGroup with its pods, and the gang that waits in it."""

import dataclasses
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec.structs import replace

from schedrift.checks.jobs.job import Gang, Job, KnownBy, Members, Obstacle
from schedrift.cluster.api_resources import PRIORITY_CLASSES
from schedrift.fit import Snapshot
from schedrift.fit.anonymous_pods import AnonymousPods
from schedrift.integrations.volcano import hierarchy, queue_gate
from schedrift.integrations.volcano.jobs.ledger import Standing
from schedrift.integrations.volcano.jobs.resources import JOBS, Task
from schedrift.integrations.volcano.messages import KNOWN_REFUSALS
from schedrift.integrations.volcano.queues import task_of
from schedrift.integrations.volcano.resources import POD_GROUPS, QUEUES, PodGroup
from schedrift.integrations.volcano.uncounted import as_counted, uncounted, without
from schedrift.model import Pod, PodLabels, PodSpec, PodStatus, Reason, Toleration, total_requests
from schedrift.model.resources import NOTHING, Resources, resources, times, total, without_pod_slots
from schedrift.model.words import count

_UNTRIED = PodStatus()
_RULES_OF_A_TEMPLATE = "the volumes, or rules between pods, of pods that do not exist yet"


@dataclasses.dataclass(frozen=True, eq=False)
class GroupJob(Job):
    group: PodGroup
    # This is the part of minResources that Volcano counts.
    minimum: Resources
    priority: int
    # The group has its minimum, and only its spare pods wait.
    has_started: bool
    # No other job's end would lift these.
    own_obstacles: tuple[tuple[Reason, str], ...]

    @property
    def namespace(self) -> str:
        return self.key.partition("/")[0]

    @property
    def order(self) -> tuple[int, int, str]:
        return -self.priority, self.created or 0, self.key

    def obstacles(self) -> list[Obstacle]:
        return [Obstacle(*each) for each in self.own_obstacles]


class GroupReader:
    def __init__(self, snapshot: Snapshot, scheduler_names: Sequence[str]) -> None:
        self._cluster, self._names = snapshot.cluster, scheduler_names
        self._anonymous, self._offered = AnonymousPods(snapshot), snapshot.nodes.resources
        self._queues = QUEUES.objects(self._cluster) or {}
        self._past_the_gate = queue_gate.groups_past_it(self._cluster)
        self._classes = PRIORITY_CLASSES.objects(self._cluster) or {}
        self._default_priority = next((each.value for each in self._classes.values() if each.is_default), 0)
        taints = {taint for node in self._cluster.nodes.values() if node.ready for taint in node.taints}
        lasting = sorted({each.key for each in taints if not each.key.startswith("node.kubernetes.io/")})
        self._lasting_taints = tuple(Toleration(key, "Exists") for key in lasting[:100])

    def read(self, key: str, group: PodGroup) -> tuple[Standing, GroupJob | None]:
        placed, waiting, gated, succeeded, others = (list[Pod]() for _ in range(5))
        for pod in self._cluster.pods_by_group.get(key, ()):
            status = pod.status
            if status.terminating or status.failed:
                others.append(pod)
            elif pod.node or status.finished:
                (succeeded if status.finished else placed).append(pod)
            elif pod.spec.scheduler in self._names:
                (gated if pod.spec.gates and not queue_gate.is_behind_it(pod) else waiting).append(pod)
            else:
                others.append(pod)
        unplaced = total_requests(waiting + gated) if waiting or gated else {}
        kept_back = total_requests(gated) if gated else {}
        standing = Standing(group, group.phase, total_requests(placed), len(placed), unplaced, kept_back)
        # A capture of an older release has no phase.
        expects_pods = not group.admitted or group.phase == "Inqueue"
        is_another_schedulers = any(pod.is_pending for pod in others)
        if waiting or gated or (expects_pods and not (placed or succeeded or is_another_schedulers)):
            return standing, self._job(key, group, placed + succeeded, waiting, gated, unplaced)
        return standing, None

    def _job(
        self,
        key: str,
        group: PodGroup,
        started: list[Pod],
        waiting: list[Pod],
        gated: list[Pod],
        unplaced: Mapping[str, int],
    ) -> GroupJob:
        pods = sorted(waiting, key=_task_order)
        members, known_by = self._alike(pods), KnownBy.PODS
        if not (waiting or gated):
            members, known_by = self._to_come(key, group)
            unplaced = total(times(each.sample.spec.requests, each.number) for each in members)
        gang = Gang(
            members, max(group.min_member, 1) - len(started), _missing_by_role(group, started), known_by
        )
        if known_by is KnownBy.TOTAL:
            gang, unplaced = dataclasses.replace(gang, missing_by_role=()), group.min_resources or NOTHING
        samples = (*waiting, *gated, *(each.sample for each in members if known_by is KnownBy.TEMPLATES))
        minimum = group.min_resources or NOTHING
        left_out = uncounted(minimum, self._offered)
        priority = self._classes.get(group.priority_class)
        by_pods = max((pod.spec.priority for pod in pods), default=0) if group.priority_class else None
        return GroupJob(
            key=key,
            uid=group.uid,
            kind=POD_GROUPS.kind,
            owner=group.owner,
            scheduler=next((pod.spec.scheduler for pod in samples), self._names[0]),
            queue=group.queue,
            created=group.created,
            # A group with no minimum has nothing to be admitted for, so its pods tell whether it starves.
            is_admitted=group.admitted or group.min_resources is None,
            has_been_answered=bool(group.phase),
            gang=gang,
            pods=tuple(pod.key for pod in pods),
            requests=without_pod_slots(unplaced),
            group=group,
            minimum=without(minimum, left_out) if left_out else minimum,
            priority=priority.value
            if priority
            else self._default_priority
            if self._classes
            else by_pods or 0,
            has_started=gang.is_met([0] * len(members)),
            own_obstacles=(
                *_own_obstacles(group, gang, pods, gated),
                *self._unknowns_of_queue(key, group, gang),
            ),
        )

    def _unknowns_of_queue(self, key: str, group: PodGroup, gang: Gang) -> Iterator[tuple[Reason, str]]:
        has_claims = any(members.sample.spec.device_claims for members in gang.members)
        others = (other for other in self._past_the_gate.get(group.queue, ()) if other != key)
        if any(queue.has_node_groups for queue in hierarchy.lineage(group.queue, self._queues)):
            yield Reason.UNKNOWN, "it depends on its queue's node groups"
        elif has_claims and hierarchy.limits_device_claims(group.queue, self._queues):
            yield Reason.UNKNOWN, "it depends on its queue's limit on device claims"
        elif any(others):
            yield Reason.UNKNOWN, "it depends on the room that its queue keeps for other jobs' ungated pods"

    def _alike(self, pods: list[Pod]) -> tuple[Members, ...]:
        counted = (as_counted(pod, self._offered) for pod in pods)
        numbers = Counter((self._anonymous.of(pod, _UNTRIED), task_of(pod)) for pod in counted)
        return tuple(Members(sample, number, role) for (sample, role), number in numbers.items())

    def _to_come(self, key: str, group: PodGroup) -> tuple[tuple[Members, ...], KnownBy]:
        """The pods that the group's owner will create once it is admitted."""
        namespace, owner = key.partition("/")[0], group.owner
        jobs = JOBS.objects(self._cluster) or {}
        job = jobs.get(f"{namespace}/{owner.name}") if owner and owner.kind == JOBS.kind else None
        if job and job.tasks and all(each.spec.scheduler in self._names for each in job.tasks):
            return tuple(self._from_template(namespace, each) for each in job.tasks), KnownBy.TEMPLATES
        number = max(group.min_member, 1)
        average = {name: amount // number for name, amount in (group.min_resources or NOTHING).items()}
        spec = PodSpec(self._names[0], resources(average | {"pods": 1}), tolerations=self._lasting_taints)
        return (Members(self._sample(namespace, {}, spec), number),), KnownBy.TOTAL

    def _from_template(self, namespace: str, task: Task) -> Members:
        spec = task.spec
        # Most clusters with devices run the admission plugin that adds these.
        for_devices = (
            Toleration(name, "Exists", effect="NoSchedule") for name in spec.requests if "/" in name
        )
        spec = replace(spec, tolerations=(*spec.tolerations, *for_devices))
        if spec.ephemeral_volumes or not self._cluster.selector_keys >= {*spec.selector_keys}:
            spec = replace(spec, affinity=(), anti_affinity=(), spread=(), ephemeral_volumes=())
            spec = replace(spec, unmodelled=(*spec.unmodelled, _RULES_OF_A_TEMPLATE))
        return Members(self._sample(namespace, task.labels, spec), task.replicas, task.name)

    def _sample(self, namespace: str, labels: Mapping[str, str], spec: PodSpec) -> Pod:
        pod = Pod(f"{namespace}/", namespace, "", "", PodLabels.of(labels), spec, _UNTRIED)
        return self._anonymous.of(as_counted(pod, self._offered), _UNTRIED)


def _task_order(pod: Pod) -> tuple[int, int, int, str]:
    _, _, index = pod.key.rpartition("-")
    return -pod.spec.priority, int(index) if index.isdecimal() else 0, pod.created or 0, pod.key


def _missing_by_role(group: PodGroup, started: list[Pod]) -> tuple[tuple[str, int], ...]:
    if not group.min_task_members or group.min_member < sum(group.min_task_members.values()):
        return ()  # Volcano then ignores the minimum of each task.
    return tuple(sorted((Counter(group.min_task_members) - Counter(map(task_of, started))).items()))


def _own_obstacles(
    group: PodGroup, gang: Gang, waiting: list[Pod], gated: Collection[Pod]
) -> Iterator[tuple[Reason, str]]:
    is_due = group.admitted or group.min_resources is None or waiting or gated
    existing = [each.number if gang.known_by is KnownBy.PODS or not is_due else 0 for each in gang.members]
    if not gang.is_met(existing):
        words = f"only {sum(existing)} of the {count(gang.missing, 'pod')} that it needs exist"
        if sum(existing) >= gang.missing:
            words = "it lacks the minimum of pods of one of its tasks"
        yield Reason.GANG, words + (f", besides {len(gated)} with scheduling gates" if gated else "")
    unknowns = [*group.unmodelled, *filter(None, map(KNOWN_REFUSALS.unmodelled, _one_per_refusal(waiting)))]
    if gang.known_by is KnownBy.TOTAL and any(
        each % gang.missing for each in (group.min_resources or NOTHING).values()
    ):
        unknowns.append("how its total is divided among pods that do not exist yet")
    if unknowns:
        yield Reason.UNKNOWN, f"it depends on {unknowns[0]}"


def _one_per_refusal(pods: list[Pod]) -> list[Pod]:
    return [*{pod.refusal_message: pod for pod in pods}.values()][:3]
