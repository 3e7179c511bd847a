"""What a scheduler that missed nothing would hold. Of all that a pod can request, it counts only CPU."""

from typing import NamedTuple


class CachedNode(NamedTuple):
    name: str
    node: dict
    pods: list

    @property
    def allocatable(self):
        """Millicores, bytes and pods."""
        room = self.node["status"]["allocatable"]
        return millicores(room["cpu"]), int(room["memory"].removesuffix("Gi")) << 30, int(room["pods"])

    @property
    def used(self):
        return sum(map(request, self.pods)), 0, len(self.pods)


def read(api):
    pods = api.list("Pod")
    return [
        CachedNode(name, node, [pod for pod in pods if pod["spec"].get("nodeName") == name])
        for node in api.list("Node")
        for name in [node["metadata"]["name"]]
    ]


def request(pod):
    requests = (container["resources"].get("requests", {}) for container in pod["spec"]["containers"])
    return sum(millicores(each.get("cpu", "0")) for each in requests)


def millicores(quantity):
    return int(quantity.removesuffix("m")) if quantity.endswith("m") else int(quantity) * 1000
