"""A file is read as kubectl would read it, or is refused with the cause."""

import json
from pathlib import Path

import pytest
import yaml

from schedrift.text.stream import Text
from schedrift.text.yaml_cursor import YamlCursor
from tests.harness.objects import node, pod
from tests.offline.kit.cli import audit
from tests.offline.kit.recordings import (
    KARPENTER,
    KUBE_LOG,
    KUBE_RESOURCES,
    VOLCANO_JSON,
    VOLCANO_LOG,
)
from tests.offline.kit.shapes import as_list, meta

CASES = Path(__file__).parents[1] / "cases"
SAVED = as_list([node("a"), pod("full", cpu=3, node="a"), pod("waits", cpu=2)])
MANIFEST = yaml.dump(pod("never-submitted"))

# kubectl 1.32 gave these values for `kubectl patch --local -o json`.
SCALARS = {
    "0.3": 0.3,
    "-.5": -0.5,
    "+1.": 1,
    "2.0": 2,
    "1e3": 1000,
    "1.0e-05": 0.00001,
    "1_000": 1000,
    "010": 8,
    "0o17": 15,
    "08": 8,
    "0x1F": 31,
    "0b11": 3,
    "-0": 0,
    "yes": True,
    "Off": False,
    "N": False,
    "~": None,
    "!!str 1": "1",
    "!!float '0.5'": 0.5,
    "'0.3'": "0.3",
    "1:30": "1:30",
    "1.2.3": "1.2.3",
    "500m": "500m",
    "1e999": "1e999",
    "2026-12-28T09:00:00Z": "2026-12-28T09:00:00Z",
}


class TestYaml:
    @pytest.mark.parametrize(("written", "value"), SCALARS.items())
    def test_a_scalar_has_the_type_that_kubectl_gives_it(self, written, value):
        read = YamlCursor(Text([f"quota: {written}".encode()]), as_kubectl=True).value()

        assert json.dumps(read) == json.dumps({"quota": value})

    def test_a_fraction_gives_the_same_as_from_json(self):
        case = CASES / "kai-fraction-at-quota.yaml"

        result = audit(case)

        assert result.jobs == audit(json.dumps(yaml.safe_load(case.read_text()))).jobs
        assert (result.jobs["docs/pg-tables"]["reason"], result.findings) == ("quota", [])
        assert result.json["unreadable"] == []

    @pytest.mark.parametrize("word", ["y", "n", "1e3", "0o7", "12e45"])
    def test_text_that_another_tool_left_without_quotes_stays_text(self, word):
        objects = [node(word, labels={"rack": word}), pod("p", cpu=9, nodeSelector={"rack": word})]

        assert audit(yaml.dump_all(objects)).waiting == {"p": "resources"}

    def test_yes_cordons_a_node(self):
        text = yaml.dump_all([node("a", unschedulable=True), pod("p")]).replace("true", "yes")

        assert audit(text).waiting == {"p": "cordoned"}


class TestFolders:
    @pytest.mark.parametrize(
        "manifest",
        [
            MANIFEST,
            yaml.dump(meta(pod("p"), creationTimestamp=None) | {"status": {}}),
            yaml.dump({"apiVersion": "v1", "kind": "List", "items": [pod("p")]}),
            yaml.dump_all(
                [{"apiVersion": "v1", "kind": "Service", "status": {"loadBalancer": {}}}, pod("p")]
            ),
            yaml.dump(pod("full", cpu=1)),
            yaml.dump(pod("p", cpu="$CPU")),
        ],
        ids=["plain", "a dry run", "a list", "with a service", "of a saved pod", "with a variable"],
    )
    @pytest.mark.parametrize("name", ["a.yaml", "pods.yaml"])
    def test_a_manifest_is_passed_over(self, tmp_path, manifest, name):
        (tmp_path / "cluster.json").write_text(json.dumps(SAVED))
        (tmp_path / name).write_text(manifest)

        result = audit(tmp_path)

        assert (result.findings, result.waiting) == ([], {"waits": "resources"})
        assert f"were not saved from a cluster: {name}" in result.notes

    def test_a_manifest_that_is_named_is_read(self):
        assert audit((json.dumps(SAVED), MANIFEST)).findings == ["pod_starved never-submitted"]

    def test_a_cluster_that_was_all_written_by_hand_is_read(self, tmp_path):
        (tmp_path / "a.yaml").write_text(yaml.dump(node("a")))
        (tmp_path / "b.yaml").write_text(yaml.dump(pod("p", cpu=9)))

        assert audit(tmp_path).waiting == {"p": "resources"}

    @pytest.mark.parametrize("name", ["CLUSTER.JSON", "Cluster.Yaml", "c.YML"])
    def test_a_suffix_in_capitals(self, tmp_path, name):
        (tmp_path / name).write_text(json.dumps(SAVED))

        assert audit(tmp_path).waiting == {"waits": "resources"}

    def test_a_damaged_file_is_not_passed_over(self, tmp_path):
        (tmp_path / "cluster.json").write_text(json.dumps(SAVED))
        (tmp_path / "more.json").write_bytes(damaged(json.dumps(as_list([pod("other")])), "other"))

        assert "more.json is damaged" in audit(tmp_path).complaint

    def test_a_lone_object_that_is_cut_off_is_not_passed_over(self, tmp_path):
        (tmp_path / "cluster.json").write_text(json.dumps(SAVED))
        (tmp_path / "p.json").write_text(json.dumps(meta(pod("p"), resourceVersion="7"))[:-9])

        assert "p.json is cut off" in audit(tmp_path).complaint


def damaged(text, word):
    assert word in text
    return text.encode().replace(word.encode(), word[:2].encode() + b"\xe9" + word[3:].encode())


class TestDamagedBytes:
    @pytest.mark.parametrize("write", [json.dumps, yaml.dump])
    @pytest.mark.parametrize("word", ["waits", "nodeName"])
    def test_in_a_cluster(self, write, word):
        complaint = audit(damaged(write(SAVED), word)).complaint

        assert "my-cluster-file is damaged or not UTF-8" in complaint
        assert complaint[:-1].endswith(word[:2])

    @pytest.mark.parametrize(
        ("recording", "word"),
        [
            (KUBE_LOG, "batch"),
            (KUBE_RESOURCES, "default"),
            (VOLCANO_LOG, "gang-1"),
            (VOLCANO_JSON, "gang-1"),
            (KARPENTER, "default"),
        ],
        ids=str,
    )
    def test_in_a_dump(self, recording, word):
        assert "is damaged or not UTF-8" in recording.audit(dump=damaged(recording.text, word)).complaint

    def test_in_an_accept_list(self):
        complaint = audit(json.dumps(SAVED), accept="- {node: a, reason: prêté}".encode("cp1252")).complaint

        assert "my-accept is damaged or not UTF-8" in complaint

    def test_in_utf_16(self):
        data = json.dumps(SAVED).encode("utf-16").replace("wa".encode("utf-16-le"), b"\x00\xd8a\x00")

        assert "my-cluster-file is damaged" in audit(data).complaint

    def test_the_replacement_character_itself_is_text(self):
        objects = [node("a"), pod("p", cpu=9, annotations={"note": "\ufffd"})]

        assert audit(json.dumps(as_list(objects), ensure_ascii=False)).waiting == {"p": "resources"}

    def test_a_log_within_a_dump_of_cluster_info_can_hold_any_bytes(self):
        log = b"\n==== START logs for container c of pod a/b ====\n\xff\n==== END logs for container c ====\n"

        assert audit(json.dumps(SAVED).encode() + log).waiting == {"waits": "resources"}
