"""Gangs in a tree of queues, mostly with KAI's default actions. An evicted pod is made again."""

import json
from contextlib import suppress

from tests.differential.preemption.stage import PRIORITIES, Stage, config_map, job_of, name_of, priority_class
from tests.harness.api import ApiError
from tests.harness.kai import GROUP, NAME, Kai, gang, queue, start_binder
from tests.harness.objects import node


class KaiStage(Stage):
    kinds = (
        ("Node",),
        ("Pod",),
        ("PriorityClass",),
        ("PodGroup", f"{GROUP}/v2alpha2"),
        ("BindRequest", f"{GROUP}/v1alpha2"),
        ("Queue", f"{GROUP}/v2"),
    )
    scenes_at_once, scenes_on_a_plane, quiet_seconds, longest_seconds = 1, 10, 2, 12
    changes = (
        (r"give it a priority of (\d+) or more, .*", "_set_priority"),
        (r"set preemptibility of its PodGroup to preemptible", "_make_preemptible"),
        (r"set preemptibility to preemptible in the PodGroup of (.+)", "_make_preemptible"),
        (r"set the minimum runtimes of queue (.+) to 0s", "_drop_runtimes"),
        (r"raise the quota of queue (\S+) to (\d+) GPUs", "_raise_quota"),
        (r"add (\w+) to KAI's actions", "_add_action"),
        (r"remove preemptionDelay from its PodGroup", "_drop_delay"),
    )

    def __init__(self, plane, dice):
        super().__init__(plane)
        self._plane, self._kai = plane, None
        self._start(dice.one_of(*["consolidation, reclaim, preempt"] * 4, "preempt", "reclaim"))
        start_binder(plane)
        self.api.create_all(*map(priority_class, PRIORITIES))
        self._seen = set()

    def scene(self, dice, name):
        nodes = [
            node(f"{name}-n{number}", cpu=64, gpus=dice.one_of(4, 8)) for number in range(dice.randint(2, 3))
        ]
        leaves = [
            queue(f"{name}-q{number}", name, quota=dice.one_of(2, 4, 8), limit=dice.one_of(-1, -1, 12))
            for number in range(dice.randint(1, 3))
        ]
        for leaf in leaves:
            leaf["spec"] |= dice.optional(0.1, preemptMinRuntime="1h") | dice.optional(
                0.1, reclaimMinRuntime="1h"
            )
        jobs = {}
        for one in (f"{name}-w{number:02}" for number in range(dice.randint(8, 11))):
            size, group = dice.one_of(1, 1, 1, 2), dice.optional(0.15, preemptibility="non-preemptible")
            group |= {"priorityClassName": f"p{dice.choice(PRIORITIES)}"} | dice.optional(0.2, minMember=1)
            group |= dice.optional(0.05, preemptionDelay="1h")
            jobs[one] = gang(
                one, name_of(dice.choice(leaves)), size, group=group, cpu=1, gpus=dice.one_of(1, 2, 2, 4, 4)
            )
        return [*nodes, queue(name), *leaves], jobs

    def tick(self):
        """It stands in for the kubelet and for the pods' owners."""
        pods, running = {name_of(pod): pod for pod in self.api.list("Pod")}, set()
        for event in self.api.list("Event", fieldSelector="reason=Evict"):
            if (key := (name_of(event), event.get("count"))) not in self._seen:
                self._seen.add(key)
                preemptor = event["metadata"].get("annotations", {}).get("evictor-pod-group-name")
                self.evictions.append((event["involvedObject"]["name"], preemptor))
        for name, (group, *members) in self.jobs.items():
            for made in members:
                with suppress(ApiError):
                    self._advance(made, pods.get(name_of(made)))
            if (
                sum("nodeName" in pods.get(name_of(made), made)["spec"] for made in members)
                >= group["spec"]["minMember"]
            ):
                running.add(name)
        return running

    def end(self, names):
        super().end(names)
        self.delete([one for one in self.api.list(*self.kinds[4]) if job_of(name_of(one)) in names])

    def _start(self, actions):
        """KAI reads its configuration only at its start."""
        if self._kai:
            self._kai.kill()
        self._actions, file = actions, self._plane.new_path("kai", ".yaml")
        file.write_text(json.dumps({"actions": f"allocate, {actions}"}))
        self.settings = [config_map(NAME, f"{NAME}-default", **{"config.yaml": file.read_text()})]
        self._kai = Kai(self._plane, flags=["--schedule-period=200ms", f"--scheduler-conf={file}"])

    def _add_action(self, _, action):
        self._start(f"{self._actions}, {action}")

    def _drop_delay(self, name):
        self.api.patch(self.jobs[name][0], {"spec": {"preemptionDelay": None}})

    def _advance(self, made, pod):
        if pod is None:
            # No garbage collector removes the request of the pod that had this name.
            self.delete([made | {"apiVersion": f"{GROUP}/v1alpha2", "kind": "BindRequest"}])
            self.api.create(made)
        elif "deletionTimestamp" in pod["metadata"]:
            self.api.delete(pod)
        elif "nodeName" in pod["spec"] and pod["status"]["phase"] == "Pending":
            self.api.set_status(pod, {"phase": "Running"})

    def _set_priority(self, name, value):
        stated = name_of(self.api.ensure(priority_class(int(value))))
        self.api.patch(self.jobs[name][0], {"spec": {"priorityClassName": stated}})

    def _make_preemptible(self, name, others=None):
        for one in [name] if others is None else self.jobs.keys() - {name}:
            self.api.patch(self.jobs[one][0], {"spec": {"preemptibility": "preemptible"}})

    def _drop_runtimes(self, _, names):
        for name in names.split(", "):
            self.api.patch(queue(name), {"spec": {"preemptMinRuntime": "0s", "reclaimMinRuntime": "0s"}})

    def _raise_quota(self, _, name, gpus):
        self.api.patch(queue(name), {"spec": {"resources": {"gpu": {"quota": int(gpus)}}}})
