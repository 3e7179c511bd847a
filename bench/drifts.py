"""Real drift in a real scheduler: changes whose watch events never reach it."""

import itertools
import json
import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from bench.backlog import TEAMS
from tests.harness import objects
from tests.harness.controllers import workload

_NAME = re.compile(r"drift-\d{3}")
_TAINTS = [{"key": "drift", "effect": "NoSchedule"}]
_CAUSES = {
    "node_requested": ("deleted pod", "new bound pod", "new GPU"),
    "node_allocatable": ("new GPU",),
    "node_labels": ("label",),
    "node_taints": ("taint", "cordon"),
    "node_ghost": ("deleted node",),
    "node_missing": ("new node",),
}


class Drift(NamedTuple):
    kind: str
    # Its node and its pod have this name, so that any finding can be traced to it.
    name: str
    cause: Callable[[], object]


def prepare(api, count):
    """Creates what the scheduler has to see before `inject`."""
    for team in TEAMS:
        api.ensure(objects.namespace(team))
    names = (f"drift-{number:03}" for number in range(count))
    plan = zip(names, itertools.cycle(KINDS))
    return [Drift(kind, name, KINDS[kind](api, name)) for name, kind in plan]


def inject(drifts, proxy):
    """`proxy` is the scheduler's. It goes on losing these objects' events, so the drift lasts."""
    proxy.lose_events(about=lambda obj: _NAME.match(obj["metadata"]["name"]))
    for drift in drifts:
        drift.cause()


def names_in(finding):
    """The drifts that a finding of the JSON audit speaks of."""
    return set(_NAME.findall(json.dumps(finding)))


def is_misread(finding, drifts):
    """Whether it blames a drift's node for a difference that the drift does not make."""
    causes = _CAUSES.get(finding["kind"])
    return causes and any(drift.name == finding["node"] and drift.kind not in causes for drift in drifts)


def named_by(finding):
    """The drifts that it names, or has among at most five candidates."""
    candidates = finding["candidates"] or {}
    listed = [key for part in ("departed", "bound", "nodes") for key in candidates.get(part, ())]
    return names_in(
        [
            finding["object"],
            finding["node"],
            listed if len(listed) <= 5 else [],
            finding["pod"] and finding["message"],
        ]
    )


def _waiting_pod(name):
    return objects.pod(name, cpu=1000, namespace=TEAMS[int(name[-2]) % len(TEAMS)])


def _busy_node(api, name):
    """The churn's pods come and go on it."""
    return api.create(objects.node(name, cpu=64, memory="256Gi", labels={"pool": "a"}))


def _pod_on_busy_node(api, name, *, exists):
    """Returns how to create and delete it. Every other one belongs to a StatefulSet."""
    _busy_node(api, name)
    if int(name[-2]) % 2:
        spec = {"node": name, "terminationGracePeriodSeconds": 0}
        owner = api.create(
            workload("StatefulSet", name, pod=spec, replicas=int(exists), podManagementPolicy="Parallel")
        )
        return partial(api.patch, owner, {"spec": {"replicas": int(not exists)}})
    pod = objects.pod(name, node=name)
    return partial(api.delete, api.create(pod)) if exists else partial(api.create, pod)


def _node_change(changes):
    return lambda api, name: partial(api.patch, _busy_node(api, name), changes)


# Each creates what it needs, and returns the change that the scheduler will miss.
KINDS = {
    "deleted pod": partial(_pod_on_busy_node, exists=True),
    "new bound pod": partial(_pod_on_busy_node, exists=False),
    "deleted waiting pod": lambda api, name: partial(api.delete, api.create(_waiting_pod(name))),
    "new waiting pod": lambda api, name: partial(api.create, _waiting_pod(name)),
    "deleted node": lambda api, name: partial(api.delete, api.create(objects.node(name, taints=_TAINTS))),
    "new node": lambda api, name: partial(api.create, objects.node(name, taints=_TAINTS)),
    "new GPU": lambda api, name: partial(
        api.set_status, _busy_node(api, name), {"allocatable": {objects.GPU: "1"}}
    ),
    "label": _node_change({"metadata": {"labels": {"pool": "b"}}}),
    "taint": _node_change({"spec": {"taints": _TAINTS}}),
    "cordon": _node_change({"spec": {"unschedulable": True}}),
}
