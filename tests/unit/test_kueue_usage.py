"""A ClusterQueue's status may show each Workload in any state that it has had within the grace."""

import pytest

from schedrift.integrations.kueue.queues import CLUSTER_QUEUES, LOCAL_QUEUES, ClusterQueue, LocalQueue
from schedrift.integrations.kueue.usage import differences
from schedrift.integrations.kueue.workloads import WORKLOADS, Reservation, Workload, counted
from schedrift.model import Cluster, EarlierState, History

WAITING = Workload(local_queue="ns/q")
HOLDING = Workload(reservation=Reservation("q", (("plain", "cpu", 1000),)), is_admitted=True)
RECENT, OLD = 100, 10


@pytest.mark.parametrize(
    ("now", "before", "until", "pending", "reserving", "is_wrong"),
    [
        (None, HOLDING, RECENT, 0, 1, False),
        (None, HOLDING, OLD, 0, 1, True),
        (None, HOLDING, RECENT, 0, 2, True),
        (HOLDING, WAITING, RECENT, 1, 0, False),
        (HOLDING, WAITING, OLD, 1, 0, True),
        (WAITING, None, RECENT, 0, 0, False),
        (WAITING, None, OLD, 0, 0, True),
    ],
)
def test_a_status_that_trails(now, before, until, pending, reserving, is_wrong):
    counts = {"pending_workloads": pending, "reserving_workloads": reserving, "admitted_workloads": reserving}
    objects = {
        WORKLOADS.group_kind: {"ns/w": now} if now else {},
        LOCAL_QUEUES.group_kind: {"ns/q": LocalQueue("q")},
        CLUSTER_QUEUES.group_kind: {
            "q": ClusterQueue(counts=counts, reserved=(("plain", "cpu", 1000 * reserving),))
        },
    }
    earlier = {str(WORKLOADS.group_kind): (EarlierState("ns/w", before and counted(before), until),)}

    found = differences(
        Cluster({}, {}, custom_objects=objects, history=History(recent_from=50, earlier_states=earlier))
    )

    assert ("q" in found) == is_wrong
