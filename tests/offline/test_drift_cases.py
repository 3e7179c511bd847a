"""Drift that holds a queue's room, in clusters that the real Volcano wrote."""

import json
from pathlib import Path

import pytest

from tests.harness.objects import GPU, pod_group
from tests.offline.kit.cli import audit, run
from tests.offline.kit.dumps import volcano_json, volcano_log
from tests.offline.kit.shapes import status

CASES = Path(__file__).parents[1] / "cases"
CLUSTER = json.loads((CASES / "volcano-ghost-podgroup-not-healed.json").read_text())["items"]
GHOST = status(pod_group("old", queue="nlp", minResources={GPU: "32"}), phase="Inqueue")
STARVED = "default/new-5ee145de-7665-47e3-a68e-551df74cbb11"


def test_a_wrong_queue_total_says_what_it_withholds_and_blocks(schedrift):
    cluster = CASES / "volcano-incident-readonly.json"

    (blocks,) = audit(cluster).finding("quota_usage", "blocks")
    exporter = schedrift("serve", f"--cluster-file={cluster}", until="/readyz")

    assert blocks == ["default/new-7cc6f6a6-bc31-47c2-ae4c-a3ed8dbb510f"]
    assert exporter.value("schedrift_misbooked_capacity", resource=GPU, direction="withheld") == 16


def test_a_ghost_pod_group_is_named_with_its_room_and_gets_a_stand_in():
    dump = volcano_json(*CLUSTER, GHOST)

    found = audit(CLUSTER, volcano=dump).finding("job_ghost", "object", "cached", "blocks")
    steps = run("heal", "-o=json", cluster=CLUSTER, volcano=dump).json

    assert found == ("default/old", {GPU: 32}, [STARVED])
    assert [step["action"] for step in steps if step["kind"] == "job_ghost"] == ["stand_in"]


@pytest.mark.parametrize("dump", [volcano_json, volcano_log])
def test_a_pod_group_that_exists_is_no_ghost(dump):
    assert audit([*CLUSTER, GHOST], volcano=dump(*CLUSTER, GHOST)).findings_of("cache") == []
