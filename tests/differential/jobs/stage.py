"""Plays a scene on the real Volcano and its controller, and can put it back as it was after each trial."""

import contextlib
import itertools
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from tests.differential.jobs.scenes import PRIORITY_CLASS
from tests.harness.api import ApiError
from tests.harness.controllers import start_volcano_controller
from tests.harness.objects import queue
from tests.harness.paced_volcano import PacedVolcano
from tests.harness.waiting import eventually
from tests.offline.kit.shapes import meta

_SAVED_KINDS = ("Node", "Pod", "PodGroup", "Queue", "Job", "PriorityClass")


class State(NamedTuple):
    """Of a job or a lone pod. `nodes` has each pod's node, or None."""

    is_admitted: bool
    nodes: dict[str, str | None]
    least: int

    @property
    def has_started(self):
        return sum(map(bool, self.nodes.values())) >= self.least

    @property
    def waits(self):
        return not (self.nodes and all(self.nodes.values()))


def short_name(name):
    """The names of a Volcano Job and its PodGroup have endings that change when the job is made again."""
    name = name.removeprefix("default/")
    return name if name.startswith("lone-") else name[:3]


class Stage:
    def __init__(self, plane, plugin):
        self._api, self.volcano = plane.api, PacedVolcano(plane, plugin)
        start_volcano_controller(plane)
        self._api.create(PRIORITY_CLASS)
        self._api.set_status(queue("root"), {"state": "Open"})
        self._pool = plane.cleanup.enter_context(ThreadPoolExecutor(4))
        self._serial = itertools.count()
        self._scene, self._objects, self._settled = None, {}, {}

    def play(self, scene):
        """The jobs arrive a few at a time. Returns the cluster once Volcano has done all that it will."""
        self._clear()
        self._scene = scene
        lone = {each["metadata"]["name"]: [each] for each in scene.fixed if each["kind"] == "Pod"}
        self._objects = scene.jobs | lone
        self._api.create_all(*scene.fixed)
        names = list(scene.jobs)
        for first in range(0, len(names), 3):
            self.volcano.pause()
            for name in names[first : first + 3]:
                self._create(name)
            self.volcano.resume()
            self._settled = self._settle()
        return [item for kind in _SAVED_KINDS for item in self._api.list(kind)]

    @property
    def names(self):
        return list(self._settled)

    @property
    def waiting(self):
        return [name for name, state in self._settled.items() if not state.has_started]

    def starts(self, job, ended):
        """Whether the job starts if those jobs and lone pods end together."""
        self.volcano.pause()
        self._arrange({name: state for name, state in self._settled.items() if name not in ended})
        self.volcano.resume()
        return self._settle(until=job)[job].has_started

    def _arrange(self, wanted):
        """Volcano takes waiting jobs by age, so once one is made again, so are all after it."""
        states, is_reordered, made = self._states(), False, []
        for name in sorted(wanted):
            if states.get(name) != wanted[name] or (is_reordered and wanted[name].waits):
                made.append(name)
                is_reordered |= wanted[name].waits
        self._delete({*made, *(states.keys() - wanted.keys())})
        groups = [self._create(name, wanted[name]) for name in made]
        list(self._pool.map(self._restore, groups, (wanted[name] for name in made)))
        eventually(self._states, wanted, every=0.05)

    def _create(self, name, state=None):
        first, *pods = self._objects[name]
        if first["kind"] == "Job":
            # The controller can miss a job that has the name of one just deleted.
            first = meta(first, name=f"{name}-{next(self._serial)}")
        created = self._api.create(first)
        placed = (each | {"spec": each["spec"] | _node(state, each["metadata"]["name"])} for each in pods)
        list(self._pool.map(self._api.create, placed))
        if first["kind"] != "Job":
            return created
        group = {"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "PodGroup"}
        group["metadata"] = {"name": "{name}-{uid}".format_map(created["metadata"])}
        eventually(lambda: self._api.exists(group), every=0.01)
        return group | {"job": created["metadata"]["name"]}

    def _restore(self, group, state):
        if group["kind"] == "PodGroup" and state.is_admitted:
            self._api.patch(group, {"status": {"phase": "Inqueue"}})
        for name, node in state.nodes.items() if "job" in group else ():
            member = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": f"{group['job']}-{name}"}}
            eventually(lambda member=member: self._api.exists(member), every=0.02)
            if node:
                self._api.bind(member, node)

    def _delete(self, names):
        """No garbage collector runs, and the controller may create a pod for a job that has just gone."""

        def delete(obj):
            with contextlib.suppress(ApiError):
                self._api.delete(obj)

        def left():
            found = 0
            for kind in ("Job", "PodGroup", "Pod"):
                objects = [
                    each for each in self._api.list(kind) if short_name(each["metadata"]["name"]) in names
                ]
                found += len(list(self._pool.map(delete, objects)))
            return found

        eventually(left, 0, every=0.05)

    def _clear(self):
        self._delete(self._objects.keys())
        for each in self._scene.fixed if self._scene else ():
            if each["kind"] != "Pod":
                self._api.delete(each)

    def _settle(self, until=None):
        """Waits until nothing has changed for some cycles, or that job has started."""
        earlier, quiet = None, 0
        while quiet < 2:
            self.volcano.wait_for_cycles(2)
            states = self._states()
            if until and states[until].has_started:
                break
            awaits_pods = any(each.is_admitted and len(each.nodes) < each.least for each in states.values())
            earlier, quiet = states, quiet + 1 if states == earlier and not awaits_pods else 0
        return states

    def _states(self):
        states = {
            short_name(each["metadata"]["name"]): State(
                each.get("status", {}).get("phase", "Pending") != "Pending", {}, each["spec"]["minMember"]
            )
            for each in self._api.list("PodGroup")
        }
        for each in self._api.list("Pod"):
            name = each["metadata"]["name"]
            states.setdefault(short_name(name), State(True, {}, 1)).nodes[_member(name)] = each["spec"].get(
                "nodeName"
            )
        return states


def _member(pod):
    """Its task and its index."""
    return "-".join(pod.split("-")[-2:])


def _node(state, pod):
    return {"nodeName": node} if state and (node := state.nodes[_member(pod)]) else {}
