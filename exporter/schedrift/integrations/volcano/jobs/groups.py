"""Each PodGroup with its pods, and the gang that waits in it."""

import dataclasses
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace

from schedrift.cluster.api_resources import PRIORITY_CLASSES
from schedrift.integrations.volcano import hierarchy, queue_gate
from schedrift.integrations.volcano.forgery import TASK_KEY
from schedrift.integrations.volcano.jobs.ledger import PodGroupUsage
from schedrift.integrations.volcano.jobs.resources import JOBS, Task
from schedrift.integrations.volcano.messages import KNOWN_REFUSALS
from schedrift.integrations.volcano.resources import POD_GROUPS, QUEUES, PodGroup
from schedrift.integrations.volcano.uncounted import as_counted, uncounted, without
from schedrift.model import (
    Cluster,
    Holder,
    JobState,
    Pod,
    PodLabels,
    PodSpec,
    PodStatus,
    Reason,
    Ref,
    Toleration,
    total_requests,
)
from schedrift.model.resources import NOTHING, Resources, resources, times, total, without_pod_slots
from schedrift.model.words import count, some
from schedrift.scheduling import Blocker, Gang, Jobs, KnownBy, PodSet, Unit, World
from schedrift.scheduling.holders import holder_of_pods

_RULES_OF_A_TEMPLATE = "the volumes, or rules between pods, of pods that do not exist yet"


class PodGroups(Jobs):
    kinds = (POD_GROUPS.group_kind,)

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self.by_key = POD_GROUPS.objects(cluster) or {}
        self._classes = PRIORITY_CLASSES.objects(cluster) or {}
        self._default_priority = next((one.value for one in self._classes.values() if one.is_default), 0)

    def job_of(self, pod: Pod) -> Ref | None:
        return POD_GROUPS.ref(pod.group_key) if pod.spec.group and pod.group_key in self.by_key else None

    def pods_of(self, job: Ref) -> Sequence[Pod]:
        return self.cluster.pods_by_group.get(job.key, ())

    def holder(self, job: Ref) -> Holder:
        group = self.by_key[job.key]
        holder = holder_of_pods(job, self.pods_of(job), group.owner, group.queue, self.priority(job))
        return replace(holder, requests=holder.requests or group.min_resources or NOTHING)

    def priority(self, job: Ref) -> int:
        name = self.by_key[job.key].priority_class
        if name and not self._classes:
            return max((pod.spec.priority for pod in self.pods_of(job)), default=0)
        return self._classes[name].value if name in self._classes else self._default_priority


@dataclasses.dataclass(eq=False, kw_only=True, slots=True)
class GroupUnit(Unit):
    group: PodGroup
    # This is the part of minResources that Volcano counts.
    minimum: Resources

    @property
    def never_preempts(self) -> bool:
        return {pod_set.sample.spec.never_preempts for pod_set in self.gang.pod_sets} == {True}

    @property
    def lacks_pods(self) -> bool:
        return any(blocker.reason is Reason.GANG for blocker in self.own_blockers)


def as_scheduled(pod: Pod, world: World) -> Pod:
    if not pod.spec.task and TASK_KEY in pod.labels:
        pod = replace(pod, spec=replace(pod.spec, task=pod.labels[TASK_KEY]))
    return as_counted(pod, world.snapshot.nodes.resources)


class GroupReader:
    def __init__(self, world: World, scheduler_names: Sequence[str]) -> None:
        self._world, self._cluster, self._names = world, world.cluster, scheduler_names
        self._groups, self._queues = PodGroups(self._cluster), QUEUES.objects(self._cluster) or {}
        self._past_the_gate = queue_gate.groups_past_it(self._cluster)
        taints = {taint for node in self._cluster.nodes.values() if node.ready for taint in node.taints}
        lasting = sorted({taint.key for taint in taints if not taint.key.startswith("node.kubernetes.io/")})
        self._lasting_taints = tuple(Toleration(key, "Exists") for key in lasting[:100])

    def read(self, ref: Ref, group: PodGroup) -> tuple[PodGroupUsage, GroupUnit | None]:
        running, waiting, gated, succeeded, others = (list[Pod]() for _ in range(5))
        for pod in self._groups.pods_of(ref):
            status = pod.status
            if status.terminating or status.failed:
                others.append(pod)
            elif pod.node or status.finished:
                (succeeded if status.finished else running).append(pod)
            elif pod.spec.scheduler in self._names and pod.is_pending:
                (gated if pod.spec.gates and not queue_gate.is_behind_it(pod) else waiting).append(pod)
            else:
                others.append(pod)
        unplaced = total_requests(waiting + gated) if waiting or gated else {}
        kept_back = total_requests(gated) if gated else {}
        usage = PodGroupUsage(group, group.phase, total_requests(running), len(running), unplaced, kept_back)
        # A capture of an older release has no phase.
        expects_pods = not group.admitted or group.phase == "Inqueue"
        is_another_schedulers = any(pod.is_pending for pod in others)
        if waiting or gated or (expects_pods and not (running or succeeded or is_another_schedulers)):
            return usage, self._unit(ref, group, running, running + succeeded, waiting, gated)
        return usage, None

    def _unit(
        self,
        ref: Ref,
        group: PodGroup,
        running: list[Pod],
        started: list[Pod],
        waiting: list[Pod],
        gated: list[Pod],
    ) -> GroupUnit:
        world, tasks = self._world, self._tasks(ref, group)
        pods = [as_scheduled(pod, world) for pod in sorted(waiting, key=_task_order)]
        if waiting or gated:
            pod_sets, known_by, asked = world.pod_sets(pods), KnownBy.PODS, total_requests(waiting + gated)
        elif tasks and all(task.spec.scheduler in self._names for task in tasks):
            pod_sets, known_by = tuple(self._from_template(ref, task) for task in tasks), KnownBy.TEMPLATES
            asked = total(times(sample.spec.requests, replicas) for sample, replicas, _ in pod_sets)
        else:
            pod_sets = (self._average(ref, group),)
            known_by = KnownBy.TOTAL
            asked = {**(group.min_resources or {})}
        by_role = () if known_by is KnownBy.TOTAL else _missing_by_role(group, started)
        missing = max(group.min_member, 1) - len(started)
        gang, minimum = Gang(pod_sets, max(missing, 1), by_role, known_by), group.min_resources or NOTHING
        left_out = uncounted(minimum, world.snapshot.nodes.resources)
        samples = (*waiting, *gated, *(pod_set.sample for pod_set in pod_sets))
        return GroupUnit(
            ref=ref,
            uid=group.uid,
            owner=group.owner,
            scheduler=next((pod.spec.scheduler for pod in samples), self._names[0]),
            queue=group.queue,
            created=group.created,
            priority=self._groups.priority(ref),
            state=JobState.PARTIAL if running else JobState.ADMITTED if group.admitted else JobState.QUEUED,
            # A group with no minimum has nothing to be admitted for, so its pods tell whether it starves.
            is_admitted=group.admitted or group.min_resources is None,
            has_minimum=missing <= 0 and not by_role,
            gang=gang,
            pods=pods,
            running=running,
            requests=without_pod_slots(asked),
            last_refusal=group.refusal,
            group=group,
            minimum=without(minimum, left_out) if left_out else minimum,
            own_blockers=(*_lack_of_pods(group, gang, tasks, gated), *self._unknowns(ref, group, gang, pods)),
        )

    def _unknowns(self, ref: Ref, group: PodGroup, gang: Gang, pods: list[Pod]) -> Iterator[Blocker]:
        one_per_refusal = [*{pod.refusal_message: pod for pod in pods}.values()][:3]
        is_uneven = any(amount % gang.missing for amount in (group.min_resources or NOTHING).values())
        has_claims = any(pod_set.sample.spec.device_claims for pod_set in gang.pod_sets)
        others = (other for other in self._past_the_gate.get(group.queue, ()) if other != ref.key)
        causes = {
            **dict.fromkeys(
                (*group.unmodelled, *filter(None, map(KNOWN_REFUSALS.unmodelled, one_per_refusal))), True
            ),
            "how its total is divided among pods that do not exist yet": gang.known_by is KnownBy.TOTAL
            and is_uneven,
            "its queue's node groups": any(
                queue.has_node_groups for queue in hierarchy.lineage(group.queue, self._queues)
            ),
            "its queue's limit on device claims": has_claims
            and hierarchy.limits_device_claims(group.queue, self._queues),
            "the room that its queue keeps for other jobs' ungated pods": any(others),
        }
        if cause := next((words for words, applies in causes.items() if applies), None):
            yield Blocker(Reason.UNKNOWN, f"it depends on {cause}")

    def _tasks(self, ref: Ref, group: PodGroup) -> Sequence[Task]:
        """Only a Volcano Job that has not started has any."""
        owner, jobs = group.owner, JOBS.objects(self._cluster) or {}
        job = jobs.get(f"{ref.namespace}/{owner.name}") if owner and owner.kind == JOBS.kind else None
        return job.tasks if job else ()

    def _average(self, ref: Ref, group: PodGroup) -> PodSet:
        number = max(group.min_member, 1)
        average = {name: amount // number for name, amount in (group.min_resources or NOTHING).items()}
        spec = PodSpec(self._names[0], resources(average | {"pods": 1}), tolerations=self._lasting_taints)
        return PodSet(self._sample(ref, {}, spec), number)

    def _from_template(self, ref: Ref, task: Task) -> PodSet:
        spec = task.spec
        # Most clusters with devices run the admission plugin that adds these.
        for_devices = (
            Toleration(name, "Exists", effect="NoSchedule") for name in spec.requests if "/" in name
        )
        spec = replace(spec, tolerations=(*spec.tolerations, *for_devices))
        if spec.ephemeral_volumes or not self._cluster.selector_keys >= {*spec.selector_keys}:
            spec = replace(spec, affinity=(), anti_affinity=(), spread=(), ephemeral_volumes=())
            spec = replace(spec, unmodelled=(*spec.unmodelled, _RULES_OF_A_TEMPLATE))
        return PodSet(self._sample(ref, task.labels, spec), task.replicas, task.name)

    def _sample(self, ref: Ref, labels: dict[str, str], spec: PodSpec) -> Pod:
        pod = Pod(f"{ref.namespace}/", ref.namespace, "", "", PodLabels.of(labels), spec, PodStatus())
        return self._world.sample(as_scheduled(pod, self._world))


def _task_order(pod: Pod) -> tuple[int, int, int, str]:
    _, _, index = pod.key.rpartition("-")
    return -pod.spec.priority, int(index) if index.isdecimal() else 0, pod.created or 0, pod.key


def _missing_by_role(group: PodGroup, started: list[Pod]) -> tuple[tuple[str, int], ...]:
    if not group.min_task_members or group.min_member < sum(group.min_task_members.values()):
        return ()  # Volcano then ignores the minimum of each task.
    tasks = Counter(pod.spec.task or pod.labels.get(TASK_KEY, "") for pod in started)
    return tuple(sorted((Counter(group.min_task_members) - tasks).items()))


def _lack_of_pods(
    group: PodGroup, gang: Gang, tasks: Sequence[Task], gated: Collection[Pod]
) -> Iterator[Blocker]:
    """Only a gang whose pods can never all exist is given a change."""
    independent = sum(task.replicas for task in tasks if not task.awaits)
    if (late := [task for task in tasks if task.awaits]) and independent < group.min_member:
        later = some([task.name for task in late])
        awaited = some({name for task in late for name in task.awaits})
        yield Blocker(
            Reason.GANG,
            f"its task {later} gets pods only once {awaited} runs, which cannot start without them",
            change=f"submit the Job with a minAvailable of at most {independent}, or without dependsOn",
        )
        return
    are_due = group.admitted or group.min_resources is None
    existing = [
        replicas if gang.known_by is KnownBy.PODS or not are_due else 0 for _, replicas, _ in gang.pod_sets
    ]
    if not gang.is_met(existing):
        words = f"it needs {count(gang.missing, 'pod')}, and has {sum(existing) or 'none'}"
        if sum(existing) >= gang.missing:
            words = "it lacks the minimum of pods of one of its tasks"
        yield Blocker(Reason.GANG, words + (f", besides {len(gated)} with scheduling gates" if gated else ""))
