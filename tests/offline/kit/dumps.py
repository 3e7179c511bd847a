"""What each scheduler would print if its cache held these objects.

A test states a drift as two lists of objects: the cluster, and what the scheduler believes. `booked`
replaces a node's total, as in `{"n1": {"cpu": 3}}`.
"""

import json
import re
from collections import Counter
from fractions import Fraction

from tests.offline.kit.shapes import meta, uid

_UNITS = {"": 1, "m": Fraction(1, 1000), "Mi": 2**20, "Gi": 2**30}
_GROUP = "scheduling.k8s.io/group-name"
_KARPENTER_LABELS = {
    "arch": "kubernetes.io/arch",
    "capacity_type": "karpenter.sh/capacity-type",
    "instance_type": "node.kubernetes.io/instance-type",
    "nodepool": "karpenter.sh/nodepool",
    "zone": "topology.kubernetes.io/zone",
}


def klog(message, place="dumper.go:52", clock="10:00:00"):
    return f"I0301 {clock}.000001       1 {place}] {message}\n"


def kube_dump(*objects, layout="value", booked=None, queued=()):
    """kube-scheduler's answer to SIGUSR2, laid out as `records` (to 1.23), one `value`, or `json`."""
    cache = _Cache(objects, booked)
    nodes = [
        _kube_node(name, cache) for name in sorted({*cache.nodes, *filter(None, map(_node_of, cache.pods))})
    ]
    queue = "".join(map(_kube_pod, [*cache.on(""), *queued]))
    if layout == "records":
        records = [
            '"Dump of cached NodeInfo"',
            *(f"\n{text}" for text in nodes),
            f"Dump of scheduling queue:\n{queue}",
        ]
        return "".join(klog(record.removesuffix("\n")) for record in records)
    records = [
        ("Dump of cached NodeInfo", "nodes", "\n\n".join(nodes)),
        ("Dump of scheduling queue", "pods", queue),
    ]
    if layout == "json":
        head = {"ts": 1772359200000.5, "caller": "debugger/dumper.go:52"}
        lines = (head | {"msg": title, "v": 0, key: text} for title, key, text in records)
        return "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
    return "".join(klog(f'"{title}" {key}={_klog_value(text)}') for title, key, text in records)


def kube_resources(*objects):
    """kube-scheduler's /metrics/resources."""
    units = {"cpu": "cores", "memory": "bytes"}
    return _family(
        "kube_pod_resource_request",
        (
            (
                {
                    "namespace": pod["metadata"]["namespace"],
                    "node": _node_of(pod),
                    "pod": _name(pod),
                    "priority": 0,
                }
                | {"resource": name, "scheduler": pod["spec"]["schedulerName"], "unit": units.get(name, "")},
                amount,
            )
            for pod in _Cache(objects).pods
            for name, amount in _requests(pod).items()
            if name != "pods"
        ),
    )


def kube_counts(nodes, pods, waiting=0, name="scheduler_cache_size"):
    """The part of kube-scheduler's /metrics that counts its cache."""
    sizes = [({"type": "assumed_pods"}, 0), ({"type": "nodes"}, nodes), ({"type": "pods"}, pods)]
    queues = [({"queue": "active"}, 0), ({"queue": "unschedulable"}, waiting)]
    return _family(name, sizes) + _family("scheduler_pending_pods", queues)


def volcano_json(*objects, documents=6, binding=()):
    """Volcano's answer to SIGUSR1: 1 document to v1.11, 5 to v1.13, then 6; 3 from its agent scheduler."""
    cache = _Cache(objects)
    nodes = {
        name: {
            "Name": name,
            "Node": _without_kind(node),
            "State": {"Phase": 1, "Reason": ""},
            "Used": _volcano_amounts(cache.used(name)),
            "Allocatable": _volcano_amounts(cache.allocatable(name)),
            "Tasks": {_key(pod): _volcano_task(pod, _name(pod) in binding) for pod in cache.on(name)},
        }
        for name, node in cache.nodes.items()
    }
    jobs = {
        key: {"UID": key, "Name": _name(group), "Namespace": group["metadata"]["namespace"]}
        | {"Queue": group["spec"]["queue"], "MinAvailable": group["spec"]["minMember"]}
        | {"PodGroup": _without_kind(group)}
        | {"Tasks": {uid(pod): _volcano_task(pod, _name(pod) in binding) for pod in cache.members(key)}}
        for key, group in cache.groups.items()
    }
    lines = {1: [nodes], 3: [nodes, {}, None], 5: [nodes, {}, {}, {}, jobs], 6: [nodes, {}, {}, {}, {}, jobs]}
    return "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines[documents])


def volcano_log(*objects, version=(1, 15, 1)):
    """Volcano's answer to SIGUSR2."""
    cache = _Cache(objects)
    records = ["Dump of nodes info in scheduler cache"]
    records += [_volcano_node_record(name, cache, version) for name in cache.nodes]
    records += ["Dump of jobs info in scheduler cache"]
    records += [_volcano_job_record(key, cache, version) for key in cache.groups]
    if version >= (1, 12):
        records += ["Dump of hyperNodes info in scheduler cache"]
    if version >= (1, 8, 1):
        records += ["volcano scheduler memory stat: {Alloc:6517928 TotalAlloc:19995088}"]
    return "".join(map(klog, records))


def karpenter_metrics(*objects, booked=None, unschedulable=None, unsynced_for=0):
    cache = _Cache(objects, booked)

    def by_node(amounts):
        for name, node in cache.nodes.items():
            labels = {
                short: node["metadata"]["labels"].get(key, "") for short, key in _KARPENTER_LABELS.items()
            }
            for resource, amount in amounts(name).items():
                yield (
                    labels | {"node_name": name, "resource_type": resource.lower().replace("-", "_")},
                    amount,
                )

    gauge = [] if unschedulable is None else [({"controller": "provisioner"}, unschedulable)]
    return (
        _family("karpenter_build_info", [({"version": "1.14.1"}, 1)])
        + _family("karpenter_cluster_state_node_count", [({}, len(cache.nodes))])
        + _family("karpenter_cluster_state_synced", [({}, not unsynced_for)])
        + _family("karpenter_cluster_state_unsynced_time_seconds", [({}, unsynced_for)])
        + _family("karpenter_nodes_allocatable", by_node(cache.allocatable))
        + _family("karpenter_nodes_total_pod_requests", by_node(cache.used))
        + _family("karpenter_scheduler_unschedulable_pods_count", gauge)
    )


class _Cache:
    def __init__(self, objects, booked=None):
        self.nodes = {_name(each): each for each in objects if each["kind"] == "Node"}
        self.groups = {_key(each): each for each in objects if each["kind"] == "PodGroup"}
        self.pods = [each for each in objects if each["kind"] == "Pod"]
        self._booked = booked or {}

    def on(self, name):
        return [pod for pod in self.pods if _node_of(pod) == name]

    def members(self, group):
        return [pod for pod in self.pods if _job(pod) == group]

    def allocatable(self, name):
        return _amounts(self.nodes[name]["status"]["allocatable"] if name in self.nodes else {})

    def used(self, name):
        return dict(sum(map(_requests, self.on(name)), Counter())) | _amounts(self._booked.get(name, {}))


def _kube_node(name, cache):
    pods = cache.on(name)
    nominees = [pod for pod in cache.on("") if pod.get("status", {}).get("nominatedNodeName") == name]
    return (
        f"Node name: {name}\nDeleted: {json.dumps(name not in cache.nodes)}\n"
        f"Requested Resources: {_kube_amounts(cache.used(name) | {'pods': 0})}\n"
        f"Allocatable Resources:{_kube_amounts(cache.allocatable(name))}\n"
        f"Scheduled Pods(number: {len(pods)}):\n{''.join(map(_kube_pod, pods))}"
    ) + (f"Nominated Pods(number: {len(nominees)}):\n{''.join(map(_kube_pod, nominees))}" if nominees else "")


def _kube_pod(pod):
    return (
        f"name: {_name(pod)}, namespace: {pod['metadata']['namespace']}, uid: {uid(pod)}, phase: Pending, "
        f"nominated node: {pod.get('status', {}).get('nominatedNodeName', '')}\n"
    )


def _kube_amounts(amounts):
    rest = dict(amounts)
    cpu, memory, disk, pods = (rest.pop(name, 0) for name in ("cpu", "memory", "ephemeral-storage", "pods"))
    scalars = " ".join(f"{name}:{amount}" for name, amount in rest.items())
    return (
        f"&{{MilliCPU:{cpu * 1000} Memory:{memory} EphemeralStorage:{disk} AllowedPodNumber:{pods} "
        f"ScalarResources:map[{scalars}]}}"
    )


def _klog_value(text):
    return "<\n" + "".join(f"\t{line}\n" for line in text.splitlines()) + " >" if text else '""'


def _volcano_amounts(amounts):
    scalars = {name: float(amount * (1 if name == "pods" else 1000)) for name, amount in amounts.items()}
    scalars.pop("memory", None)
    return {
        "MilliCPU": scalars.pop("cpu", 0),
        "Memory": float(amounts.get("memory", 0)),
        "ScalarResources": scalars or None,
        "MaxTaskNum": 0,
    }


def _volcano_words(amounts):
    scaled = _volcano_amounts(amounts)
    named = {"cpu": scaled["MilliCPU"], "memory": scaled["Memory"], **(scaled["ScalarResources"] or {})}
    return ", ".join(f"{name} {amount:.2f}" for name, amount in named.items())


def _volcano_task(pod, binding):
    return {
        "UID": uid(pod),
        "Job": _job(pod),
        "Name": _name(pod),
        "Namespace": pod["metadata"]["namespace"],
        "Resreq": _volcano_amounts(_requests(pod)),
        "NodeName": _node_of(pod),
        "Status": 8 if binding else 32 if _node_of(pod) else 1,
        "Pod": _without_kind(pod),
    }


def _volcano_node_record(name, cache, version):
    taints = " ".join(
        f"{{{each['key']} {each.get('value', '')} {each['effect']} {_go_time(each.get('timeAdded'))}}}"
        for each in cache.nodes[name]["spec"].get("taints", ())
    )
    none = _volcano_words({})
    return (
        f"\nNode ({name}): allocatable<{_volcano_words(cache.allocatable(name))}> idle <{none}>, "
        f"used <{_volcano_words(cache.used(name))}>, releasing <{none}>, oversubscribution <{none}>, "
        "state <phase Ready, reaseon >, oversubscributionNode <false>, offlineJobEvicting <false>,"
        f"taints <[{taints}]>{_volcano_task_lines(cache.on(name), version)}, imageStates map[]"
    )


def _volcano_job_record(key, cache, version):
    (namespace, name), spec = key.split("/"), cache.groups[key]["spec"]
    return (
        f"\nJob ({key}): namespace {namespace} ({spec['queue']}), name {name}, "
        f"minAvailable {spec['minMember']}, podGroup &{{}}, preemptable false, revocableZone , budget <nil>"
        f"{_volcano_task_lines(cache.members(key), version)}"
    )


def _volcano_task_lines(pods, version):
    return "".join(
        f"\n\t {number}: Task ({uid(pod)}:{_key(pod)}): "
        + "taskSpec , " * (version >= (1, 10))
        + f"job {_job(pod)}, "
        + f"nodeName {_node_of(pod)}, " * (version >= (1, 13, 1))
        + f"status {'Running' if _node_of(pod) else 'Pending'}, pri 0, "
        + f"resreq {_volcano_words(_requests(pod))}, preemptable false, revocableZone "
        for number, pod in enumerate(pods)
    )


def _go_time(stamp):
    return stamp.replace("T", " ").replace("Z", " +0000 UTC") if stamp else "<nil>"


def _family(name, samples):
    lines = []
    for labels, value in samples:
        pairs = ",".join(f'{key}="{text}"' for key, text in sorted(labels.items()))
        lines.append(f"{name}{f'{{{pairs}}}' if pairs else ''} {float(value):.16g}\n")
    return f"# HELP {name} Help.\n# TYPE {name} gauge\n{''.join(lines)}" if lines else ""


def _requests(pod):
    """Of its plain containers. A test of any other accounting rule gives the total as a literal."""
    requests = (_amounts(each["resources"].get("requests", {})) for each in pod["spec"]["containers"])
    return sum(map(Counter, requests), Counter(pods=1))


def _amounts(quantities):
    return {name: _amount(str(text)) for name, text in quantities.items()}


def _amount(text):
    number, unit = re.fullmatch(r"([\d.]+)(\D*)", text).groups()
    return Fraction(number) * _UNITS[unit]


def _without_kind(obj):
    return {key: value for key, value in meta(obj, uid=uid(obj)).items() if key not in ("apiVersion", "kind")}


def _name(obj):
    return obj["metadata"]["name"]


def _key(obj):
    return f"{obj['metadata']['namespace']}/{_name(obj)}"


def _node_of(pod):
    return pod["spec"].get("nodeName", "")


def _job(pod):
    group = pod["metadata"].get("annotations", {}).get(_GROUP)
    return f"{pod['metadata']['namespace']}/{group}" if group else ""
