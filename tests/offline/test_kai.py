"""KAI's recordings, changed where a test needs more."""

import io
import json
import zipfile

import pytest

from tests.harness.kai import NAME, POOL, bind_request, gang, queue
from tests.harness.objects import node, pod_group
from tests.harness.objects import queue as volcano_queue
from tests.offline.kit.cli import audit, explain, run
from tests.offline.kit.recordings import RECORDINGS, read
from tests.offline.kit.shapes import refused, system_pod

HEALTHY, DRIFTED = (RECORDINGS / "kai/0.17" / scene for scene in ("healthy", "drifted"))
RIGHTLY = {
    **dict.fromkeys(("half-gang", "no-group"), "gang"),
    **dict.fromkeys(("no-queue", "over-limit", "parent-queue"), "queue"),
    "over-quota": "quota",
    "too-big": "resources",
}
SETTING = [node("n", gpus=2), queue("root"), queue("team", "root")]


def snapshot(scene=HEALTHY):
    return json.loads(zipfile.ZipFile(scene / "snapshot.zip").read("snapshot.json"))


def objects(scene=HEALTHY):
    return json.loads((scene / "cluster.json").read_text())["items"]


def zipped(text):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("snapshot.json", text)
    return content.getvalue()


class TestRecordings:
    def test_healthy_has_no_finding(self):
        result = audit(HEALTHY / "cluster.json", kai=HEALTHY / "snapshot.zip")

        assert (result.findings, result.waiting, result.sources[NAME]["up"]) == ([], RIGHTLY, True)
        assert [name for name, each in result.jobs.items() if each["can_ever_start"] is not False] == [
            "half-gang"
        ]

    @pytest.mark.parametrize(
        "form", [DRIFTED / "snapshot.zip", json.dumps(snapshot(DRIFTED), indent=1)], ids=["zip", "json"]
    )
    def test_drifted_has_its_ghost(self, form):
        result = audit(DRIFTED / "cluster.json", kai=form)

        assert result.findings == ["pod_ghost old on node-a", "pod_starved next"]
        assert result.blocks == {"pod_ghost old on node-a": ["default/next"]}
        assert result.waiting == RIGHTLY | {"next": "starved"}

    def test_a_snapshot_that_is_cut_off_is_refused_zipped_or_not(self):
        whole, text = (DRIFTED / "snapshot.zip").read_bytes(), json.dumps(snapshot(DRIFTED))

        for cut in (whole[:100], whole[:4000], whole[:-200], zipped(text[:-1]), zipped(text[:20_000])):
            assert "is cut off" in audit(DRIFTED / "cluster.json", kai=cut).complaint

    def test_no_config_map_or_annotation_is_kept_or_quoted(self, tmp_path):
        secret = snapshot(DRIFTED)
        secret["rawObjects"]["configMaps"][0]["data"] = {"password": "hunter2" * 100_000}
        for each in (*secret["rawObjects"]["pods"], *secret["rawObjects"]["nodes"]):
            each["metadata"]["annotations"] = {"pod-group-name": "hunter2", "note": "hunter2"}
        text = json.dumps(secret)

        run("capture", tmp_path / "saved", cluster=DRIFTED / "cluster.json", kai=text)

        saved = "".join(map(read, (tmp_path / "saved").iterdir()))
        assert ("default/old" in saved, "hunter2" in saved) == (True, False)
        broken = text.replace('"password": "', '"password": ', 1)
        assert audit(DRIFTED / "cluster.json", kai=broken).complaint.endswith("is not valid JSON")

    def test_a_shard_is_not_missing_the_nodes_of_another(self):
        others = node("pooled", labels={POOL: "gpu"}), node("unpooled")
        of_gpu = snapshot()
        of_gpu["schedulerParams"]["partitionParams"]["NodePoolLabelValue"] = "gpu"
        of_gpu["rawObjects"]["nodes"] = []

        assert audit([*objects(), *others], kai=json.dumps(snapshot())).findings == ["node_missing unpooled"]
        assert audit([*objects(), *others], kai=json.dumps(of_gpu)).findings == ["node_missing pooled"]

    @pytest.mark.parametrize("live", [True, False])
    def test_one_instant_cannot_show_that_a_cached_bind_request_is_stale(self, live):
        cached, request = snapshot(), bind_request("half-gang", "node-b")
        cached["rawObjects"]["bindRequests"].append(request)
        saved = [*objects(), bind_request("of-a-deleted-pod", "node-a"), *[request] * live]

        assert audit(saved, kai=json.dumps(cached)).findings == []


class TestWaiting:
    @pytest.mark.parametrize(
        ("status", "expected"),
        [
            ({}, {"first-0": "binding", "second-0": "resources"}),
            ({"phase": "Failed", "reason": "denied"}, {"first-0": "scheduler_error", "second-0": "starved"}),
        ],
    )
    def test_a_bind_request_holds_its_room_until_it_has_failed(self, status, expected):
        both = *gang("first", "team", gpus=2), *gang("second", "team", gpus=2)

        assert audit([*SETTING, *both, bind_request("first-0", "n", status=status)]).waiting == expected

    def test_a_pod_may_use_only_the_pool_of_its_group(self):
        pooled = node("pooled", gpus=8, labels={POOL: "gpu"}), queue("fast", labels={POOL: "gpu"})
        jobs = *gang("inside", "fast", gpus=4, group_labels={POOL: "gpu"}), *gang("outside", "team", gpus=4)
        cluster = [*SETTING, *pooled, *jobs]

        assert audit(cluster).waiting == {"inside-0": "starved", "outside-0": "resources"}
        assert explain(cluster, "inside-0")["fits"] == ["pooled"]

    def test_a_parents_limit_names_the_holders_in_its_other_queues(self):
        tree = node("n", gpus=8), queue("root", limit=4), queue("a", "root"), queue("b", "root")

        job = audit([*tree, *gang("held", "a", gpus=3, node="n"), *gang("next", "b", 2, gpus=1)]).jobs["next"]

        assert (job["reason"], job["starts_if_ended"]) == ("queue", ["default/held"])

    def test_a_refusal_that_we_do_not_model_is_unknown(self):
        group, member = gang("odd", "team")
        message = "no nodes with enough resources were found: 1 node has DiskPressure condition."

        assert audit([*SETTING, group, refused(member, message)]).waiting == {"odd-0": "unknown"}

    def test_its_gangs_are_not_volcanos(self):
        volcanos = (
            pod_group("shared"),
            volcano_queue("default") | {"status": {"state": "Open", "allocated": {"cpu": "0"}}},
        )

        result = audit([*SETTING, *gang("shared", "team", node="n"), *volcanos])

        assert result.findings_of("cache") == []

    def test_other_shards_are_named_in_a_note(self):
        shards = (
            system_pod(
                f"kai-{name}", NAME, {"app": f"{NAME}-{name}"}, f"--partition-label-value={value}", node="n"
            )
            for name, value in (("default", ""), ("gpu", "gpu"))
        )

        assert f"shard for {POOL}=gpu is not audited" in audit([*SETTING, *shards]).notes
