"""Real drift in a real scheduler: changes whose watch events never reach it."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from tests.harness import objects

# No pod tolerates it, so that one drift does not cause another.
_FENCE = [{"key": "drift", "effect": "NoSchedule"}]


class Drift(NamedTuple):
    kind: str
    name: str  # of the pod or the node
    cause: Callable[[], object]


def prepare(api, nodes, count):
    """Creates what the scheduler has to see before `inject`. Where it can, the drift is on `nodes`."""
    kinds = (
        _pod_ghost,
        _pod_missing,
        _queue_ghost,
        _queue_missing,
        _node_ghost,
        _node_missing,
        _node_allocatable,
    )
    if count > len(kinds) * len(nodes):
        raise ValueError(f"{count} drifts need more than {len(nodes)} nodes")
    plan = itertools.islice(itertools.product(nodes, kinds), count)
    return [kind(api, f"drift-{number:03}", node) for number, (node, kind) in enumerate(plan)]


def inject(drifts, proxy):
    """`proxy` is the scheduler's. It goes on losing these objects' events, so the drift lasts."""
    names = {drift.name for drift in drifts}
    proxy.lose_events(about=lambda obj: obj["metadata"]["name"] in names)
    for drift in drifts:
        drift.cause()


def identify(finding):
    """The kind and name of the Drift that a finding of the JSON audit reports."""
    return finding["kind"], (finding.get("pod") or finding.get("node") or "").rpartition("/")[2]


def _pod_ghost(api, name, node):
    return Drift("pod_ghost", name, partial(api.delete, api.create(_bound(name, node))))


def _pod_missing(api, name, node):
    return Drift("pod_missing", name, partial(api.create, _bound(name, node)))


def _queue_ghost(api, name, _node):
    return Drift("queue_ghost", name, partial(api.delete, api.create(_too_large(name))))


def _queue_missing(api, name, _node):
    return Drift("queue_missing", name, partial(api.create, _too_large(name)))


def _node_ghost(api, name, _node):
    return Drift("node_ghost", name, partial(api.delete, api.create(objects.node(name, taints=_FENCE))))


def _node_missing(api, name, _node):
    return Drift("node_missing", name, partial(api.create, objects.node(name, taints=_FENCE)))


def _node_allocatable(api, _name, node):
    grow = partial(api.set_status, node, {"allocatable": {objects.GPU: "1"}})
    return Drift("node_allocatable", node["metadata"]["name"], grow)


def _bound(name, node):
    return objects.pod(name, node=node["metadata"]["name"])


def _too_large(name):
    return objects.pod(name, cpu=1000)
