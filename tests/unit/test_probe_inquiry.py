"""What probes ask next, of a cache whose answers the test gives."""

from schedrift.audit.probes.inquiry import Inquiry
from schedrift.checks.probes.expectations import Expectation, Expectations, Topic
from schedrift.model import Answer, Cluster, FrozenMap, History, Kind, Node

LABELS = FrozenMap({f"key-{number}": "a" for number in range(32)})
STALE = Expectation(Topic.LABELS, "stale", ("key-7",))


def inquiry(history=None):
    nodes = {name: Node(name, LABELS, FrozenMap()) for name in ("sound", "stale")}
    return Inquiry(Expectations(Cluster(nodes, {}, history=history or History())), lambda *_: False)


def ask(inquiry, is_due=()):
    """The cache has missed a change of one label. Returns what was asked."""
    if batch := inquiry.next(0, dict(is_due), may_sweep=False):
        nodes = inquiry.question(batch).nodes
        refusing = "key-7" in {requirement.key for requirement in nodes.get("stale", ())}
        inquiry.judge(batch, Answer(len(nodes) - refusing, cached_nodes=2), 0)
    return batch and batch.expectations


def probes_to_find_it(inquiry):
    return next(number for number in range(1, 50) if ask(inquiry) and inquiry.unmet)


def test_a_label_that_was_seen_to_change_is_tried_first():
    unseen, seen = inquiry(), inquiry(History(relabels={"stale": {"key-7": 1}}))

    # Five halvings lead from 32 labels to one, and one of them is needed either way.
    assert probes_to_find_it(seen) <= probes_to_find_it(unseen) - 4
    assert [*seen.unmet] == [*unseen.unmet] == [STALE]


def test_a_suspect_is_asked_about_again_only_when_its_grace_is_over():
    asking = inquiry()
    while ask(asking):
        pass
    asking.schedule.unmet.add(asking.unmet)

    assert ask(asking, {(Kind.NODE_LABELS, "stale"): False}) is None
    assert ask(asking, {(Kind.NODE_LABELS, "stale"): True}) == [STALE]
