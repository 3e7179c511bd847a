"""`--server`, against an exporter of saved files."""

import pytest

from tests.harness import exporter
from tests.harness.network import LOOPBACK, free_port
from tests.harness.objects import node, pod, queue
from tests.offline.kit.cli import file_flags, run
from tests.offline.kit.dumps import kube_dump
from tests.offline.kit.gangs import admitted, gpu_nodes, running, submitted
from tests.offline.kit.shapes import refused

CLUSTER = [node("n1"), refused(pod("starved", cpu=3)), refused(pod("huge", cpu=64, namespace="ml"))]
DUMP = kube_dump(node("n1"), node("gone"), pod("batch", cpu=3, node="n1"), *CLUSTER[1:])


@pytest.fixture
def files(tmp_path):
    return file_flags(tmp_path, cluster=CLUSTER, kube_scheduler=DUMP)


@pytest.fixture
def server(schedrift, files):
    return f"--server={schedrift('serve', *files, until='/readyz').url}"


def test_audit_explain_and_heal_answer_as_they_do_locally(files, server):
    for flags in ((), ("-n", "ml"), ("--fail-on", "error", "--require", "kube-scheduler")):
        local, remote = (run("audit", "-o=json", *flags, *source) for source in (files, [server]))
        assert (remote.code, remote.json | {"notes": []}) == (local.code, local.json | {"notes": []})
    assert remote.findings == ["node_ghost gone", "pod_ghost batch on n1", "pod_starved starved"]
    for words in (
        ("explain",),
        ("explain", "huge", "-o=json"),
        ("explain", "-n", "none"),
        ("heal", "-o=json"),
    ):
        assert run(*words, server).out == run(*words, *files).out != ""
    assert run("audit", server).out.endswith(run("audit", *files).out)


def test_jobs_and_queues_come_through_whole(schedrift, tmp_path):
    cluster = [
        *gpu_nodes(2),
        queue("a"),
        *running("r", 4, "n0", "n1"),
        *admitted("x", 9),
        *submitted("frag", 8),
    ]
    files = file_flags(tmp_path, cluster=cluster)
    server = f"--server={schedrift('serve', *files, until='/readyz').url}"

    local, remote = (run("audit", "-o=json", *source) for source in (files, [server]))

    assert remote.json | {"notes": []} == local.json | {"notes": []}
    assert remote.jobs.keys() == {"frag-0a1b", "x"}
    for words in (("frag",), ("--job", "x-0", "-o=json"), ("--job",)):
        assert run("explain", *words, server).out == run("explain", *words, *files).out != ""


def test_a_question_to_a_url_loads_no_large_library(server):
    """Importing them would take longer than the answer."""
    done = exporter.run("explain", "huge", server, env={"PYTHONPROFILEIMPORTTIME": 1})

    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert ("ml/huge is unschedulable" in done.stdout, "schedrift.cli" in loaded) == (True, True)
    assert loaded & {"aiohttp", "jinja2", "kubernetes", "rich", "prometheus_client"} == set()


def test_mistakes_are_named(server, files):
    assert run("explain", "nobody", server).complaint.endswith("there is no pod nobody")
    assert "audits saved files" in run("heal", "--apply", server).complaint
    assert "answered 404" in run("audit", f"{server}/elsewhere").complaint
    assert "goes with no --cluster-file" in run("audit", server, *files).complaint
    assert "cannot reach" in run("audit", f"--server=http://{LOOPBACK}:{free_port()}").complaint
    assert "takes a URL such as" in run("audit", "--server=localhost").complaint


def test_a_token_is_asked_for_and_shown(schedrift, files, tmp_path):
    (token := tmp_path / "token").write_text("open-sesame\n")
    guarded = schedrift("serve", *files, f"--web.token-file={token}", until="/readyz")

    assert "a valid token is needed" in run("explain", f"--server={guarded.url}").complaint
    assert run("audit", f"--server={guarded.url}", f"--server.token-file={token}").code == 1


def test_what_the_exporter_leaves_out_is_counted_and_a_flood_of_questions_is_refused(schedrift, tmp_path):
    cluster = [node("n1"), *(refused(pod(f"p{n}", cpu=64)) for n in range(2100))]
    server = f"--server={schedrift('serve', *file_flags(tmp_path, cluster=cluster), until='/readyz').url}"

    result = run("audit", "-o=json", server)

    assert result.json["omitted"] == {"findings": 0, "unschedulable": 100}
    assert "left out 0 findings and 100 waiting pods" in result.notes
    assert "2,100 pods are pending, and the exporter explains 1,000" in run("explain", server).complaint
