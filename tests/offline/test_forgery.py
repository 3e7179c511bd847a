"""No text in a pod forges a line of a dump, or keeps a dump from being read."""

import pytest

from tests.harness.objects import node, pod, pod_group, queue, volcano_pod
from tests.offline.kit.cli import audit
from tests.offline.kit.dumps import klog, kube_dump, volcano_log
from tests.offline.kit.forgeries import FORGERIES
from tests.offline.kit.shapes import meta, refused, status

NODES = node("n"), node("z")
JOB = queue("default"), status(pod_group("g"), phase="Inqueue")
GHOST = pod("ghost", node="z")


def with_task(text, author, *cached, times=-1):
    """Audits a dump in which the only task of the job has that `taskSpec`."""
    annotated = meta(author, annotations=author["metadata"]["annotations"] | {"volcano.sh/task-spec": text})
    dump = volcano_log(*NODES, *JOB, author, *cached).replace(
        "taskSpec , job default/g", f"taskSpec {text}, job default/g", times
    )
    return audit([*NODES, *JOB, annotated], volcano=dump)


@pytest.mark.parametrize("text", FORGERIES.values(), ids=FORGERIES)
@pytest.mark.parametrize(
    "author",
    [volcano_pod("p", "g", node="n"), refused(volcano_pod("p", "g", cpu=9))],
    ids=["bound", "waiting"],
)
def test_in_volcanos_log(text, author):
    assert with_task(text, author, GHOST).findings == ["pod_ghost ghost on z"]


def test_a_ghost_beside_a_forged_task_still_shows_in_its_nodes_total():
    result = with_task(FORGERIES["a task"], volcano_pod("p", "g", node="n"), pod("ghost", node="n"))

    assert result.findings == ["node_requested n"]


def test_a_header_with_the_very_time_of_the_dump_makes_no_ghost_and_its_author_is_named():
    timely = FORGERIES["a node with its header"].replace("I0101 04:05:06.000007", "I0301 10:00:00.000001")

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
