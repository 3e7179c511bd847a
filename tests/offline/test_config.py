"""Several instances of one scheduler, named in `--config`."""

import pytest
import yaml

from tests.harness.objects import node, pod
from tests.offline.kit.cli import audit
from tests.offline.kit.dumps import kube_dump, volcano_json
from tests.offline.kit.shapes import bystander, system_pod

GPU, CPU = node("gpu", labels={"pool": "gpu"}), node("cpu", labels={"pool": "cpu"})
CLUSTER = [GPU, CPU, bystander()]
VOLCANO = system_pod("volcano-0", "volcano-system", {"app": "volcano-scheduler"}, node="cpu")


@pytest.fixture
def configured(tmp_path):
    """An entry's `holds` becomes a dump beside the file, named by a relative path."""

    def run(cluster, *entries, **files):
        for number, entry in enumerate(entries):
            if "holds" in entry:
                entry["source"] = f"dump-{number}"
                (tmp_path / entry["source"]).write_text(volcano_json(*entry.pop("holds")))
        (tmp_path / "config").write_text(yaml.dump({"schedulers": list(entries)}))
        return audit(cluster, config=tmp_path / "config", **files)

    return run


def volcano(**fields):
    return {"system": "volcano"} | {key.replace("_", "-"): value for key, value in fields.items()}


def blamed(result):
    return sorted((each["scheduler"], each["kind"], each["object"]) for each in result.json["findings"])


def test_each_instance_is_held_to_its_own_scope_under_its_own_name(configured):
    result = configured(
        [*CLUSTER, pod("p", node="gpu", scheduler="batch")],
        volcano(name="training", node_selector="pool:gpu", holds=[GPU]),
        volcano(scheduler_name=["batch"], node_selector=["pool:cpu"], holds=[node("gone")]),
    )

    assert blamed(result) == [
        ("batch", "node_ghost", "gone"),
        ("batch", "node_missing", "cpu"),
        ("batch", "outside_scope", "default/p"),
        ("training", "pod_missing", "default/p"),
    ]


def test_a_pod_may_be_in_the_scope_of_any_instance_that_serves_its_name(configured):
    pods = [pod(name, node=name, scheduler="volcano") for name in ("gpu", "cpu", "other")]
    entries = (volcano(name=pool, node_selector=f"pool:{pool}") for pool in ("gpu", "cpu"))

    assert configured([*CLUSTER, node("other"), *pods], *entries).findings == ["outside_scope other"]


@pytest.mark.parametrize(("hash_ring", "missing"), [(True, []), (False, ["node_missing cpu"])])
def test_a_replica_on_a_hash_ring_is_audited_only_for_what_it_holds(hash_ring, missing, configured):
    result = configured(CLUSTER, volcano(hash_ring=hash_ring, holds=[GPU, node("gone")]))

    assert result.findings == ["node_ghost gone", *missing]
    assert ("node_missing" in result.sources["volcano"]["checked"]) is not hash_ring


@pytest.mark.parametrize("its_pods", [[VOLCANO], []], ids=["found", "not found"])
def test_a_volcano_with_no_dump_source_still_has_a_scope_and_is_not_called_clean(configured, its_pods):
    result = configured(
        [*CLUSTER, *its_pods, pod("p", node="cpu", scheduler="volcano")], volcano(node_selector="pool:gpu")
    )

    assert result.findings == ["outside_scope p on cpu"]
    source = result.sources["volcano"]
    assert (source["via"], source["up"], source["checked"]) == ("none", None, [])
    assert "--volcano exec" in result.notes


@pytest.mark.parametrize(("named", "is_said"), [({}, True), ({"scheduler-name": "packing"}, False)])
def test_it_says_when_kube_schedulers_profiles_are_only_presumed(named, is_said, configured):
    labels, args = {"component": "kube-scheduler"}, ["--config=/etc/scheduler.yaml"]
    its_pod = system_pod("kube-scheduler-0", "kube-system", labels, *args, node="cpu")

    result = configured([*CLUSTER, its_pod], {"system": "kube-scheduler"} | named)

    assert ("taken to serve only default-scheduler" in result.notes) is is_said


def test_flags_name_further_schedulers(configured):
    result = configured(CLUSTER, volcano(holds=[GPU]), kube_scheduler=kube_dump(CPU))

    assert blamed(result) == [
        ("default-scheduler", "node_missing", "gpu"),
        ("volcano", "node_missing", "cpu"),
    ]


def test_one_instance_that_cannot_be_read_fails_the_audit(configured):
    result = configured(CLUSTER, volcano(name="a", holds=[GPU, CPU]), volcano(name="b", source="absent"))

    assert "absent: No such file" in result.complaint


def test_a_file_as_people_write_it():
    text = """\
---
# ours
schedulers:
- &first {system: volcano, name: a, hash-ring: TRUE, node-selector: 'pool:gpu'}
- <<: *first
  name: b
- <<: [{name: c}, *first]
---
"""

    assert {*audit([*CLUSTER, VOLCANO], config=text).sources} == {"cluster", "a", "b", "c"}


ONE = "schedulers:\n- system: volcano\n"
MISTAKES = {
    f"{ONE}- system: volcano\n": "two sources are called volcano",
    f"{ONE}  name: cluster\n": "two sources are called cluster",
    f"{ONE}- system: yunikorn\n": "in scheduler 2: the system 'yunikorn' is not one of",
    f"{ONE}  nodeSelector: a:b\n": "unknown field `nodeSelector`",
    f"{ONE}  hash-ring: maybe\n": "hash-ring",
    f'{ONE}  source: "a\\0"\n': "`source` holds a NUL",
    f"{ONE}---\n{ONE}": "must be one document",
    f"{ONE}interval: 5s\n": "only the list `schedulers`",
    f"{ONE}\tname: a\n": "line 3",
    "- system: volcano\n": "only the list `schedulers`",
    "schedulers:\n- system: karpenter\n  node-selector: a:b\n": "karpenter has no node selector",
    "schedulers:\n- system: kube-scheduler\n  source: exec\n": "cannot be read by exec",
}


@pytest.mark.parametrize(("text", "cause"), MISTAKES.items(), ids=MISTAKES.values())
def test_a_mistake_is_named(text, cause):
    assert cause in audit(CLUSTER, config=text).complaint
