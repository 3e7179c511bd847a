"""`--accept` and `--require`."""

from pathlib import Path

import pytest

from tests.harness.objects import node, pod
from tests.harness.waiting import eventually
from tests.offline.kit.cli import audit, file_flags, run
from tests.offline.kit.dumps import kube_dump

CASES = Path(__file__).parents[1] / "cases"
CLUSTER = [node("n1"), pod("web", node="n1")]
DUMP = kube_dump(*CLUSTER, node("spot-1"), pod("batch", node="n1", namespace="ml"))
NODE, POD = "spot-1", "ml/batch"


def accepted(text):
    result = audit(CLUSTER, kube_scheduler=DUMP, accept=text)
    assert len(result.findings) == 2
    return result.code, [each["object"] for each in result.json["findings"] if each["accepted"]]


@pytest.mark.parametrize(
    ("text", "code", "objects"),
    [
        ("- {kind: node_ghost}", 1, [NODE]),
        ("- {kind: '*_ghost', scheduler: default-*}", 0, [NODE, POD]),
        ("- {node: spot-?}\n- {object: ml/*, until: 2999-01-01}", 0, [NODE, POD]),
        ("- {kind: pod_ghost, node: n2}", 1, []),
        ("- {node: '*', until: 2020-01-01T10:00:00+02:00}", 1, []),
        ('[{"kind": "pod_ghost", "until": "2999-01-01T00:00:00Z"}]', 1, [POD]),
        ("\ufeff---\r\n- kind: pod_ghost\r\n  reason: déjà vu\r\n", 1, [POD]),
        ("- kind: pod_ghost\n  reason:\n", 1, [POD]),
        ("# Nothing is accepted today.\n", 1, []),
        ("- {kind: pod_ghost, reason: no}", 1, [POD]),
        ("[]", 1, []),
    ],
)
def test_a_matching_finding_is_listed_but_fails_no_audit(text, code, objects):
    assert accepted(text) == (code, objects)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("kind: pod_ghost", "is not a list"),
        ("- {reason: everything}", "entry 1: it names no kind"),
        ("- {kind: node_ghost}\n- {kind: pod_gost}", "entry 2: no kind of finding is called 'pod_gost'"),
        ("- {nodes: n1}", "unknown field `nodes`"),
        ("- {node: n1, until: tomorrow}", "`until` is 'tomorrow'"),
        ("- {node: n1, until: 9999-12-31T23:00:00-05:00}", "`until` is"),
        ("- {kind: *_ghost}", "is not valid YAML"),
        ("- {node: n1}\n" * 1001, "limit of 1,000"),
        ((CASES / "accept-empty-values.yaml").read_text(), "no value is given for `node` and `until`"),
        ("- {kind: pod_ghost, object: ' '}", "no value is given for `object`"),
        ("- {node: n1, scheduler: null}", "no value is given for `scheduler`"),
        ("- {node: n1}\n-\n", "entry 2"),
    ],
    ids=range(12),
)
def test_a_mistake_is_named(text, cause):
    complaint = audit(CLUSTER, accept=text).complaint
    assert "my-accept" in complaint
    assert cause in complaint


def test_the_table_and_the_plan_say_so():
    files = {
        "cluster": CLUSTER,
        "kube_scheduler": DUMP,
        "accept": "- {node: spot-1, until: 2999-01-01, reason: lent}",
    }
    table = " ".join(run("audit", **files).out.split())
    assert "2999-01-01T00:00:00Z: lent" in table
    assert "1 warning, 1 accepted finding." in table
    assert [each["action"] for each in run("heal", "-o=json", **files).json] == ["none", "stand_in"]


def test_the_exporter_follows_edits_and_keeps_the_last_valid_list(schedrift, tmp_path):
    (file := tmp_path / "accept.yaml").write_text("[]")
    flags = file_flags(tmp_path, cluster=CLUSTER, kube_scheduler=DUMP)
    exporter = schedrift("serve", *flags, f"--accept={file}", "--interval=50ms", until="/readyz")

    def state():
        scrape = exporter.scrape()
        named = scrape.by("kind", "schedrift_finding_since_timestamp_seconds")
        ghosts = scrape.value("schedrift_cache_drift", kind="node_ghost")
        return sorted(named), ghosts, scrape.value("schedrift_accepted_findings")

    assert state() == (["node_ghost", "pod_ghost"], 1, 0)
    file.write_text("- kind: node_ghost")
    eventually(state, (["pod_ghost"], 0, 1))
    with file.open("a") as stream:
        stream.write("\n- [")
    eventually(lambda: "last valid --accept list still holds" in " ".join(exporter.audit()["notes"]))
    assert state() == (["pod_ghost"], 0, 1)
    assert exporter.audit()["cleared"] == []


def test_require_gives_exit_2_unless_that_cache_was_audited():
    assert audit(CLUSTER, "--require=default-scheduler", kube_scheduler=kube_dump(*CLUSTER)).code == 0
    result = audit(CLUSTER, "--require=default-scheduler", "--require=volcano", kube_scheduler=DUMP)
    assert "the cache of volcano was not audited" in result.complaint
