from schedrift.manifests.fields import Field
from schedrift.manifests.submission import Context, PodSet, Shape
from schedrift.model import GroupKind


def _leader_worker_set(document: Field, _: Context) -> Shape:
    group, replicas = document.at("spec", "leaderWorkerTemplate"), document.at("spec", "replicas")
    size, leader, worker = group.at("size"), group.at("leaderTemplate"), group.at("workerTemplate")
    labels = {"leaderworkerset.sigs.k8s.io/name": document.at("metadata", "name").text()}
    pod_sets = [PodSet("main", size.number(1), worker, labels=labels)]
    if leader:
        workers = PodSet("worker", max(size.number(1) - 1, 0), worker, labels=labels)
        pod_sets = [PodSet("leader", 1, leader, labels=labels), workers]
    return Shape(
        pod_sets=pod_sets, copies=replicas.number(1), replicas=replicas, is_gang=True, has_pods_at_once=True
    )


KINDS = {GroupKind("leaderworkerset.x-k8s.io", "LeaderWorkerSet"): _leader_worker_set}
