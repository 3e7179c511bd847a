"""Fluid's node labels against its worker pods."""

import pytest

from tests.harness.objects import node, pod, resource
from tests.offline.kit.cli import audit
from tests.offline.kit.shapes import bystander, finished, meta, status, system_pod, terminating

UID = "11111111-2222-3333-4444-555555555555"
COUNT = "fluid.io/dataset-num"


def dataset(name="imgs", namespace="ml", uid=UID, **spec):
    return meta(resource("data.fluid.io/v1alpha1", "Dataset", name, namespace=namespace, spec=spec), uid=uid)


def runtime(name="imgs", namespace="ml", kind="AlluxioRuntime"):
    return resource("data.fluid.io/v1alpha1", kind, name, namespace=namespace, spec={"replicas": 1})


def worker(name="imgs", namespace="ml", role="alluxio-worker", node="n1"):
    labels = {"release": name, "role": role}
    if role is None:
        labels = {
            "cacheruntime.fluid.io/name": name,
            "cacheruntime.fluid.io/component-name": f"{name}-worker",
        }
    return pod(f"{name}-worker-0", namespace=namespace, labels=labels, node=node)


def labels(dataset_id="ml-imgs", engine="alluxio"):
    """All that Fluid puts on a node for one dataset."""
    return {
        f"fluid.io/s-{dataset_id}": "true",
        f"fluid.io/s-{engine}-{dataset_id}": "true",
        f"fluid.io/s-h-{engine}-m-{dataset_id}": "2GiB",
        f"fluid.io/s-h-{engine}-t-{dataset_id}": "2GiB",
        COUNT: "1",
    }


def check(on_n1, *objects):
    return audit([node("n1", labels=on_n1), node("n2"), bystander(), *objects])


IMGS = dataset(), runtime()
GHOST, MISSING = "dataset_label_ghost ml/imgs on n1", "dataset_label_missing ml/imgs on n1"


@pytest.mark.parametrize("dataset_id", ["ml-imgs", UID], ids=["by name", "by uid"])
@pytest.mark.parametrize(
    ("kind", "engine", "role"),
    [
        ("AlluxioRuntime", "alluxio", "alluxio-worker"),
        ("CacheRuntime", "cache", None),
        ("EFCRuntime", "efc", "efc-worker"),
        ("GooseFSRuntime", "goosefs", "goosefs-worker"),
        ("JindoRuntime", "jindo", "jindofs-worker"),
        ("JindoRuntime", "jindocache", "jindofs-worker"),
        ("JindoRuntime", "jindofsx", "jindofs-worker"),
        ("JuiceFSRuntime", "juicefs", "juicefs-worker"),
        ("VineyardRuntime", "vineyard", "vineyard-worker"),
    ],
)
def test_labels_must_be_where_the_worker_is(kind, engine, role, dataset_id):
    cache = labels(dataset_id, engine), dataset(), runtime(kind=kind)

    assert check(*cache, worker(role=role, node="n1")).findings == []
    assert check(*cache, worker(role=role, node="n2")).findings == [
        GHOST,
        "dataset_label_missing ml/imgs on n2",
    ]


def test_the_findings_give_both_sides():
    on_n1 = {"fluid.io/s-ml-imgs": "true", COUNT: "3"}

    result = check(on_n1, *IMGS, worker(node="n2"))

    assert {(each["check"], each["level"]) for each in result.json["findings"]} == {("dataset", "warning")}
    assert result.finding("dataset_label_ghost", "cached") == ({"fluid.io/s-ml-imgs": "true"},)
    assert result.finding("dataset_label_missing", "live") == ({"worker": "ml/imgs-worker-0"},)
    assert result.finding("dataset_count", "cached", "live") == ({COUNT: "3"}, {"datasets": 1})


@pytest.mark.parametrize(
    ("length", "keys"),
    [
        (43, ["fluid.io/s-{name}", "fluid.io/s-alluxio-{name}"]),
        (44, ["fluid.io/s-{name}", "fluid.io/s-alluxio-{uid}"]),
        (51, ["fluid.io/s-{name}", "fluid.io/s-alluxio-{uid}"]),
        (52, ["fluid.io/s-{uid}", "fluid.io/s-alluxio-{uid}"]),
    ],
)
def test_each_key_takes_the_uid_at_its_own_length(length, keys):
    name = "x" * (length - len("ml-"))
    cache = dataset(name), runtime(name), worker(name)
    keys = [key.format(name=f"ml-{name}", uid=UID) for key in keys]

    assert check(dict.fromkeys(keys, "true") | {COUNT: "1"}, *cache).findings == []
    assert (
        " ".join(f"{key}=true" for key in keys)
        in check({}, *cache).finding("dataset_label_missing")["remedy"]
    )


@pytest.mark.parametrize("key", ["fluid.io/s-ml-imgs", "fluid.io/s-alluxio-ml-imgs"])
def test_either_of_the_two_steering_labels_can_be_missing_alone(key):
    rest = {name: value for name, value in labels().items() if name != key}

    assert check(rest, *IMGS, worker()).findings == [MISSING]


EXCLUDING = system_pod(
    "alluxioruntime-controller-0",
    "fluid-system",
    {"control-plane": "alluxioruntime-controller"},
    env={"FLUID_SCHEDULE_INFO_EXCLUDE_NODE_SELECTOR": "type in (virtual-kubelet, edge)"},
    node="n2",
)
QUIET = {
    "a failed worker still counts": (labels(), *IMGS, finished(worker(), "Failed")),
    "a terminating worker still counts": (labels(), *IMGS, terminating(worker())),
    "a runtime without workers": ({}, *IMGS),
    "a master is no worker": ({}, *IMGS, worker(role="alluxio-master")),
    "a runtime being deleted, its labels left": (labels(), dataset(), terminating(runtime())),
    "a runtime being deleted, its worker left": ({}, dataset(), terminating(runtime()), worker()),
    "a ThinRuntime that labels nothing": (
        {},
        dataset(),
        runtime(kind="ThinRuntime"),
        worker(role="thin-worker"),
    ),
    "an older ThinRuntime that does": (
        labels(engine="thin"),
        dataset(),
        runtime(kind="ThinRuntime"),
        worker(role="thin-worker"),
    ),
    "a reference to another dataset": (
        {},
        dataset(mounts=[{"mountPoint": "dataset://ml/raw"}]),
        runtime(),
        worker(),
    ),
    "a node that the controller excludes": ({"type": "virtual-kubelet"}, *IMGS, worker(), EXCLUDING),
    "a FUSE label that outlives its consumer": ({"fluid.io/f-ml-imgs": "true"}, *IMGS),
    "exclusive placement": (labels() | {"fluid_exclusive": "ml_imgs"}, *IMGS, worker()),
    "the prefix of very old installations": (
        {
            "data.fluid.io/storage-ml-imgs": "true",
            "data.fluid.io/storage-alluxio-ml-imgs": "true",
            COUNT: "1",
        },
        *IMGS,
        worker(),
    ),
    "two names that give one key": (
        labels("a-b-c"),
        *(dataset("c", "a-b"), runtime("c", "a-b"), worker("c", "a-b")),
        *(dataset("b-c", "a", uid="other"), runtime("b-c", "a")),
    ),
    "a namespace named after the engine": (
        labels("alluxio-imgs"),
        *(each("imgs", "alluxio") for each in (dataset, runtime, worker)),
    ),
    "datasets were not saved": (labels(),),
}


@pytest.mark.parametrize("case", QUIET.values(), ids=QUIET)
def test_what_fluid_does_on_purpose_stays_quiet(case):
    assert check(*case).findings == []


@pytest.mark.parametrize(
    "leftovers",
    [labels("ml-old"), {"fluid_exclusive": "ml_old"}, {"fluid.io/f-ml-old": "true"}],
    ids=["cache", "exclusive", "fuse"],
)
def test_the_leftovers_of_a_deleted_dataset_are_one_finding(leftovers):
    result = check(leftovers, *IMGS)

    assert result.findings == ["dataset_label_ghost ml-old on n1"]
    assert result.finding("dataset_label_ghost")["cached"].keys() == leftovers.keys() - {COUNT}


@pytest.mark.parametrize(("stated", "is_wrong"), [("2", False), ("1", True), ("3", True), ("two", True)])
def test_the_count_is_of_datasets_not_of_labels(stated, is_wrong):
    second = dataset("text", uid="other"), runtime("text"), worker("text")

    result = check(labels() | labels("ml-text") | {COUNT: stated}, *IMGS, worker(), *second)

    assert result.findings == ["dataset_count n1"] * is_wrong


def test_a_finding_names_the_phases_of_an_unhealthy_runtime():
    sick = status(runtime(), masterPhase="NotReady", workerPhase="Ready")

    assert "NotReady" in check({}, dataset(), sick, worker()).finding("dataset_label_missing")["message"]
