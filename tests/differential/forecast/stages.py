"""The scenes of the runs on preemption, with manifests that real controllers turn into pods."""

import re
import time
from collections import Counter
from contextlib import suppress

from tests.differential.preemption.kube_scheduler import KubeSchedulerStage
from tests.differential.preemption.kueue import KueueStage
from tests.differential.preemption.stage import PRIORITIES, job_of, name_of
from tests.differential.preemption.volcano import VolcanoStage
from tests.harness import kueue
from tests.harness.api import ApiError
from tests.harness.controllers import start_controllers
from tests.harness.objects import node, resource
from tests.harness.schedulers import KubeScheduler

_ADMISSION = (
    ("PriorityClass", "scheduling.k8s.io/v1"),
    ("LimitRange", "v1"),
    ("RuntimeClass", "node.k8s.io/v1"),
)
_DEFAULTS = {"type": "Container", "default": {"cpu": "6"}, "defaultRequest": {"cpu": "2"}}
_SETTINGS = (
    resource("v1", "LimitRange", "defaults", namespace="default", spec={"limits": [_DEFAULTS]}),
    resource(
        "node.k8s.io/v1", "RuntimeClass", "sandbox", handler="none", overhead={"podFixed": {"cpu": "1"}}
    ),
)


def _as_people_write(dice, spec):
    """Some give only limits, and some leave CPU to the LimitRange."""
    resources = spec["containers"][0]["resources"]
    requests, limits = resources.get("requests", {}), resources.get("limits", {})
    forms = [{"limits": requests}, {"limits": limits}, {"requests": requests, "limits": requests}]
    spec["containers"][0]["resources"] = dice.choice(forms)
    spec |= dice.optional(0.15, runtimeClassName="sandbox")
    return spec


def _running_jobs(api, wanted):
    """It stands in for the kubelet. A job runs once it has that many pods with a node."""
    placed = Counter()
    for one in api.list("Pod", fieldSelector="spec.nodeName!="):
        with suppress(ApiError):
            if "deletionTimestamp" in one["metadata"]:
                api.delete(one)
            else:
                placed[job_of(name_of(one))] += 1
                if "startTime" not in one["status"]:
                    started = time.gmtime(int(one["metadata"]["resourceVersion"]))
                    api.set_status(
                        one, {"phase": "Running", "startTime": time.strftime("%Y-%m-%dT%H:%M:%SZ", started)}
                    )
    return {name for name, number in wanted.items() if placed[name] >= number}


class KubeSchedulerJobs(KubeSchedulerStage):
    kinds = (*KubeSchedulerStage.kinds, *_ADMISSION)

    def __init__(self, plane, dice):
        super().__init__(plane, dice)
        start_controllers(plane, "deployment,replicaset,statefulset")
        self.api.create_all(*_SETTINGS)

    def scene(self, dice, name):
        setting, jobs = super().scene(dice, name)
        return setting, {one: [self._manifest(dice, one, pod)] for one, (pod,) in jobs.items()}

    def tick(self):
        for event in self.api.list("Event", fieldSelector="reason=Preempted"):
            if (key := (name_of(event), str(event.get("series")))) not in self._seen:
                self._seen.add(key)
                self.evictions.append(
                    (job_of(event["involvedObject"]["name"]), job_of(event["related"]["name"]))
                )
        return _running_jobs(
            self.api, {name: job["spec"].get("replicas", 1) for name, (job,) in self.jobs.items()}
        )

    def _manifest(self, dice, name, pod):
        _as_people_write(dice, pod["spec"])
        if (kind := dice.one_of("Pod", "Deployment", "Deployment", "StatefulSet")) == "Pod":
            return pod
        labels = pod["metadata"]["labels"] | {"of": name}
        spec = {"replicas": dice.one_of(1, 1, 2, 3), "selector": {"matchLabels": labels}}
        spec |= {"template": {"metadata": {"labels": labels}, "spec": pod["spec"]}}
        spec |= {"podManagementPolicy": "Parallel"} if kind == "StatefulSet" else {}
        return resource("apps/v1", kind, name, namespace="default", spec=spec)


class KueueJobs(KueueStage):
    """Jobs pass through Kueue's webhooks, and kube-scheduler places their pods."""

    kinds = (*KueueStage.kinds, *_ADMISSION, ("Pod",), ("WorkloadPriorityClass", kueue.API))
    scenes_at_once = scenes_on_a_plane = 12

    def __init__(self, plane, dice):
        super().__init__(plane, dice)
        self.kueue.serve_webhooks()
        KubeScheduler(plane, config={"podMaxBackoffSeconds": 1})
        start_controllers(plane, "job")
        self.api.create_all(*_SETTINGS, *(kueue.priority_class(f"p{value}", value) for value in PRIORITIES))
        self._seen = set()

    def scene(self, dice, name):
        setting, jobs = super().scene(dice, name)
        flavors = [one for one in setting if one["kind"] == "ResourceFlavor"]
        for one in flavors:
            one["spec"].setdefault("nodeLabels", {})["scene"] = name
        for one in (one for one in setting if one["kind"] == "Node"):
            one["metadata"]["labels"]["scene"] = name
        nodes = [
            node(
                f"{name_of(one)}-n{number}",
                cpu=64,
                gpus=dice.one_of(8, 8, 16),
                labels=one["spec"]["nodeLabels"],
            )
            for one in flavors
            for number in range(2 * ("topologyName" not in one["spec"]))
        ]
        return [*setting, *nodes], {
            one: [self._job(dice, one, workload["spec"])] for one, (workload,) in jobs.items()
        }

    def tick(self):
        events = self.api.list("Event", fieldSelector="reason=Preempted")
        workloads = self.api.list("Workload", kueue.API)
        names = {one["metadata"]["uid"]: job_of(name_of(one)) for one in workloads}
        for event in events:
            if (key := (name_of(event), event.get("count"), str(event.get("series")))) not in self._seen:
                self._seen.add(key)
                preemptor = re.search(r"UID: ([\w-]+)", event["message"])[1]
                self.evictions.append((job_of(event["involvedObject"]["name"]), names.get(preemptor)))
        admitted = (one for one in workloads if kueue.has_condition(one, "Admitted"))
        wanted = {
            job_of(name_of(one)): one["status"]["admission"]["podSetAssignments"][0]["count"]
            for one in admitted
        }
        return _running_jobs(self.api, wanted)

    def _job(self, dice, name, workload):
        pod_set = workload["podSets"][0]
        wishes = {
            f"{kueue.GROUP}/podset-{wish}-topology": str(level).lower()
            for wish, level in (pod_set.get("topologyRequest") or {}).items()
        }
        template = {
            "metadata": {"annotations": wishes},
            "spec": _as_people_write(dice, pod_set["template"]["spec"]),
        }
        is_partial = (pod_set.get("minCount") or pod_set["count"]) < pod_set["count"]
        return resource(
            "batch/v1",
            "Job",
            name,
            namespace="default",
            labels={
                kueue.QUEUE_LABEL: workload["queueName"],
                kueue.PRIORITY_LABEL: f"p{workload['priority']}",
            },
            annotations={f"{kueue.GROUP}/job-min-parallelism": str(pod_set["minCount"])}
            if is_partial
            else None,
            spec={"parallelism": pod_set["count"], "completions": 100, "template": template},
        )


class VolcanoJobs(VolcanoStage):
    kinds = (*VolcanoStage.kinds, *_ADMISSION[1:])

    def __init__(self, plane, dice):
        super().__init__(plane, dice)
        self.api.create_all(*_SETTINGS)

    def scene(self, dice, name):
        setting, jobs = super().scene(dice, name)
        for (job,) in jobs.values():
            _as_people_write(dice, job["spec"]["tasks"][0]["template"]["spec"])
        return setting, jobs
