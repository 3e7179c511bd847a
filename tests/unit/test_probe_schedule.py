"""The order in which probes ask."""

import random

import pytest

from schedrift.audit.probes.schedule import Schedule
from schedrift.checks.probes.expectations import Expectation, Shape, Topic


class Cluster:
    """Nodes share a probe if they have equal room."""

    def __init__(self, room=None):
        self.room = room or {}

    def shape(self, expectation):
        return Shape(expectation.topic, True, requests=(("cpu", self.room.get(expectation.node, 1)),))

    def label_keys(self, _):
        return ()


def room(*nodes):
    return [Expectation(Topic.HAS_ROOM, str(node)) for node in nodes]


def probe(schedule, cluster, stale):
    """Answers the next probe. Returns the nodes that it shows to be stale, or None if none is due."""
    if not (batch := schedule.next(cluster, lambda _: True)):
        return None
    nodes = {expectation.node for expectation in batch.expectations}
    schedule.changed_room.add(schedule.note(batch.expectations, len(nodes & stale)))
    return nodes if nodes <= stale else set()


def test_mixed_answers_about_room_do_not_hold_up_one_about_labels():
    schedule, topics = Schedule(), []
    schedule.note([Expectation(Topic.LABELS, name) for name in "abcd"], 1)

    for number in range(2):
        schedule.note(room(f"a{number}", f"b{number}"), 1)
        topics.append(schedule.next(Cluster(), lambda _: True).shape.topic)

    assert Topic.LABELS in topics


@pytest.mark.parametrize("stale", [{"0"}, {"127"}, {"5", "64", "65"}])
def test_on_a_quiet_cluster_it_bisects_and_comes_to_rest(stale):
    schedule = Schedule()
    schedule.changed_room.add(room(*range(128)))

    shown = [probe(schedule, Cluster(), stale) for _ in range(1 + 2 * 7 * len(stale))]

    assert set().union(*filter(None, shown)) == stale
    assert probe(schedule, Cluster(), stale) is None


@pytest.mark.parametrize("seed", range(3))
def test_stale_nodes_are_singled_out_though_every_node_s_room_changes_between_probes(seed):
    dice, schedule, names = random.Random(seed), Schedule(), [str(number) for number in range(170)]
    stale, shown = set(dice.sample(names, 10)), set()

    # To ask each node alone would take 170 probes.
    for _ in range(85):
        schedule.changed_room.add(room(*(name for name in names if name not in shown)))
        shown |= probe(schedule, Cluster({name: dice.randrange(12) for name in names}), stale)

    assert shown == stale
