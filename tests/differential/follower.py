"""Follows a "smallest change" by its words alone, as a person would, on a real API server."""

import contextlib
import copy
import itertools
import re
from fractions import Fraction
from math import ceil

from tests.differential import volumes
from tests.harness import devices, objects
from tests.harness.api import ApiError
from tests.harness.objects import resource
from tests.offline.kit.shapes import REQUIRED

WAYS = {}

_AMOUNT = r"([\d.]+(?:[KMG]i)?) (CPUs?|pod slots?|[\w./-]+)"
_UNITS = {
    "Ki": 2**10,
    "Mi": 2**20,
    "Gi": 2**30,
    "G": 10**9,
    "M": 10**6,
    "k": 1000,
    "m": Fraction(1, 1000),
    "": 1,
}
_SIGNS = {"In": "=", "NotIn": "!=", "Gt": ">", "Lt": "<"}
_serial = itertools.count()


def _way(pattern):
    def register(method):
        WAYS[method.__name__] = re.compile(pattern)
        return method

    return register


class Follower:
    """A change to the pod is made in `pod`, which is to be created again. Any other is made at once."""

    def __init__(self, api, dice, pod):
        self._api, self._dice, self.pod = api, dice, copy.deepcopy(pod)
        self._spec, self._namespace = self.pod["spec"], pod["metadata"]["namespace"]

    def follow(self, words):
        """Returns the name of the way that the words stand for."""
        for name, pattern in WAYS.items():
            if found := pattern.fullmatch(words):
                getattr(self, name)(*found.groups())
                return name
        raise AssertionError(f"nobody could follow this: {words}")

    @_way(rf"free {_AMOUNT} on (\S+?)(?:, keeping (\S+))?")
    def free(self, figure, noun, node, kept):
        """Ending every pod shows that none was needed there. Adding room shows that the amount is right."""
        if self._dice.chance(0.5):
            self.enlarge(node, figure, noun)
        else:
            pods = self._api.list("Pod", fieldSelector=f"spec.nodeName={node}")
            self.end(", ".join({key_of(each) for each in pods} - {kept, key_of(self.pod)}))

    @_way(rf"give (\S+) another {_AMOUNT}")
    def enlarge(self, name, figure, noun):
        node, key = self._node(name), _resource_of(noun)
        amount = _quantity(node["status"]["allocatable"].get(key, "0")) + _quantity(figure)
        room = {key: f"{amount * 1000}m" if key == "cpu" else str(ceil(amount))}
        self._api.set_status(node, {"allocatable": room, "capacity": room})

    @_way(rf"request at most {_AMOUNT}")
    def request_less(self, figure, noun):
        key, first = _resource_of(noun), self._spec["containers"][0]
        self._drop_resource(key)
        if not any(self._spec.get("resources", {}).values()):
            self._spec.pop("resources", None)
        first.update(objects.container(first["name"], first["resources"].get("requests", {}) | {key: figure}))

    @_way(r"(?:wait for the terminating|move|stop) (.+?)(?: to leave \S+| out of \S+)?")
    def end(self, keys):
        for key in filter(None, keys.split(", ")):
            with contextlib.suppress(ApiError):
                self._collect_claims(self._api.delete(_named("Pod", key))["metadata"]["uid"])

    @_way(r"uncordon (\S+)")
    def uncordon(self, name):
        self._api.patch(self._node(name), {"spec": {"unschedulable": None}})

    @_way(r"tolerate (.+)")
    def tolerate(self, taints):
        self._spec.setdefault("tolerations", []).extend(map(_taint, taints.split(", ")))

    @_way(r"remove (.+) from (\S+)")
    def untaint(self, taints, name):
        node, removed = self._node(name), [*map(_taint, taints.split(", "))]
        kept = [each for each in node["spec"]["taints"] if {"value": ""} | each not in removed]
        self._api.patch(node, {"spec": {"taints": kept}})

    @_way(r"make (\S+) match (.+)")
    def relabel(self, name, requirements):
        self._api.label(self._node(name), _labels_for(requirements))

    @_way(r"give (\S+) the label (\S+)")
    def add_label(self, name, key):
        self._api.label(self._node(name), {key: f"new-{next(_serial)}"})

    @_way(r"drop the pod's (node|pod) affinity")
    def drop_affinity(self, sort):
        del self._spec["affinity"][f"{sort}Affinity"][REQUIRED]

    @_way(r"drop the pod's spread over (\S+)")
    def drop_spread(self, key):
        self._spec["topologySpreadConstraints"].remove(self._spread(key))

    @_way(r"raise the maxSkew over (\S+) to (\d+)")
    def raise_skew(self, key, skew):
        self._spread(key)["maxSkew"] = int(skew)

    @_way(r"drop (.+) from the pod")
    def drop_requirements(self, requirements):
        dropped, selector = _listed(requirements), self._spec.get("nodeSelector", {})
        self._spec["nodeSelector"] = {k: v for k, v in selector.items() if f"{k}={v}" not in dropped}
        affinity = self._spec.get("affinity", {}).get("nodeAffinity", {})
        for term in affinity.get(REQUIRED, {}).get("nodeSelectorTerms", ()):
            if expressions := term.get("matchExpressions"):
                term["matchExpressions"] = [each for each in expressions if _words(each) not in dropped]
                if not any(term.values()):
                    affinity.pop(REQUIRED, None)

    @_way(r"use another host port than \D*(?:[\d.]+:)?(\d+)\S*")
    def change_port(self, taken):
        for container in (*self._spec["containers"], *self._spec.get("initContainers", ())):
            for port in container.get("ports", ()):
                if port["containerPort"] == int(taken):
                    port.update(dict.fromkeys(("containerPort", "hostPort"), 2000 + next(_serial)))

    @_way(r"run a pod with (.+) in ([^\s=]+)=(\S*)")
    def run_peer(self, selector, key, value):
        node = self._dice.choice(self._api.list("Node", labelSelector=f"{key}={value}"))["metadata"]["name"]
        labels = {name: each for name, each in _labels_for(selector).items() if each is not None}
        name = f"peer-{next(_serial)}"
        self._api.create(objects.pod(name, cpu=None, node=node, namespace=self._namespace, labels=labels))

    @_way(
        rf"add a node(?: with ((?:{_AMOUNT}(?:, )?)+))?"
        r"(?: that matches (.+?))?(?: that can reach the claim (\S+))?"
    )
    def add_node(self, amounts, _figure, _noun, requirements, claim):
        room = {_resource_of(noun): figure for figure, noun in re.findall(_AMOUNT, amounts or "")}
        labels = {key: value for key, value in _labels_for(requirements or "").items() if value is not None}
        self._api.create(
            objects.node(f"new-{next(_serial)}", cpu=0, memory=0, allocatable=room, labels=labels)
        )
        if claim:
            # Some random volumes can be reached from no node, so the claim gets one that all can reach.
            self.mend_claim(claim)

    @_way(r"(?:create|recreate|delete|get a volume bound to) the claim \S+/(\S+)")
    def mend_claim(self, name):
        """A claim that the pod owned is made again for it, as the ephemeral volume controller would do."""
        with contextlib.suppress(ApiError):
            self._api.delete(_named("PersistentVolumeClaim", f"{self._namespace}/{name}"))
        with contextlib.suppress(ApiError):
            self._api.patch(
                _named("PersistentVolumeClaim", f"{self._namespace}/{name}"),
                {"metadata": {"finalizers": None}},
            )
        owner = self._api.get(self.pod) if name.endswith("-scratch") else None
        self._api.create_all(*volumes.sound_claim(name, self._namespace, f"new-{next(_serial)}", owner))

    @_way(r"use another volume than (\S+)")
    def change_volume(self, volume):
        self.mend_claim(
            next(
                each
                for each in self._api.list("PersistentVolumeClaim")
                if each["spec"].get("volumeName") == volume
            )["metadata"]["name"]
        )

    @_way(r"let the scheduler choose again for the claim (\S+), with `kubectl .+`")
    def release_node(self, key):
        unselected = {"metadata": {"annotations": {volumes.SELECTED_NODE: None}}}
        self._api.patch(_named("PersistentVolumeClaim", key), unselected)

    @_way(r"add a volume that \S+ can reach, with a claimRef to ([^\s,]+)(?:, and (.+))?")
    def add_volume(self, key, then):
        claim = self._api.get(_named("PersistentVolumeClaim", key))
        self._api.create(volumes.volume_for(claim, f"new-{next(_serial)}"))
        if then:
            self.follow(then)

    @_way(r"detach (\d+) volumes? of (\S+) from (\S+)")
    def detach(self, number, driver, node):
        """A higher limit shows that the number is right."""
        self.raise_attach_limit(driver, node, number)

    @_way(r"raise the attach limit of (\S+) on (\S+) by (\d+)")
    def raise_attach_limit(self, driver, node, number):
        old = self._api.get(resource("storage.k8s.io/v1", "CSINode", node))
        next(each for each in old["spec"]["drivers"] if each["name"] == driver)["allocatable"]["count"] += (
            int(number)
        )
        self._api.delete(old)
        self._api.create(resource("storage.k8s.io/v1", "CSINode", node, spec=old["spec"]))

    @_way(r"create the resource claim \S+/(\S+)")
    def create_resource_claim(self, name):
        self._api.create(devices.claim(name, namespace=self._namespace))

    @_way(r"release the resource claim (.+?)(?:, and stop (.+))?")
    def release_devices(self, keys, pods):
        self.end(pods or "")
        for namespace, name in (key.split("/") for key in keys.split(", ")):
            self._api.set_status(
                devices.claim(name, namespace=namespace), {"allocation": None, "reservedFor": None}
            )

    @_way(r"do without (.+)")
    def do_without(self, wanted):
        names = {each.removeprefix("resource claim ") for each in wanted.split(" and ")}
        kept = [each for each in self._spec.get("resourceClaims", ()) if each["name"] not in names]
        self._spec["resourceClaims"] = kept
        for name in names:
            self._drop_resource(name)

    def _collect_claims(self, owner):
        """The garbage collector would do this. Only it frees the devices of an extended resource."""
        for claim in self._api.list("ResourceClaim", "resource.k8s.io/v1"):
            if owner in (each["uid"] for each in claim["metadata"].get("ownerReferences", ())):
                self._api.delete(claim)

    def _drop_resource(self, key):
        for part in (self._spec, *self._spec["containers"], *self._spec.get("initContainers", ())):
            for amounts in part.get("resources", {}).values():
                # The API server wants one of these two beside huge pages.
                if amounts.pop(key, None) and key in ("cpu", "memory") and "hugepages-2Mi" in amounts:
                    amounts[key] = "0"

    def _node(self, name):
        return self._api.get(objects.node(name))

    def _spread(self, key):
        return next(each for each in self._spec["topologySpreadConstraints"] if each["topologyKey"] == key)


def alternatives(change):
    """Each way by itself, with "it" and "that" spelled out. No devices would suit some random claims."""
    change = re.sub(r"^(give \S+ devices for|provide devices of) .+?, or ", "", change)
    change = re.sub(r"tolerate (.+), or remove it", r"tolerate \1, or remove \1", change)
    return re.sub(r"match (.+), or drop that", r"match \1, or drop \1", change).split(", or ")


def key_of(obj):
    return "{namespace}/{name}".format_map(obj["metadata"])


def _named(kind, key):
    namespace, _, name = key.partition("/")
    return resource("v1", kind, name, namespace=namespace)


def _resource_of(noun):
    return {"CPU": "cpu", "pod": "pods"}.get(noun[:3], noun)


def _quantity(text):
    figure, unit = re.fullmatch(r"([\d.]+)(\D*)", text).groups()
    return Fraction(figure) * _UNITS[unit]


def _taint(words):
    key, value, effect = re.fullmatch(r"([^=:]+)=?(.*):(\w+)", words).groups()
    return {"key": key, "value": value, "effect": effect}


def _listed(requirements):
    return re.split(r", (?![^(]*\))", requirements) if requirements not in ("", "any labels") else []


def _words(expression):
    key, operator, values = expression["key"], expression["operator"], sorted(expression.get("values", ()))
    if not values:
        return key if operator == "Exists" else f"!{key}"
    return (
        f"{key} {operator.lower()} ({', '.join(values)})"
        if values[1:]
        else key + _SIGNS[operator] + values[0]
    )


def _labels_for(requirements):
    """None stands for a label that must be absent."""
    labels = {}
    # The more a requirement says about its value, the later it is applied.
    for each in sorted(
        _listed(requirements), key=lambda each: (" in (" in each) + 2 * bool(re.search(r"[^!]=", each))
    ):
        absent, key, sign, value = re.fullmatch(
            r"(!?)([\w./-]+)(!=|[=<>]| in \(| notin \(|)([^,)]*).*", each
        ).groups()
        if sign in ("<", ">"):
            value = str(int(value) + (1 if sign == ">" else -1))
        labels[key] = None if absent else value if sign in ("=", "<", ">", " in (") else "other"
    return labels
