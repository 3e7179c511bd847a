import pytest

from tests.differential.advice import follow_all
from tests.differential.clusters import random_cluster
from tests.differential.comparison import compare
from tests.differential.oracle import judge
from tests.harness import objects

SEEDS = (6, 7)

# kube-scheduler's words for each rule.
REFUSALS = (
    "were unschedulable",
    "untolerated taint",
    "didn't match Pod's node affinity/selector",
    "didn't have free ports",
    "Insufficient cpu",
    "Insufficient memory",
    "Insufficient nvidia.com/gpu",
    "Too many pods",
    "unbound immediate PersistentVolumeClaims",
    "didn't match PersistentVolume's node affinity",
    "no available volume zone",
    "didn't match pod topology spread constraints",
    "didn't match pod affinity rules",
    "didn't match pod anti-affinity rules",
    "didn't satisfy existing pods anti-affinity rules",
)


@pytest.mark.parametrize("seed", SEEDS)
def test_explain_finds_the_nodes_that_kube_scheduler_finds(seed, tmp_path):
    cluster = random_cluster(seed, waiting=250)
    stored, rulings = judge(cluster, tmp_path)

    outcomes = compare(objects.save(tmp_path / "cluster.json", stored), cluster.node_names, rulings)

    assert [str(outcome) for outcome in outcomes if not outcome.agrees] == []
    # Agreement is worth something only on a cluster that puts every rule to work.
    assert len(outcomes) == 250
    assert {outcome.answer["verdict"] for outcome in outcomes} == {"fits", "unschedulable"}
    said = "\n".join(ruling.message for ruling in rulings.values())
    assert [refusal for refusal in REFUSALS if refusal not in said] == []


@pytest.mark.parametrize("seed", [2, 5])
def test_following_the_smallest_change_gets_the_pod_bound(seed, tmp_path):
    counts, unbound = follow_all(seed, tmp_path)

    assert unbound == []
    assert counts["pods"] >= 20
    assert counts.keys() >= {"drop_affinity", "drop_requirements", "mend_claim"}
