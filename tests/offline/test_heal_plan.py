"""The plan that `heal` prints for saved files, and the advice that leads to it."""

from tests.harness.objects import node, pod, pod_group, queue, volcano_pod
from tests.offline.kit.cli import audit, run
from tests.offline.kit.dumps import kube_counts, kube_dump, volcano_json
from tests.offline.kit.recordings import RECORDINGS
from tests.offline.kit.shapes import finished, recreated, system_pod

TRAIN = "--volcano.node-selector=train:true"


def plan(cluster, *flags, **files):
    result = run("heal", "-o=json", *flags, cluster=cluster, **files)
    assert result.code == 0
    return {
        f"{each['kind']} {each['object'].removeprefix('default/')}": each["action"] for each in result.json
    }


def test_a_replaced_pod_is_touched_unless_kube_scheduler_would_exit():
    nodes, old = [node("n1"), node("n2")], pod("db", node="n1")
    same_node, other_node = ([*nodes, recreated(pod("db", node=name))] for name in ("n1", "n2"))

    assert set(plan(same_node, kube_scheduler=kube_dump(*nodes, old)).values()) == {"touch"}
    assert set(plan(other_node, kube_scheduler=kube_dump(*nodes, old)).values()) == {"none"}
    assert set(plan(other_node, volcano=volcano_json(*nodes, old)).values()) == {"touch"}
    both = {"volcano": volcano_json(*nodes, old), "kube_scheduler": kube_dump(*nodes, old)}
    assert set(plan(other_node, **both).values()) == {"none"}


def test_only_volcano_hears_of_a_finished_pod():
    cached = [node("n1"), pod("job", node="n1")]
    cluster = [node("n1"), finished(cached[1])]

    assert plan(cluster, volcano=volcano_json(*cached)) == {"pod_ghost job": "touch"}
    assert plan(cluster, kube_scheduler=kube_dump(*cached)) == {"pod_ghost job": "none"}


def test_a_deselected_node_is_fenced_once():
    cluster, selected = [node("lent"), pod("web", node="lent")], {"labels": {"train": "true"}}
    cached, fenced = (
        volcano_json(node("lent", **selected, **spec), cluster[1]) for spec in ({}, {"unschedulable": True})
    )

    assert plan(cluster, TRAIN, volcano=cached) == {"node_deselected_idle lent": "fence"}
    assert plan(cluster, TRAIN, volcano=fenced) == {"node_deselected_idle lent": "none"}
    assert audit(cluster, TRAIN, volcano=fenced).code == 0


def test_a_count_names_nothing_to_write_to():
    assert plan([node("n1"), pod("web", node="n1")], kube_scheduler=kube_counts(2, 1)) == {
        "cache_size nodes": "none"
    }


def test_one_run_is_bounded():
    cluster = [node("n1"), pod("web", node="n1")]
    actions = plan(cluster, kube_scheduler=kube_dump(*cluster, *(node(f"gone-{n}") for n in range(205))))

    assert sorted(actions.values()) == ["none"] * 5 + ["stand_in"] * 200


def test_apply_needs_a_live_cluster_and_is_never_read_from_a_variable(monkeypatch):
    cluster = [node("n1"), pod("web", node="n1")]
    assert "needs a live cluster" in run("heal", "--apply", cluster=cluster).complaint
    monkeypatch.setenv("SCHEDRIFT_APPLY", "true")
    assert run("heal", cluster=cluster).out.endswith("There is nothing to heal.\n")


def test_remedies_give_the_gentle_way_then_the_real_restart_and_warn_of_a_gang():
    leader = system_pod(
        "vc-7d9", "volcano-system", {"app": "volcano-scheduler"}, "--node-selector=train:true"
    )
    member = volcano_pod("train-0", "train", node="lent")
    cluster = [node("lent"), leader, member, pod_group("train"), queue("default")]

    result = audit(cluster, volcano=volcano_json(node("lent", labels={"train": "true"}), member))

    advice = (
        "Fence the node with `schedrift heal --apply`. If that fails: Restart volcano: "
        "delete the leader's pod, with `kubectl delete pod -n volcano-system vc-7d9`. "
        "Move its pods only afterwards"
    )
    assert result.finding("node_deselected_busy")["remedy"].startswith(advice)
    assert advice in result.finding("outside_scope")["remedy"]
    assert "member of the gang default/train" in result.finding("outside_scope")["remedy"]


def test_a_starved_job_is_touched_unless_known_drift_may_be_its_cause():
    assert plan(RECORDINGS / "cases/lost-queue-update.json") == {"job_starved next": "touch"}
    assert plan(RECORDINGS / "cases/volcano-dead.json") == {"quota_usage a": "touch"}
