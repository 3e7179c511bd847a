"""A ClusterQueue's status may show each Workload in any state that it has had within the grace."""

import random

import pytest

from schedrift.integrations.kueue.queues import CLUSTER_QUEUES, LOCAL_QUEUES, ClusterQueue, LocalQueue
from schedrift.integrations.kueue.usage import Tally, differences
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


def busy_queue(dice, *, lag, ghosts):
    """One Workload comes or goes each second, and the status follows."""
    holding, changes, totals = set(), [], []
    for second in range(120):
        key = f"ns/w{dice.randrange(20)}"
        changes.append(EarlierState(key, counted(HOLDING) if key in holding else None, second))
        holding ^= {key}
        totals.append(len(holding) + ghosts)

    def queue(reserving):
        return ClusterQueue(counts={"reserving_workloads": reserving})

    shown = ([ghosts] * (lag + 1) + totals)[:121]
    objects = {
        WORKLOADS.group_kind: dict.fromkeys(holding, HOLDING),
        LOCAL_QUEUES.group_kind: {},
        CLUSTER_QUEUES.group_kind: {"q": queue(shown[-1])},
    }
    earlier = {
        str(WORKLOADS.group_kind): tuple(changes),
        str(CLUSTER_QUEUES.group_kind): tuple(
            EarlierState("q", (("reserving_workloads", each),), second)
            for second, each in enumerate(shown[:-1])
        ),
    }
    history = History(recent_from=59, earlier_states=earlier)
    return differences(Cluster({}, {}, now=119, custom_objects=objects, history=history))


@pytest.mark.parametrize("lag", [0, 1, 2, 3, 4, 5, 10, 30, 55])
def test_a_busy_queue_whose_status_only_trails_is_sound(lag):
    assert not any(busy_queue(random.Random(seed), lag=lag, ghosts=0) for seed in range(100))


@pytest.mark.parametrize("ghosts", [1, 3])
def test_a_ghost_in_a_busy_queue_is_found(ghosts):
    found = [busy_queue(random.Random(seed), lag=1, ghosts=ghosts) for seed in range(100)]

    assert {each["q"].excess("reserving_workloads") for each in found} == {ghosts}


def holding_cpus(cpus):
    return Workload(reservation=Reservation("q", (("plain", "cpu", 1000 * cpus),)), is_admitted=True)


def queue_of(workloads):
    cpu = sum(workload.reservation.usage[0][2] for workload in workloads)
    counts = dict.fromkeys(("reserving_workloads", "admitted_workloads"), len(workloads))
    return ClusterQueue(counts=counts, reserved=(("plain", "cpu", cpu),))


def with_a_missed_deletion(dice, changes_a_second, stalled_seconds):
    """Kueue misses the deletion of `ns/ghost` at second 100, and its status stands still from second 160."""
    ghost, holding, changes, statuses = holding_cpus(2), {}, [], []
    for second in range(280):
        for _ in range(changes_a_second):
            if dice.randrange(20) < len(holding):
                key = dice.choice(sorted(holding))
                changes.append(EarlierState(key, counted(holding.pop(key)), second))
            else:
                holding[key := f"ns/w{len(changes)}"] = holding_cpus(dice.randint(1, 4))
                changes.append(EarlierState(key, None, second))
        if second == 100:
            changes.append(EarlierState("ns/ghost", counted(ghost), second))
        statuses.append(queue_of([*holding.values(), ghost]))
    *shown, last = statuses[:1] * 2 + statuses[:-1]
    shown[160 : 160 + stalled_seconds] = [shown[160]] * stalled_seconds
    objects = {WORKLOADS.group_kind: holding, CLUSTER_QUEUES.group_kind: {"q": last}}
    earlier = {
        str(WORKLOADS.group_kind): tuple(changes),
        str(CLUSTER_QUEUES.group_kind): tuple(
            EarlierState("q", tuple(queue.figures.items()), second) for second, queue in enumerate(shown)
        ),
    }
    history = History(recent_from=219, earlier_states=earlier)
    return Cluster({}, {}, now=279, custom_objects=objects | {LOCAL_QUEUES.group_kind: {}}, history=history)


@pytest.mark.parametrize(("changes_a_second", "stalled_seconds"), [(1, 0), (1, 8), (3, 0), (3, 8)])
def test_a_ghost_in_a_busy_queue_is_among_the_ten_likeliest(changes_a_second, stalled_seconds):
    for seed in range(20):
        cluster = with_a_missed_deletion(random.Random(seed), changes_a_second, stalled_seconds)

        assert ("ns/ghost", False) in Tally(cluster).likely_ghosts(differences(cluster)["q"])[:10], seed
