"""Real schedulers, real faults. What to expect follows from what was done: see recordings/README.md."""

import json
import random
import re

import pytest

from tests.offline.kit.cli import run
from tests.offline.kit.recordings import (
    KUBE_LOG,
    KUBE_RECORDS,
    KUBE_RESOURCES,
    ONE_OF_EACH,
    RECORDINGS,
    VOLCANO_JSON,
    VOLCANO_LOG,
    Recording,
)

KUBE_VERSIONS = ["1.20", "1.23", "1.25", "1.29", "1.32", "1.34", "1.34-json"]
KUBE_PODS = ["pod_ghost batch on node-b", "pod_missing agent on node-a"]
KUBE_DRIFT = {
    "scheduler.log": ["node_allocatable node-a", "node_ghost node-c", "node_missing node-d", *KUBE_PODS],
    "metrics-resources.txt": KUBE_PODS,
    "metrics.txt": [],  # One ghost and one missing object cancel out.
}
VOLCANO_DUMPS = ["snapshot.json.gz", "scheduler.log"]
VOLCANO_WAITING = {"huge-0": "resources", "gang-0": "gang", "gang-1": "gang"}


@pytest.mark.parametrize("file", KUBE_DRIFT)
@pytest.mark.parametrize("version", KUBE_VERSIONS)
def test_a_healthy_kube_scheduler_is_clean(version, file):
    result = Recording("kube-scheduler", version, "healthy", file).audit()

    assert (result.code, result.findings, result.waiting) == (0, [], {"huge": "resources"})


@pytest.mark.parametrize("file", KUBE_DRIFT)
@pytest.mark.parametrize("version", KUBE_VERSIONS)
def test_a_kube_scheduler_that_lost_events(version, file):
    result = Recording("kube-scheduler", version, "drifted", file).audit()

    assert result.findings == [*KUBE_DRIFT[file], "pod_starved starved"]
    assert result.waiting == {"huge": "resources", "starved": "starved"}
    assert result.blocks == ({"pod_ghost batch on node-b": ["default/starved"]} if KUBE_DRIFT[file] else {})


@pytest.mark.parametrize("file", VOLCANO_DUMPS)
@pytest.mark.parametrize(
    ("scene", "findings"),
    {
        "healthy": [],
        "healed": [],
        "deselected": [
            "node_deselected_busy gpu-a",
            "node_deselected_idle gpu-b",
            "outside_scope trainer-0 on gpu-a",
        ],
        "misplaced": [
            "node_deselected_busy gpu-a",
            "node_deselected_busy gpu-b",
            "outside_scope late-0 on gpu-b",
            "outside_scope trainer-0 on gpu-a",
        ],
    }.items(),
)
def test_volcano_as_its_nodes_lose_and_regain_their_label(scene, findings, file):
    result = Recording("volcano", "1.15", scene, file).audit()

    assert result.findings_of("cache") + result.findings_of("placement") == findings
    assert result.findings_of("pending") == []
    assert result.waiting == VOLCANO_WAITING


@pytest.mark.parametrize(
    ("recording", "labels"), [(VOLCANO_JSON, ["node_labels gpu-a"]), (VOLCANO_LOG, [])], ids=str
)
def test_a_volcano_that_lost_events(recording, labels):
    result = recording.audit()

    assert result.findings == [
        *labels,
        "node_missing gpu-d",
        "pod_ghost batch-0 on gpu-c",
        "pod_missing logger on gpu-a",
        "pod_starved starved-0",
    ]
    assert result.blocks == {"pod_ghost batch-0 on gpu-c": ["default/starved-0"]}
    assert result.waiting == VOLCANO_WAITING | {"starved-0": "starved"}


@pytest.mark.parametrize(
    ("scene", "findings"),
    {
        "healthy": [],
        "stale-gauge": ["gauge_stale unschedulable_pods"],
        "drifted": [
            "gauge_stale unschedulable_pods",
            "node_ghost node-c",
            "node_labels node-a",
            "node_missing node-d",
            "node_requested node-b",
        ],
    }.items(),
)
def test_karpenter(scene, findings):
    assert Recording("karpenter", "1.14", scene, "metrics.txt").audit().findings == findings


@pytest.mark.parametrize(
    ("recording", "nodes"),
    [*((f"feasible/{seed}", 14) for seed in "1234"), *((f"devices/{seed}", 10) for seed in "12")],
)
def test_explain_names_exactly_the_nodes_that_kube_scheduler_found_feasible(recording, nodes):
    folder = RECORDINGS / recording
    feasible = json.loads((folder / "feasible.json").read_text())

    answers = run("explain", "-A", "-o", "json", cluster=folder / "cluster.json.gz").json

    assert {each["pod"]: (each["verdict"], each["fits"]) for each in answers} == {
        pod: ("fits" if names else "unschedulable", sorted(names)) for pod, names in feasible.items()
    }
    assert {len(each["fits"]) + len(each["refused"]) for each in answers} == {nodes}


def shuffled(value, chance):
    """The same JSON with the keys of every object in another order."""
    if isinstance(value, dict):
        return {key: shuffled(value[key], chance) for key in chance.sample(list(value), len(value))}
    return [shuffled(each, chance) for each in value] if isinstance(value, list) else value


@pytest.mark.parametrize("output", ["json", "table"])
@pytest.mark.parametrize("recording", ONE_OF_EACH, ids=str)
def test_the_order_of_objects_and_keys_changes_no_byte(recording, output):
    chance, objects = random.Random(1), recording.objects
    cluster = json.dumps(shuffled({"kind": "List", "items": chance.sample(objects, len(objects))}, chance))

    before, after = (
        run("audit", "-o", output, *recording.flags, **recording.inputs(cluster=each))
        for each in (objects, cluster)
    )

    assert (after.code, after.out) == (before.code, before.out)
    assert before.code == 1


@pytest.mark.parametrize(
    ("recording", "part"),
    [
        (KUBE_RECORDS, r"^I.*\nNode name: (?:.*\n)+?(?=I)"),
        (KUBE_LOG, r"^\tNode name: (?:.*\n){5}(?:\tname: .*\n)*"),
        (KUBE_RESOURCES, r"^kube_pod.*\n"),
        (VOLCANO_LOG, r"^Node \(.*\n(?:\t.*\n)*"),
        (VOLCANO_LOG, r"^Job \(.*\n(?:\t.*\n)*"),
    ],
    ids=str,
)
def test_the_order_within_a_dump_changes_no_byte(recording, part):
    parts = re.findall(part, recording.text, flags=re.MULTILINE)
    assert len(parts) > 2

    backwards = re.sub(part, lambda _: parts.pop(), recording.text, flags=re.MULTILINE)

    assert recording.audit(dump=backwards).out == recording.audit(dump=recording.text).out


def test_the_order_of_keys_in_volcanos_json_changes_no_byte():
    documents = [shuffled(json.loads(line), random.Random(1)) for line in VOLCANO_JSON.text.splitlines()]
    dump = "".join(f"{json.dumps(document)}\n" for document in documents)

    assert VOLCANO_JSON.audit(dump=dump).out == VOLCANO_JSON.audit(dump=VOLCANO_JSON.text).out
