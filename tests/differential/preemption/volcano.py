"""Volcano Jobs under random actions and votes, with Volcano's controller making each evicted pod again."""

import copy
import time
from contextlib import suppress

from tests.differential.preemption.stage import PRIORITIES, Stage, config_map, job_of, name_of, priority_class
from tests.harness.api import ApiError
from tests.harness.controllers import start_volcano_controller
from tests.harness.objects import GPU, node, pod, queue, volcano_job
from tests.harness.paced_volcano import PLUGINS, PacedVolcano
from tests.harness.waiting import eventually

_MARK = "volcano.sh/preemptable"


class VolcanoStage(Stage):
    kinds = (("Node",), ("Pod",), ("PodGroup",), ("Queue",), ("Job",), ("PriorityClass",))
    scenes_at_once, scenes_on_a_plane, quiet_seconds, longest_seconds = 1, 10, 0.9, 10
    changes = (
        (r"give it a priority of (\d+) or more, .*", "_set_priority"),
        (r"add (\w+) to Volcano's actions", "_add_action"),
        (r"take enqueue out of Volcano's actions", "_drop_enqueue"),
        (r"set (\w+) to false on the (\w+) plugin.*", "_turn_off"),
        (r"set reclaimable of queue (.+) to true", "_make_reclaimable"),
        (rf"take {_MARK} off the pods of .+", "_unmark"),
        (r"clear status.nominatedNodeName of .+", "_clear_nominations"),
        (r"raise the (\w+) of queue (\S+) to (\S+) (\S+)", "_raise_share"),
    )

    def __init__(self, plane, dice):
        super().__init__(plane)
        # A plugin for queues leaves its state behind, so each run of Volcano has only one.
        self._plugin = dice.choice(list(PLUGINS))
        self._volcano = PacedVolcano(plane, self._plugin)
        start_volcano_controller(plane)
        self.api.create_all(*map(priority_class, PRIORITIES))
        self.api.set_status(queue("root"), {"state": "Open"})
        self._first_seen = {}

    @property
    def settings(self):
        file = {"volcano-scheduler.conf": self._volcano.conf}
        return [config_map("volcano-system", "volcano-scheduler-configmap", **file)]

    def scene(self, dice, name):
        self._configure(dice)
        nodes = [
            node(f"{name}-n{number}", cpu=64, gpus=dice.one_of(4, 8, 8))
            for number in range(dice.randint(2, 3))
        ]
        gpus = sum(int(one["status"]["allocatable"][GPU]) for one in nodes)
        queues = [self._queue(dice, f"{name}-q{number}", gpus) for number in range(dice.randint(1, 3))]
        names = (f"{name}-w{number:02}" for number in range(dice.randint(10, 13)))
        # The first queue tends to fill the cluster, and the later jobs to have higher priorities.
        jobs = {
            one: [_job(dice, one, name_of(dice.choice(queues[: 1 + number // 3])), PRIORITIES[number // 6 :])]
            for number, one in enumerate(names)
        }
        return [*nodes, *queues], jobs

    def prepare(self, setting):
        super().prepare(setting)
        self._volcano.resume()

    def with_arrivals(self, jobs):
        self._volcano.pause("enqueue, backfill")
        self.submit(jobs)
        for name in () if "enqueue" in self._volcano.actions else jobs:
            # Without that action, allocate would do this.
            group = eventually(
                lambda name=name: [one for one in self.api.list("PodGroup") if job_of(name_of(one)) == name]
            )
            self.api.patch(group[0], {"status": {"phase": "Inqueue"}})
        self.settle()
        cluster = self.saved()
        self._volcano.resume()
        return cluster

    def end(self, names):
        """They end together. No garbage collector runs, so their groups and pods are deleted too."""

        def left():
            listed = (obj for kind in ("Job", "PodGroup", "Pod") for obj in self.api.list(kind))
            self.delete(found := [obj for obj in listed if job_of(name_of(obj)) in names])
            return len(found)

        self._volcano.pause()
        eventually(left, 0, every=0.1)
        self.jobs = {name: job for name, job in self.jobs.items() if name not in names}
        self._volcano.resume()

    def follow(self, name, change):
        self._volcano.pause()
        super().follow(name, change)
        self._volcano.resume()

    def tick(self):
        """It stands in for the kubelet. A victim stays until its preemptor is seen nominated to its node."""
        pods, placed = self.api.list("Pod"), dict.fromkeys(self.jobs, 0)
        for one in (one for one in pods if one["status"].get("nominatedNodeName")):
            self._first_seen.setdefault(("nominated", one["metadata"]["uid"]), time.monotonic())
        for one in pods:
            job, bound_to = job_of(name_of(one)), one["spec"].get("nodeName")
            with suppress(ApiError):
                if "deletionTimestamp" in one["metadata"]:
                    self._finish(
                        one, [other for other in pods if other["status"].get("nominatedNodeName") == bound_to]
                    )
                elif bound_to:
                    placed[job] = placed.get(job, 0) + 1
                    if one["status"]["phase"] == "Pending":
                        self.api.set_status(one, {"phase": "Running"})
        if any("deletionTimestamp" in one["metadata"] for one in pods):
            return {time.monotonic()}  # It has not settled while a victim is left.
        return {name for name, (job,) in self.jobs.items() if placed[name] >= job["spec"]["minAvailable"]}

    def _finish(self, victim, nominees):
        since = self._first_seen.setdefault(("terminating", victim["metadata"]["uid"]), time.monotonic())
        # Volcano clears no nomination, so only a recent one shows who has preempted.
        recent = (
            one for one in nominees if self._first_seen["nominated", one["metadata"]["uid"]] > since - 2
        )
        waiting = [nominee for nominee in recent if "nodeName" not in nominee["spec"]]
        if waiting or time.monotonic() - since > 3:
            preemptors = {job_of(name_of(nominee)) for nominee in waiting} or [None]
            self.evictions += ((job_of(name_of(victim)), preemptor) for preemptor in preemptors)
            self.api.delete(victim)

    def _configure(self, dice):
        evicting = dice.one_of(
            "preempt, reclaim", "preempt, reclaim", "reclaim, preempt", "preempt", "reclaim"
        )
        self._volcano.actions = f"{'enqueue, ' * dice.chance(0.5)}allocate, {evicting}, backfill"
        gang = (
            {"name": "gang"}
            | dice.optional(0.75, enablePreemptable=False)
            | dice.optional(0.5, enableReclaimable=False)
        )
        first = [{"name": "priority"}, gang, {"name": "conformance"}]
        second = [{"name": "drf"} | dice.optional(0.85, enablePreemptable=False), PLUGINS[self._plugin]]
        second += (
            {"name": name}
            for name in ("predicates", "nodeorder", "binpack", *["overcommit"] * dice.chance(0.3))
        )
        # In two tiers, the first lets reclaim take from queues that are within their shares.
        self._volcano.tiers = [{"plugins": tier} for tier in dice.one_of([first + second], [first, second])]

    def _queue(self, dice, name, gpus):
        share = (
            {"weight": dice.randint(1, 3)}
            if self._plugin == "proportion"
            else {"deserved": {GPU: str(dice.randint(2, gpus // 2))}}
        )
        return queue(
            name,
            **share,
            **dice.optional(0.15, reclaimable=False),
            **dice.optional(0.15, capability={GPU: "8"}),
        )

    def _set_priority(self, name, value):
        stated = {"spec": {"priorityClassName": name_of(self.api.ensure(priority_class(int(value))))}}
        for obj in (obj for kind in ("Job", "PodGroup") for obj in self.api.list(kind)):
            if job_of(name_of(obj)) == name:
                self.api.patch(obj, stated)

    def _add_action(self, _, action):
        self._volcano.actions += f", {action}"

    def _drop_enqueue(self, _):
        self._volcano.actions = self._volcano.actions.removeprefix("enqueue, ")

    def _turn_off(self, _, switch, name):
        self._volcano.tiers = tiers = copy.deepcopy(self._volcano.tiers)
        next(plugin for tier in tiers for plugin in tier["plugins"] if plugin["name"] == name)[switch] = False

    def _make_reclaimable(self, _, names):
        for name in names.split(", "):
            self.api.patch(queue(name), {"spec": {"reclaimable": True}})

    def _unmark(self, _):
        """An evicted pod is made again from its template."""
        for job in self.api.list("Job", "batch.volcano.sh/v1alpha1"):
            for task in job["spec"]["tasks"]:
                task["template"].get("metadata", {}).get("labels", {}).pop(_MARK, None)
            self.api.patch(job, {"spec": {"tasks": job["spec"]["tasks"]}})
        for one in self.api.list("Pod"):
            self.api.label(one, {_MARK: None})

    def _clear_nominations(self, name):
        for one in self.api.list("Pod"):
            if job_of(name_of(one)) == name:
                self.api.set_status(one, {"nominatedNodeName": None})

    def _raise_share(self, _, field, name, figure, noun):
        amounts = {GPU if noun == GPU else "cpu": figure}
        self.api.patch(
            queue(name), {"spec": {field: amounts if field == "deserved" else {"resource": amounts}}}
        )


def _job(dice, name, its_queue, priorities):
    gpus = dice.one_of(1, 2, 2, 4, 4)
    replicas = dice.one_of(1, 1, 1, 2, 3 if gpus < 4 else 2)
    job = volcano_job(
        name,
        ("w", replicas, pod("", scheduler="volcano", cpu=gpus, gpus=gpus)),
        queue=its_queue,
        min_available=1 if dice.chance(0.25) else replicas,
        priorityClassName=name_of(priority_class(dice.choice(priorities))),
    )
    task = job["spec"]["tasks"][0]
    task["minAvailable"] = job["spec"]["minAvailable"]
    task["template"] |= dice.optional(0.08, metadata={"labels": {_MARK: "false"}})
    return job
