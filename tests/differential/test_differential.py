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
    "didn't find available persistent volumes to bind",
    "did not have enough free storage",
    "exceed max volume count",
    "ReadWriteOncePod",
    "cannot allocate all claims",
    "resourceclaim not available on the node",
    "didn't match pod topology spread constraints",
    "didn't match pod affinity rules",
    "didn't match pod anti-affinity rules",
    "didn't satisfy existing pods anti-affinity rules",
)


def test_explain_finds_the_nodes_that_kube_scheduler_finds(tmp_path_factory):
    outcomes = []
    for seed in SEEDS:
        cluster, folder = random_cluster(seed, waiting=250), tmp_path_factory.mktemp("cluster")
        stored, rulings = judge(cluster, folder)

        outcomes += compare(objects.save(folder / "cluster.json", stored), cluster.node_names, rulings)

    assert [str(outcome) for outcome in outcomes if not outcome.agrees] == []
    # Agreement is worth something only on clusters that put every rule to work.
    assert len(outcomes) == 500
    assert {outcome.answer["verdict"] for outcome in outcomes} == {"fits", "unschedulable"}
    said = "\n".join(outcome.ruling.message for outcome in outcomes)
    assert [refusal for refusal in REFUSALS if refusal not in said] == []


def test_following_the_smallest_change_gets_the_pod_bound(tmp_path):
    counts, unbound = follow_all(2, tmp_path)

    assert unbound == []
    assert counts["pods"] >= 20
    assert counts.keys() >= {"drop_affinity", "drop_requirements", "mend_claim"}
