"""The pod sets of a forecast, against the pods that each kind's real controller makes."""

import json
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from tests.harness import crds, programs
from tests.harness.api import ApiError
from tests.harness.controllers import start_controllers, start_volcano_controller
from tests.harness.exporter import Scrape
from tests.harness.objects import node, queue, resource
from tests.harness.operators import start_operator
from tests.harness.schedulers import KubeScheduler
from tests.harness.waiting import consistently, eventually
from tests.offline.kit.cli import run

DOCUMENTS = [*yaml.safe_load_all((Path(__file__).parents[1] / "cases/one-of-each-kind.yaml").read_text())]
DEFAULTS = {"type": "Container", "default": {"cpu": "4"}, "defaultRequest": {"cpu": "300m"}}


def start_volcano(plane):
    plane.api.install(*crds.in_folder(programs.external("VOLCANO_CRDS")))
    plane.api.create(queue("default"))
    start_volcano_controller(plane)


@pytest.mark.usefixtures("own_plane")
@pytest.mark.parametrize(
    ("names", "operators"),
    [
        ("notebook sweep gateway store", ""),
        ("gang", "volcano"),
        ("slices", "jobset"),
        ("serving", "lws"),
        ("torch", "training-operator"),
        ("ring", "mpi-operator"),
        ("torch-distributed tune", "jobset trainer"),
        ("actors batch", "ray-operator"),
    ],
)
def test_the_pod_sets_are_those_that_the_controller_makes(plane, api, names, operators):
    for name in operators.split():
        start_volcano(plane) if name == "volcano" else start_operator(plane, name)
    start_controllers(plane, "job,deployment,replicaset,statefulset")
    api.create_all(
        node("n", cpu=64, memory="64Gi", gpus=16),
        resource("v1", "LimitRange", "defaults", namespace="default", spec={"limits": [DEFAULTS]}),
    )
    manifest = [one for one in DOCUMENTS if one["metadata"]["name"] in names.split()]
    records = run(
        "explain", "-o=json", f"--kubeconfig={plane.kubeconfig}", filename=json.dumps(manifest)
    ).json
    forecast = Counter()
    for pod_set in (pod_set for record in records for pod_set in record["pod_sets"]):
        forecast[frozenset(pod_set["requests"].items())] += pod_set["count"]

    for one in manifest:
        eventually(lambda: submit(api, one), what="its webhook")  # noqa: B023

    scheduler = KubeScheduler(plane)
    eventually(lambda: made(api, scheduler).total() >= forecast.total(), what="its pods")
    consistently(lambda: made(api, scheduler), forecast, seconds=1)


def submit(api, document):
    with suppress(ApiError):
        return api.create(document | {"metadata": document["metadata"] | {"namespace": "default"}})


def made(api, scheduler):
    """What each pod requests, as kube-scheduler adds it up."""
    # Volcano's controller makes no pod until the scheduler has admitted the group.
    with suppress(ApiError, LookupError):
        for group in api.list("PodGroup", "scheduling.volcano.sh/v1beta1"):
            api.patch(group, {"status": {"phase": "Inqueue"}})
    requests = defaultdict(dict)
    for sample in Scrape(scheduler.get("/metrics/resources").text).series("kube_pod_resource_request"):
        requests[sample.labels["pod"]][sample.labels["resource"]] = sample.value
    return Counter(frozenset(one.items()) for one in requests.values())
