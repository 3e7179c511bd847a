"""Volcano's JSON dump of the benchmark's cluster: from Volcano itself, or written in its shape."""

import json
import signal

from bench import meters
from tests.harness.schedulers import Volcano

_UNITS = {"m": 1, "Mi": 1 << 20, "Gi": 1 << 30}
_RUNNING = 32


def from_volcano(plane):
    volcano = Volcano(plane)
    volcano.send(signal.SIGUSR1)
    volcano.wait_for(lambda: "Successfully dump info" in volcano.log, "its dump", meters.PATIENCE)
    volcano.kill()
    (dump,) = volcano.dump_dir.iterdir()
    return dump


def generate(plane):
    """Nodes with their whole Node and Pod objects on one line, then five documents that are empty here."""
    path = plane.new_path("snapshot", ".json")
    with path.open("w") as dump:
        for position, node in enumerate(plane.api.request("GET", "/api/v1/nodes")["items"]):
            name = node["metadata"]["name"]
            # Without resourceVersion=0 the server would not use its index of pods by node.
            on_node = {"fieldSelector": f"spec.nodeName={name}", "resourceVersion": 0}
            entry = _node(node, plane.api.request("GET", "/api/v1/pods", **on_node)["items"])
            dump.write(f'{"," if position else "{"}"{name}":{json.dumps(entry, separators=(",", ":"))}')
        dump.write("}\n" + "{}\n" * 5)
    return path


def _node(node, pods):
    tasks = {"{namespace}/{name}".format_map(pod["metadata"]): _task(pod) for pod in pods}
    cpu, memory = (sum(task["Resreq"][key] for task in tasks.values()) for key in ("MilliCPU", "Memory"))
    room = {name: _amount(text) for name, text in node["status"]["allocatable"].items()}
    all_cpu, all_memory, all_pods = room.pop("cpu") * 1000, room.pop("memory"), room.pop("pods")
    scalars = {name: amount * 1000 for name, amount in room.items()}
    allocatable = _resource(all_cpu, all_memory, scalars | {"pods": all_pods}, all_pods)
    return {
        "Name": node["metadata"]["name"],
        "Node": node,
        "State": {"Phase": 1, "Reason": ""},
        "Releasing": _resource(),
        "Pipelined": _resource(),
        "Idle": _resource(
            all_cpu - cpu, all_memory - memory, scalars | {"pods": all_pods - len(pods)}, all_pods
        ),
        "Used": _resource(cpu, memory, {"pods": len(pods)}),
        "Allocatable": allocatable,
        "Capacity": allocatable,
        "Tasks": tasks,
        "OversubscriptionResource": _resource(),
    }


def _task(pod):
    requests = [each["resources"]["requests"] for each in pod["spec"]["containers"]]
    cpu, memory = (sum(_amount(each[key]) for each in requests) for key in ("cpu", "memory"))
    request = _resource(cpu, memory, {"pods": 1})
    return {
        "UID": pod["metadata"]["uid"],
        "Job": "",
        "Name": pod["metadata"]["name"],
        "Namespace": pod["metadata"]["namespace"],
        "TaskRole": "",
        "Resreq": request,
        "InitResreq": request,
        "NodeName": pod["spec"]["nodeName"],
        "Status": _RUNNING,
        "LastTransaction": None,
        "Priority": 0,
        **dict.fromkeys(("EvictionOccurred", "VolumeReady", "Preemptable", "BestEffort", "SchGated"), False),
        "NumaInfo": {"Policy": "", "ResMap": {}},
        "Pod": pod,
    }


def _resource(cpu=0, memory=0, scalars=None, max_tasks=0):
    return {"MilliCPU": cpu, "Memory": memory, "ScalarResources": scalars, "MaxTaskNum": max_tasks}


def _amount(quantity):
    """Only what the benchmark's objects use. Pods give their CPU in millicores."""
    digits = quantity.rstrip("mMGi")
    return int(digits) * _UNITS.get(quantity[len(digits) :], 1)
