"""One job of equal pods, as each of the four systems spells it."""

from typing import NamedTuple

from tests.harness import kai, kueue
from tests.harness.objects import GPU, pod, pod_group, queue, resource, volcano_pod
from tests.offline.kit.shapes import at, meta, status
from tests.offline.kit.workloads import holding, refused

QUEUES = ("a", "b")


class Job(NamedTuple):
    name: str
    gpus: int
    # Each pod has its node, or None while it waits.
    nodes: tuple[str | None, ...]
    queue: str = "a"
    priority: int = 0
    age: int = 0

    @property
    def runs(self):
        return any(self.nodes)

    @property
    def total(self):
        return self.gpus * len(self.nodes)


def _pods(job, make, **keywords):
    return [
        make(f"{job.name}-{n}", cpu=None, gpus=job.gpus, node=host, priority=job.priority, **keywords)
        for n, host in enumerate(job.nodes)
    ]


def _volcano(job):
    group = pod_group(
        job.name, min_member=len(job.nodes), queue=job.queue, priorityClassName=f"p{job.priority}"
    )
    return [
        status(group, phase="Running" if job.runs else "Inqueue"),
        *_pods(job, volcano_pod, group=job.name),
    ]


def _kai(job):
    group, *_ = kai.gang(job.name, job.queue, len(job.nodes), group={"priorityClassName": f"p{job.priority}"})
    return [group, *_pods(job, pod, scheduler=kai.NAME, annotations={"pod-group-name": job.name})]


def _kube_scheduler(job):
    policy = {"schedulingPolicy": {"gang": {"minCount": len(job.nodes)}}}
    group = resource("scheduling.k8s.io/v1beta1", "PodGroup", job.name, namespace="default", spec=policy)
    return [group, *_pods(job, pod, schedulingGroup={"podGroupName": job.name})]


def _kueue(job):
    """It is admitted, and kube-scheduler places its pods."""
    usage = {"flavors": {GPU: "plain"}, "resourceUsage": {GPU: str(job.total)}, "count": len(job.nodes)}
    workload = holding(job.name, job.queue, 0, **usage)
    workload["spec"] |= {
        "priority": job.priority,
        "podSets": [kueue.pod_set(count=len(job.nodes), gpus=job.gpus)],
    }
    return [workload, *_pods(job, pod, annotations={f"{kueue.GROUP}/workload": job.name})]


def unadmitted(job):
    """A Workload that waits for quota."""
    pod_set = kueue.pod_set(count=len(job.nodes), gpus=job.gpus)
    waiting = kueue.workload(job.name, job.queue, pod_set, priority=job.priority)
    return refused(waiting, f"insufficient unused quota for {GPU} in flavor plain, 1 more needed")


def kueue_queues(gpus):
    """The queues share so many GPUs."""
    groups = (kueue.resource_group(plain={GPU: quota}) for quota in (gpus, 0))
    made = (kueue.queues(name, group, cohortName="all") for name, group in zip(QUEUES, groups, strict=True))
    return [kueue.flavor("plain"), *(part for pair in made for part in pair)]


_SYSTEMS = {
    "volcano": (_volcano, [queue(name, deserved={GPU: "1"}) for name in QUEUES]),
    "kai": (_kai, [kai.queue("root"), *(kai.queue(name, "root") for name in QUEUES)]),
    "kube-scheduler": (_kube_scheduler, []),
    "kueue": (_kueue, kueue_queues(10**6)),
}
SYSTEMS = list(_SYSTEMS)


def objects_of(jobs):
    """`jobs` has pairs of a system and a job. Their queues and priority classes come too."""
    classes = [
        resource("scheduling.k8s.io/v1", "PriorityClass", f"p{value}", value=value) for value in range(3)
    ]
    queues = [part for system in dict.fromkeys(system for system, _ in jobs) for part in _SYSTEMS[system][1]]
    made = (
        meta(part, creationTimestamp=at(f"09:{job.age:02}:00"))
        for system, job in jobs
        for part in _SYSTEMS[system][0](job)
    )
    return [*classes, *queues, *made]
