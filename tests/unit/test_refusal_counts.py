"""Reading a refusal's counts, and narrowing a difference down to the events that were missed."""

import itertools
import random
from types import SimpleNamespace

import pytest

from schedrift.checks.refusals.counts import Missed, Range
from schedrift.checks.refusals.evidence import Evidence
from schedrift.checks.refusals.narrowing import narrow
from schedrift.integrations.kube_scheduler.refusals import tally
from schedrift.model import Refusal, Tally

ZEROS = {"taint": 0, "node_affinity": 0, "cordoned": 0}


def counted(message, release=(1, 34)):
    found = tally(Refusal("Unschedulable", message), release)
    return found and found.counts


@pytest.mark.parametrize(
    ("message", "counts"),
    [
        (
            "0/9 nodes are available: 1 node(s) had untolerated taint {a: b}, "
            "2 node(s) had untolerated taint {c: }, 6 Insufficient nvidia.com/gpu. "
            "preemption: 0/9 nodes are available: 9 No preemption victims found.",
            {"nodes": 9, "taint": 3, "nvidia.com/gpu": 6},
        ),
        (
            "0/3 nodes are available: 1 node(s) were unschedulable, 2 Too many pods.",
            {"nodes": 3, "cordoned": 1},
        ),
    ],
)
def test_counts_are_read_by_their_cause(message, counts):
    assert counted(message) == ZEROS | counts


@pytest.mark.parametrize(
    "message",
    [
        "",
        "0/3 nodes are available: 3 node(s) displease our plugin.",
        "0/3 nodes are available: pod has unbound claims.",
    ],
)
def test_unknown_words_prove_nothing(message):
    assert counted(message) is None


def test_an_old_release_gives_only_its_total_and_cordons():
    assert counted("0/3 nodes are available: 3 Insufficient cpu.", (1, 18)) == {"nodes": 3, "cordoned": 0}


@pytest.mark.parametrize("seed", range(20))
def test_narrowing_keeps_each_choice_that_gives_the_counts(seed):
    chance = random.Random(seed)
    shifts = [[chance.choice((-1, 0, 0, 1)) for _ in "abc"] for _ in range(6)]

    def total(chosen):
        return [sum(shifts[number][place] for number in chosen) for place in range(3)]

    def exactly(amounts):
        return {name: Range(amount, amount) for name, amount in zip("abc", amounts, strict=True)}

    gap = total(chance.sample(range(6), 2))
    choices = (chosen for size in range(7) for chosen in itertools.combinations(range(6), size))
    right = [{*chosen} for chosen in choices if total(chosen) == gap]

    found = narrow(
        exactly(gap), {number: (f"n{number}", exactly(one)) for number, one in enumerate(shifts)}, ()
    )

    assert found.possible >= set.union(*right)
    assert all(not chosen.isdisjoint(numbers) for numbers in found.certain for chosen in right)


class Counting:
    """A sound cache has so many nodes, and would have one more if it had missed the deletion of `gone`."""

    settled = (Missed("gone", 1),)

    def __init__(self, least, most):
        self.of = lambda _: {"nodes": Range(least, most)}

    def shift(self, *_):
        return {"nodes": Range(1, 1)}


@pytest.mark.parametrize(("stated", "later", "is_kept"), [(10, (8, 12), True), (9, (9, 9), False)])
def test_only_counts_that_rule_it_out_clear_an_event_that_two_namespaces_showed(stated, later, is_kept):
    evidence = Evidence()

    for nodes, sound in ((10, Counting(9, 9)), (stated, Counting(*later))):
        for team in ("nlp", "vision"):
            evidence.judge(SimpleNamespace(namespace=team), Tally({"nodes": nodes}), sound, (), 100)

    assert [case.missed.node for case in evidence.cases] == ["gone"] * is_kept


@pytest.mark.parametrize(("stated", "later", "unproven"), [(10, (8, 12), {"gone"}), (9, (9, 9), set())])
def test_after_an_event_of_its_node_it_ends_and_only_narrow_counts_prove_that(stated, later, unproven):
    evidence = Evidence()
    for team in ("nlp", "vision"):
        evidence.judge(SimpleNamespace(namespace=team), Tally({"nodes": 10}), Counting(9, 9), (), 100)
    evidence.age(110, lambda _: True, 120)

    for team in ("nlp", "vision"):
        evidence.judge(SimpleNamespace(namespace=team), Tally({"nodes": stated}), Counting(*later), (), 120)

    assert (evidence.cases, evidence.unproven) == ([], unproven)
