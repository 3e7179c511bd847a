"""Lone pods on nodes of their own scene, some under a disruption budget. An evicted pod is made again."""

import copy
import time
from contextlib import suppress
from itertools import count

from tests.differential.preemption.stage import PRIORITIES, Stage, name_of, priority_class
from tests.harness.api import ApiError
from tests.harness.objects import HOSTNAME, node, pod, resource
from tests.harness.schedulers import KubeScheduler
from tests.offline.kit.shapes import away_from, taint, tolerate


class KubeSchedulerStage(Stage):
    kinds = (("Node", "v1"), ("Pod", "v1"), ("PodDisruptionBudget", "policy/v1"))
    changes = (
        (r"give it a priority of (\d+) or more, .*", "_set_priority"),
        (r"give it a priority class whose preemptionPolicy is PreemptLowerPriority", "_set_priority"),
    )

    def __init__(self, plane, _):
        super().__init__(plane)
        KubeScheduler(plane, config={"podMaxBackoffSeconds": 1})
        self.api.create_all(
            *(priority_class(value, never=never) for value in PRIORITIES for never in (False, True))
        )
        self._seen, self._starts = set(), count(int(time.time()) - 100_000)

    def scene(self, dice, name):
        nodes = [
            node(
                f"{name}-n{number}",
                cpu=16,
                gpus=dice.one_of(4, 8),
                labels={"scene": name},
                taints=[taint("reserved")] * dice.chance(0.1),
            )
            for number in range(dice.randint(2, 4))
        ]
        for one in nodes:
            one["status"]["nodeInfo"] = {"kubeletVersion": "v1.34.3"}
        selector = {"selector": {"matchLabels": {"app": f"{name}-a"}}, "minAvailable": 1}
        allowed = {
            "disruptionsAllowed": dice.one_of(0, 0, 1),
            "currentHealthy": 0,
            "desiredHealthy": 0,
            "expectedPods": 0,
        }
        budget = resource(
            "policy/v1", "PodDisruptionBudget", name, namespace="default", spec=selector, status=allowed
        )
        names = [f"{name}-w{number}" for number in range(4 * len(nodes) + 2)]
        return [*nodes, budget], {one: [self._pod(dice, name, one)] for one in names}

    def tick(self):
        """It stands in for the kubelet and for the pods' owners."""
        pods = {name_of(one): one for one in self.api.list("Pod")}
        for event in self.api.list("Event", fieldSelector="reason=Preempted"):
            if (key := (name_of(event), str(event.get("series")))) not in self._seen:
                self._seen.add(key)
                self.evictions.append((event["involvedObject"]["name"], event["related"]["name"]))
        for name, (made,) in self.jobs.items():
            with suppress(ApiError):
                if name not in pods:
                    self.api.create(made)
                elif "deletionTimestamp" in pods[name]["metadata"]:
                    self.api.delete(made)
                elif "nodeName" in pods[name]["spec"] and "startTime" not in pods[name]["status"]:
                    started = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(next(self._starts)))
                    self.api.set_status(made, {"phase": "Running", "startTime": started})
        return {name for name, one in pods.items() if "nodeName" in one["spec"]}

    def _pod(self, dice, scene, name):
        app = f"{scene}-{dice.one_of('a', 'b', 'c')}"
        rules = dice.optional(0.12, affinity=away_from(app, HOSTNAME)) | dice.optional(
            0.3, tolerations=[tolerate("reserved")]
        )
        return pod(
            name,
            cpu=dice.randint(1, 6),
            gpus=dice.one_of(1, 2, 2, 4, 4),
            labels={"app": app},
            nodeSelector={"scene": scene},
            priorityClassName=name_of(priority_class(dice.choice(PRIORITIES), never=dice.chance(0.1))),
            **rules,
        )

    def _set_priority(self, name, value=None):
        """With no value, it may preempt at the priority that it has."""
        (made,) = copy.deepcopy(self.jobs[name])
        old, _, never = made["spec"]["priorityClassName"].removeprefix("p").partition("-")
        wanted = self.api.ensure(priority_class(int(value or old), never=bool(value and never)))
        made["spec"]["priorityClassName"] = name_of(wanted)
        self.end([name])
        self.jobs[name] = [made]
