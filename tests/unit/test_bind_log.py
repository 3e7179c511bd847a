"""Which binds prove a stale copy of a node, for timings that a real scheduler cannot be held to."""

import itertools
import json

import pytest

from schedrift.cluster.bind_log import BindLog
from schedrift.cluster.decode.conventions import Conventions
from schedrift.cluster.decode.node import decode_node
from schedrift.cluster.decode.pod import decode_pod
from schedrift.cluster.informer import Change
from tests.harness.objects import node, pod

GRACE = 60
OPEN = node("n1", labels={"pool": "a"})
CLOSED = {
    "cordoned": node("n1", labels={"pool": "a"}, unschedulable=True),
    "taint": node("n1", labels={"pool": "a"}, taints=[{"key": "repair", "effect": "NoSchedule"}]),
    "node_affinity": node("n1", labels={"pool": "b"}),
}


class Watch:
    def __init__(self, clock):
        self._clock, self._objects, self._versions = clock, {}, itertools.count(1)
        self.log = BindLog(clock, GRACE, self._objects.get)
        self.see(0, OPEN)
        self.log.note_first_list()

    def see(self, time, obj):
        self._clock.now, is_node = time, obj["kind"] == "Node"
        key, _, new, _ = (decode_node if is_node else decode_pod)(Conventions(), json.dumps(obj).encode())
        change = Change(
            key=key, old=self._objects.get(key), new=new, version=next(self._versions), inferred=False
        )
        self._objects[key] = new
        self.log.note_node(change) if is_node else self.log.note_pod(change, time)

    def bind(self, created, bound, **spec):
        self.see(created, pod("p", nodeSelector={"pool": "a"}, **spec))
        self.see(bound, pod("p", nodeSelector={"pool": "a"}, node="n1", **spec))

    @property
    def rules(self):
        return [each.rule for each in self.log.refused.values()]


@pytest.fixture
def watch(clock):
    return Watch(clock)


@pytest.mark.parametrize("rule", CLOSED)
def test_a_bind_long_after_the_refusal_is_stale_until_the_node_has_an_event(watch, rule):
    watch.see(10, CLOSED[rule])
    watch.bind(created=71, bound=72)
    assert watch.rules == [rule]
    watch.see(80, CLOSED[rule])
    assert watch.rules == []


def test_a_slow_bind_may_rest_on_a_decision_from_within_the_grace(watch):
    watch.see(10, CLOSED["cordoned"])
    watch.bind(created=69, bound=1000)
    assert watch.rules == []


@pytest.mark.parametrize(("touched", "rules"), [(99, ["cordoned"]), (101, [])])
def test_a_slow_bind_says_nothing_of_a_node_that_was_healed_meanwhile(watch, touched, rules):
    steps = {10: CLOSED["cordoned"], touched: CLOSED["cordoned"], 100: pod("p"), 130: pod("p", node="n1")}
    for time, obj in sorted(steps.items()):
        watch.see(time, obj)
    assert watch.rules == rules


def test_a_pod_that_tolerates_the_node_or_names_it_proves_nothing(watch):
    watch.see(10, CLOSED["cordoned"])
    watch.bind(created=100, bound=101, tolerations=[{"operator": "Exists"}])
    watch.see(102, pod("direct", node="n1"))
    assert watch.rules == []
