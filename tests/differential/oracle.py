"""The real kube-scheduler's answer for every waiting pod of a cluster.

An extender is shown the nodes that passed every filter. Ours notes them and rejects them all, so no pod
is ever bound and each is judged against the same cluster.
"""

import re
from collections import defaultdict
from dataclasses import dataclass

from aiohttp import web

from tests.differential.clusters import FEATURE_GATES
from tests.differential.volumes import SELECTED_NODE
from tests.harness.control_plane import ControlPlane
from tests.harness.network import ThreadedServer
from tests.harness.schedulers import KubeScheduler

_KINDS = {
    "v1": ("Node", "Namespace", "PersistentVolume", "PersistentVolumeClaim", "Pod"),
    "storage.k8s.io/v1": ("StorageClass", "CSINode", "CSIDriver", "CSIStorageCapacity", "VolumeAttachment"),
    "resource.k8s.io/v1": ("DeviceClass", "ResourceSlice", "ResourceClaim"),
}
# Preemption would evict pods and move nominations.
NO_PREEMPTION = {"profiles": [{"plugins": {"postFilter": {"disabled": [{"name": "*"}]}}}]}
_REJECTION = "rejected by the test's extender"


@dataclass(frozen=True)
class Ruling:
    feasible: frozenset[str]
    message: str


def judge(cluster, directory):
    """Returns the cluster as the server stored it, and a Ruling by `namespace/name`."""
    with ControlPlane(directory, flags=cluster.server_flags) as plane:
        api = plane.api
        post(api, cluster)
        nominations = _nominations(api.list("Pod"))
        shown = defaultdict(set)
        extender = ThreadedServer(_extender(shown))
        plane.cleanup.callback(extender.stop)
        # Started last, so that it judges no pod before it knows the whole cluster.
        scheduler = KubeScheduler(plane, config=_configuration(extender.url), flags=[FEATURE_GATES])
        scheduler.wait_for(lambda: _untried(api) == _held_back(scheduler), "a try of every pod")
        objects = stored(api)
    pods = [each for each in objects if each["kind"] == "Pod"]
    assert _nominations(pods) == nominations, "the scheduler changed the cluster that it was judging"
    rulings = {
        _key(pod): Ruling(frozenset(shown[_key(pod)]), _refusal(pod) or "untried") for pod in _waiting(pods)
    }
    pinned = {_key(each) for each in objects if SELECTED_NODE in each["metadata"].get("annotations", ())}
    others = [each for each in objects if each["kind"] != "Pod"]
    return others + [_gated_if_pinned(_without_our_rejection(each), pinned) for each in pods], rulings


def stored(api):
    return [item for version, kinds in _KINDS.items() for kind in kinds for item in api.list(kind, version)]


def post(api, cluster):
    uids = {}
    for obj in cluster.objects:
        for owner in obj["metadata"].get("ownerReferences", ()):
            owner["uid"] = uids[owner["kind"], owner["name"]]
        saved = api.patch(obj, obj) if obj["kind"] == "Namespace" and api.exists(obj) else api.create(obj)
        uids[obj["kind"], obj["metadata"]["name"]] = saved["metadata"]["uid"]
    for obj in cluster.terminating:
        api.delete(obj, grace=3600)


def _extender(shown):
    async def reject_all(request):
        asked = await request.json()
        shown[_key(asked["Pod"])].update(asked["NodeNames"])
        return web.json_response(
            {"NodeNames": [], "FailedNodes": dict.fromkeys(asked["NodeNames"], _REJECTION)}
        )

    app = web.Application()
    app.router.add_post("/filter", reject_all)
    return app


def _configuration(extender_url):
    return {
        "extenders": [
            {
                "urlPrefix": extender_url,
                "filterVerb": "filter",
                "nodeCacheCapable": True,
                "httpTimeout": "60s",
            }
        ],
        **NO_PREEMPTION,
    }


def _without_our_rejection(pod):
    """schedrift rightly answers `unknown` for a pod that an extender refused. Other refusals stay."""
    if _REJECTION in (_refusal(pod) or ""):
        return pod | {"status": pod["status"] | {"conditions": []}}
    return pod


def _gated_if_pinned(pod, claims):
    """But for our extender, such a pod would be assumed on its claim's node. A gate says that it is not."""
    names = (
        each.get("persistentVolumeClaim", {}).get("claimName") for each in pod["spec"].get("volumes", ())
    )
    if any(f"{pod['metadata']['namespace']}/{name}" in claims for name in names):
        return pod | {"spec": pod["spec"] | {"schedulingGates": [{"name": "example.com/extender"}]}}
    return pod


def _untried(api):
    return sum(not _refusal(pod) for pod in _waiting(api.list("Pod")))


def _held_back(scheduler):
    """A pod whose resource claim is missing never enters the active queue, and so gets no condition."""
    metrics = scheduler.get("/metrics").text
    return int(re.search(r'scheduler_pending_pods{queue="gated"} (\d+)', metrics)[1])


def _waiting(pods):
    return [pod for pod in pods if "nodeName" not in pod["spec"]]


def _nominations(pods):
    return {_key(pod): pod["status"].get("nominatedNodeName") for pod in pods}


def _refusal(pod):
    conditions = pod["status"].get("conditions", ())
    return next((each.get("message") for each in conditions if each["type"] == "PodScheduled"), None)


def _key(pod):
    return "{namespace}/{name}".format_map(pod["metadata"])
