"""Workloads in trees of cohorts with random policies. Fair sharing is on for about a third of the runs."""

import json
import re
from contextlib import suppress

from tests.differential.preemption.stage import PRIORITIES, Stage, config_map, name_of
from tests.differential.queues import kueue_scenes
from tests.harness import kueue
from tests.harness.api import ApiError
from tests.harness.objects import GPU, now, resource

_FINAL, _INITIAL = "LessThanOrEqualToFinalShare", "LessThanInitialShare"


class KueueStage(Stage):
    kinds = kueue_scenes.KINDS
    changes = (
        (r"give it a priority of (\d+) or more, .*", "_set_priority"),
        (r"set preemption.(\w+) of ClusterQueue (\S+) to (\w+)", "_set_policy"),
        (r"set queueingStrategy of ClusterQueue (\S+) to (\w+)", "_set_strategy"),
        (r"raise the nominalQuota of (\S+) in ClusterQueue (\S+) to (.+)", "_raise_quota"),
    )

    def __init__(self, plane, dice):
        super().__init__(plane)
        strategies = dice.one_of([_FINAL, _INITIAL], [_FINAL, _INITIAL], [_FINAL], [_INITIAL])
        config = dice.optional(0.4, fairSharing={"preemptionStrategies": strategies})
        self.kueue = kueue.Kueue(plane, config={"clientConnection": {"qps": 1000, "burst": 1000}} | config)
        file = json.dumps({"apiVersion": f"config.{kueue.API}", "kind": "Configuration"} | config)
        stated = config_map(
            "kueue-system", "kueue-manager-config", **{"controller_manager_config.yaml": file}
        )
        self.settings = [stated, resource("v1", "Node", "any")]

    def scene(self, dice, name):
        setting, jobs = kueue_scenes.scene(dice, name, jobs=dice.randint(10, 14), topology_chance=0.12)
        for obj in setting:
            if obj["kind"] in ("ClusterQueue", "Cohort"):
                obj["spec"] |= dice.optional(0.3, fairSharing={"weight": dice.one_of("0", "500m", "2")})
            if obj["kind"] == "ClusterQueue":
                obj["spec"] |= _policies(dice, obj["spec"])
        for (workload,) in jobs:
            workload["spec"]["priority"] = dice.choice(PRIORITIES)
        return setting, {name_of(job[0]): job for job in jobs}

    def prepare(self, setting):
        super().prepare(setting)
        self.settle()

    def tick(self):
        """As a job's controller does, it gives up the quota of each evicted Workload."""
        workloads = self.api.list("Workload", kueue.API)
        names = {workload["metadata"]["uid"]: name_of(workload) for workload in workloads}
        for workload in workloads:
            if kueue.has_condition(workload, "Evicted") and kueue.has_condition(workload, "QuotaReserved"):
                conditions = {condition["type"]: condition for condition in workload["status"]["conditions"]}
                preemptor = re.search(r"UID: ([\w-]+)", conditions["Evicted"]["message"])[1]
                self.evictions.append((name_of(workload), names.get(preemptor)))
                self._release(workload, conditions)
        return {name_of(workload) for workload in workloads if kueue.has_condition(workload, "Admitted")}

    def _release(self, workload, conditions):
        for kind, status, reason in (
            ("QuotaReserved", "False", "Pending"),
            ("Admitted", "False", "NoReservation"),
            ("Requeued", "True", "Preempted"),
        ):
            stated = {"message": conditions["Evicted"]["message"], "lastTransitionTime": now()}
            conditions[kind] = {"type": kind, "status": status, "reason": reason, **stated}
        status = {"admission": None, "conditions": [*conditions.values()]}
        version = {"resourceVersion": workload["metadata"]["resourceVersion"]}
        with suppress(ApiError):
            self.api.request(
                "PATCH", f"{self.api.path(workload)}/status", {"metadata": version, "status": status}
            )

    def _set_priority(self, name, value):
        self.api.patch(self.jobs[name][0], {"spec": {"priority": int(value)}})

    def _set_policy(self, _, field, queue, policy):
        self.api.patch(_queue(queue), {"spec": {"preemption": {field: policy}}})

    def _set_strategy(self, _, queue, strategy):
        self.api.patch(_queue(queue), {"spec": {"queueingStrategy": strategy}})

    def _raise_quota(self, _, flavor, queue, amounts):
        wanted = {GPU if GPU in part else "cpu": part.split()[0] for part in amounts.split(" and ")}
        groups = self.api.get(_queue(queue))["spec"]["resourceGroups"]
        for quota in next(one for one in groups[0]["flavors"] if one["name"] == flavor)["resources"]:
            quota["nominalQuota"] = wanted.get(quota["name"], quota["nominalQuota"])
        self.api.patch(_queue(queue), {"spec": {"resourceGroups": groups}})


def _queue(name):
    return resource(kueue.API, "ClusterQueue", name)


def _policies(dice, spec):
    preemption = {
        "withinClusterQueue": dice.one_of(
            "Never", "LowerPriority", "LowerPriority", "LowerOrNewerEqualPriority"
        ),
        "reclaimWithinCohort": dice.one_of("Never", "LowerPriority", "Any", "Any"),
    }
    if preemption["reclaimWithinCohort"] != "Never":
        borrowing = {"policy": "LowerPriority"} | dice.optional(0.5, maxPriorityThreshold=10)
        preemption |= dice.optional(0.3, borrowWithinCohort=borrowing)
    fungibility = spec.get("flavorFungibility", {}) | dice.optional(0.2, whenCanPreempt="MayStopSearch")
    return {"preemption": preemption, "flavorFungibility": fungibility}
