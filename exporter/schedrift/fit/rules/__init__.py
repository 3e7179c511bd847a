"""One rule a file. Each takes a pod and the board, and yields its objections and doubts."""

from collections.abc import Callable, Iterator

from schedrift.fit.board import Board
from schedrift.fit.objection import Doubt, Objection
from schedrift.fit.rules import (
    cordon,
    host_ports,
    node_affinity,
    pod_affinity,
    pod_anti_affinity,
    resources,
    spread,
    taints,
    volumes,
)
from schedrift.model.pod import Pod
from schedrift.model.waiting import Reason

RULES: dict[Reason, Callable[[Pod, Board], Iterator[Objection | Doubt]]] = {
    Reason.CORDONED: cordon.judge,
    Reason.TAINT: taints.judge,
    Reason.NODE_AFFINITY: node_affinity.judge,
    Reason.HOST_PORT: host_ports.judge,
    Reason.RESOURCES: resources.judge,
    Reason.VOLUME: volumes.judge,
    Reason.TOPOLOGY_SPREAD: spread.judge,
    Reason.POD_AFFINITY: pod_affinity.judge,
    Reason.POD_ANTI_AFFINITY: pod_anti_affinity.judge,
}
