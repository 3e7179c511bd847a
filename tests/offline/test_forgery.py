"""No text in a pod forges a line of a dump, or keeps a dump from being read."""

import pytest

from tests.harness.objects import node, pod, pod_group, queue, volcano_pod
from tests.offline.kit.cli import audit
from tests.offline.kit.dumps import klog, kube_dump, volcano_log
from tests.offline.kit.forgeries import FORGERIES, UNTIMELY
from tests.offline.kit.shapes import meta, refused, status

NODES = node("n"), node("z"), node("idle"), pod("agent", node="idle")
JOB = queue("default"), status(pod_group("g"), phase="Inqueue")
GHOST = pod("ghost", node="z")
TIMELY = "I0301 10:00:00.000001"


def with_task(text, author, *cached, times=-1, live=(), is_removed=False):
    """Audits a dump in which the only task of the job has that `taskSpec`."""
    annotated = meta(author, annotations=author["metadata"]["annotations"] | {"volcano.sh/task-spec": text})
    dump = volcano_log(*NODES, *JOB, author, *cached).replace(
        "taskSpec , job default/g", f"taskSpec {text}, job default/g", times
    )
    return audit([*NODES, *JOB, author if is_removed else annotated, *live], volcano=dump)


AUTHORS = {"bound": volcano_pod("p", "g", node="n"), "waiting": refused(volcano_pod("p", "g", cpu=9))}


@pytest.mark.parametrize("text", FORGERIES.values(), ids=FORGERIES)
@pytest.mark.parametrize("author", AUTHORS.values(), ids=AUTHORS)
@pytest.mark.parametrize("time", [UNTIMELY, TIMELY, "I0301 10:00:05.000000"])
def test_in_volcanos_log(text, author, time):
    result = with_task(text.replace(UNTIMELY, time), author, GHOST, pod("lost", node="idle"))

    assert result.findings == ["pod_ghost ghost on z", "pod_ghost lost on idle"]


@pytest.mark.parametrize("name", [name for name, text in FORGERIES.items() if UNTIMELY in text])
@pytest.mark.parametrize("author", AUTHORS.values(), ids=AUTHORS)
def test_a_header_out_of_order_gives_away_text_that_has_been_removed_since(name, author):
    text = FORGERIES[name].replace(UNTIMELY, "I0301 10:00:05.000000")

    findings = with_task(text, author, GHOST, is_removed=True).findings

    # Nothing then tells the state that its author gave itself from a true one.
    assert {*findings} - {"queue_ghost p"} == {"pod_ghost ghost on z"}


@pytest.mark.parametrize("text", FORGERIES.values(), ids=FORGERIES)
def test_text_in_a_pod_group_does_not_make_its_waiting_pod_missing(text):
    group, waiting = meta(JOB[1], annotations={"volcano.sh/task-spec": text}), AUTHORS["waiting"]
    dump = volcano_log(*NODES, *JOB, waiting).replace("podGroup &{}", f"podGroup &{{{text}}}")

    assert audit([*NODES, JOB[0], group, waiting], volcano=dump).findings == []


def test_text_hides_neither_a_missing_node_nor_the_drift_of_other_jobs():
    text = FORGERIES["a whole dump"].replace(UNTIMELY, TIMELY)
    other = status(pod_group("h"), phase="Inqueue")
    gone, unseen = (refused(volcano_pod(name, "h", cpu=9)) for name in ("gone", "unseen"))

    result = with_task(text, AUTHORS["bound"], other, gone, live=[other, unseen, node("new")])

    assert result.findings == ["node_missing new", "queue_ghost gone", "queue_missing unseen"]


def test_a_ghost_node_that_text_cannot_have_written_is_found():
    result = with_task(FORGERIES["a node with its header"], AUTHORS["bound"], node("gone"))

    assert result.findings == ["node_ghost gone"]


def test_a_dump_that_is_all_text_is_no_evidence():
    text = FORGERIES["a whole dump"]
    author = meta(pod("p", node="n"), annotations={"volcano.sh/preemptable": text})
    log = klog(f"invalid volcano.sh/preemptable={text}", "pod_info.go:131")

    result = audit([*NODES, author, pod("proxy", namespace="kube-system", node="n")], volcano=log)

    assert "lists no pod of kube-system" in result.complaint


def test_a_ghost_beside_a_forged_task_still_shows_in_its_nodes_total():
    result = with_task(FORGERIES["a task"], volcano_pod("p", "g", node="n"), pod("ghost", node="n"))

    assert result.findings == ["node_requested n"]


def test_a_header_with_the_very_time_of_the_dump_makes_no_ghost_and_its_author_is_named():
    timely = FORGERIES["a node with its header"].replace(UNTIMELY, TIMELY)

    result = with_task(timely, volcano_pod("p", "g", node="n"), GHOST, times=1)

    assert result.findings == ["pod_ghost ghost on z"]
    assert "Text in default/p can pass for lines of its log dump" in result.notes


def test_a_whole_dump_is_read_after_one_that_was_cut_off_long_before():
    dump = volcano_log(*NODES, GHOST)
    cut = dump[: dump.index("Dump of jobs") - 60].replace("10:00:00", "09:00:00")

    assert audit([*NODES, pod("p", cpu=9)], volcano=f"{cut}\n{dump}").findings == ["pod_ghost ghost on z"]


@pytest.mark.parametrize(
    "error", ['err="no claim Dump of cached NodeInfo"', "err=<\n\tDump of cached NodeInfo\n >"]
)
def test_a_title_that_kube_scheduler_quotes_in_an_error_starts_no_dump(error):
    dump = kube_dump(*NODES, GHOST, pod("p", cpu=9))
    between = dump.rindex("I0301")

    logged = dump[:between] + klog(f'"Error scheduling pod" {error}', "schedule_one.go:1") + dump[between:]

    assert audit([*NODES, pod("p", cpu=9)], kube_scheduler=logged).findings == ["pod_ghost ghost on z"]
