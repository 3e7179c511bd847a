"""Pods that wait for others to leave the node for which they are nominated."""

from schedrift.model import Cluster, Pod, Reason
from schedrift.model.words import duration, kubectl
from schedrift.scheduling.blocker import Blocker, names

# A healthy kubelet removes a pod within seconds of the end of its grace period.
_STUCK_AFTER_SECONDS = 300


def nominated_wait(pod: Pod, cluster: Cluster) -> Blocker | None:
    """Why a pod that fits no node waits, if it has preempted others."""
    node = pod.status.nominated
    others = cluster.pods_by_node.get(node, ()) if node in cluster.nodes else ()
    victims = [
        other for other in others if other.status.terminating or other.spec.priority < pod.spec.priority
    ]
    if not victims:
        return None
    words, now = f"waits for pods to leave {node}", cluster.now or 0
    overdue = {
        victim: now - (victim.status.grace_end or now) for victim in victims if victim.status.terminating
    }
    if not (stuck := [victim for victim in overdue if overdue[victim] > _STUCK_AFTER_SECONDS]):
        return Blocker(Reason.PREEMPTING, words)
    late = f" has been terminating for {duration(max(overdue.values()))} past its grace period"
    commands = (
        kubectl("delete", "pod", "-n", one.namespace, one.name, "--force", "--grace-period=0")
        for one in stuck
    )
    return Blocker(
        Reason.PREEMPTING,
        (
            f"{words}, where ",
            names(*(victim.ref for victim in stuck)),
            late,
            "; meanwhile it preempts no other pod",
        ),
        change=f"mend the container runtime of {node}, or force the deletion with {' and '.join(commands)}",
    )
