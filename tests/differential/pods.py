"""Random pods: those that are bound, those that wait, and those that wait for a nominated node."""

from tests.differential import devices, requests, terms, volumes
from tests.differential.vocabulary import (
    CORDON,
    EFFECTS,
    NODE_LABELS,
    POD_LABELS,
    PRIORITIES,
    REVISION,
    TAINTS,
    TOPOLOGY_KEYS,
)
from tests.harness.objects import HOSTNAME, resource

SHARED_CLAIMS = ("data-1", "data-2", "data-3", "data-4", "data-5")

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def add_bound(dice, cluster, name):
    pod = _add_pod(dice, cluster, name, {_host_port: 0.25, _keeps_others_away: 0.12, _shared_claim: 0.25})
    pod["spec"]["nodeName"] = dice.one_of(*cluster.node_names, "gone")
    if dice.chance(0.1):
        pod["status"] = {"phase": dice.one_of("Succeeded", "Failed")}
    elif dice.chance(0.25):
        pod["status"] = requests.resizing(dice, pod["spec"])
    if dice.chance(0.12):
        cluster.terminating.append(pod)


def add_nominated(dice, cluster, name):
    pod = _add_pod(dice, cluster, name, {_host_port: 0.4, _keeps_others_away: 0.3, _tolerations: 0.5})
    pod["status"] = {"nominatedNodeName": dice.one_of(*cluster.node_names, "gone")}


def add_waiting(dice, cluster, name):
    traits = {
        _tolerations: 0.55,
        _node_selector: 0.15,
        _node_affinity: 0.3,
        _host_port: 0.15,
        _shared_claim: 0.12,
        _ephemeral_claim: 0.04,
        _spread: 0.35,
        _pod_affinity: 0.2,
        _pod_anti_affinity: 0.2,
        _preferences: 0.1,
        _waiting_claims: 0.2,
        devices.add_claims: 0.3,
    }
    _add_pod(dice, cluster, name, traits)


def _add_pod(dice, cluster, name, traits):
    labels = dice.labels(POD_LABELS | {REVISION: ("1", "2")}, 0.85)
    spec = requests.containers(dice) | dice.optional(0.4, priorityClassName=dice.choice(list(PRIORITIES)))
    namespace = dice.choice(cluster.pod_namespaces)
    pod = resource("v1", "Pod", name, namespace=namespace, labels=labels, spec=spec)
    cluster.objects.append(pod)
    for trait, probability in traits.items():
        if dice.chance(probability):
            trait(dice, cluster, pod)
    return pod


def _tolerations(dice, _cluster, pod):
    def toleration():
        key = dice.one_of(*TAINTS, CORDON, "")
        matching = {"operator": "Exists"}
        if key in TAINTS and dice.chance(0.5):
            matching = {"value": dice.choice(TAINTS[key]), **dice.optional(0.5, operator="Equal")}
        effect = dice.optional(0.5, effect=dice.choice(EFFECTS))
        timed = dice.optional(0.5, tolerationSeconds=30) if effect.get("effect") == "NoExecute" else {}
        return {"key": key} | matching | effect | timed

    pod["spec"]["tolerations"] = [toleration() for _ in range(dice.randint(1, 3))]


def _node_selector(dice, _cluster, pod):
    pod["spec"]["nodeSelector"] = {key: dice.choice(NODE_LABELS[key]) for key in dice.some_of(NODE_LABELS)}


def _node_affinity(dice, cluster, pod):
    _affinity(pod, "nodeAffinity")[_REQUIRED] = terms.node_selector(dice, cluster.node_names)


def _host_port(dice, _cluster, pod):
    spec, number = pod["spec"], dice.one_of(80, 80, 443)
    port = {"containerPort": number} | dice.optional(
        0.4, protocol=dice.one_of("TCP", "UDP", "SCTP"), hostIP=dice.one_of("0.0.0.0", "10.0.0.1", "10.0.0.2")
    )
    if dice.chance(0.15):
        spec["hostNetwork"] = True
    else:
        port |= dice.optional(0.9, hostPort=number)
    dice.choice(spec["containers"] + spec.get("initContainers", []))["ports"] = [port]


def _shared_claim(dice, _cluster, pod):
    for name in dice.some_of(SHARED_CLAIMS):
        pod["spec"].setdefault("volumes", []).append(
            {"name": name, "persistentVolumeClaim": {"claimName": name}}
        )


def _waiting_claims(dice, cluster, pod):
    for number in range(dice.one_of(1, 1, 2, 3)):
        name = f"{pod['metadata']['name']}-{number}"
        volumes.add_waiting_claim(dice, cluster, name, pod["metadata"]["namespace"], number)
        pod["spec"].setdefault("volumes", []).append(
            {"name": name, "persistentVolumeClaim": {"claimName": name}}
        )


def _ephemeral_claim(dice, cluster, pod):
    name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
    template = {"volumeClaimTemplate": {"spec": volumes.claim_spec(["ReadWriteOnce"])}}
    pod["spec"].setdefault("volumes", []).append({"name": "scratch", "ephemeral": template})
    volumes.add_claim(dice, cluster, f"{name}-scratch", namespace, owner=name if dice.chance(0.8) else None)


def _spread(dice, _cluster, pod):
    pod["spec"]["topologySpreadConstraints"] = terms.spread_constraints(dice, pod["metadata"]["labels"])


def _pod_affinity(dice, _cluster, pod):
    if dice.chance(0.2):  # The first of its group.
        pod["metadata"]["labels"]["app"] = "new"
    _affinity(pod, "podAffinity")[_REQUIRED] = dice.several(lambda: _pod_term(dice, pod))


def _pod_anti_affinity(dice, _cluster, pod):
    _affinity(pod, "podAntiAffinity")[_REQUIRED] = dice.several(lambda: _pod_term(dice, pod))


def _keeps_others_away(dice, _cluster, pod):
    """Mostly from its node alone: a few pods that each claim a zone would close the cluster."""
    key = dice.one_of(HOSTNAME, HOSTNAME, *TOPOLOGY_KEYS)
    _affinity(pod, "podAntiAffinity")[_REQUIRED] = [terms.pod_term(dice, pod["metadata"]["labels"], key)]


def _preferences(dice, cluster, pod):
    """These must change nothing."""
    preference = terms.node_term(dice, cluster.node_names)
    _affinity(pod, "nodeAffinity")[_PREFERRED] = [{"weight": 100, "preference": preference}]
    for kind in ("podAffinity", "podAntiAffinity"):
        _affinity(pod, kind)[_PREFERRED] = [{"weight": 100, "podAffinityTerm": _pod_term(dice, pod)}]


def _pod_term(dice, pod):
    return terms.pod_term(dice, pod["metadata"]["labels"], dice.choice(TOPOLOGY_KEYS))


def _affinity(pod, kind):
    return pod["spec"].setdefault("affinity", {}).setdefault(kind, {})
