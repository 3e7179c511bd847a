"""The states of confirmation, with a grace of 60 s."""

import pytest

from schedrift.audit import confirmer as confirmation
from schedrift.audit.confirmer import Confirmer, Observation
from schedrift.model import ConfirmationRule, Fact, Finding, Kind, Subject
from tests.unit.fakes import START_OF_WALL_CLOCK

NODE, PODS = Fact(Subject.NODE, "n"), Fact(Subject.PODS_ON_NODE, "n")


def ghost(name="n", **rule):
    rule = ConfirmationRule(**{"unchanged_throughout": (NODE,)} | rule)
    return Finding.of_node(Kind.NODE_GHOST, "volcano", name, message="", remedy="", basis=rule)


class Source:
    def __init__(self, clock):
        self.changed_at = {}
        self._clock = clock
        self.confirmer = Confirmer(
            lambda _: 60, lambda fact, since: self.changed_at.get(fact, -9) > since, clock
        )

    def report(self, at, *differences, agreed=(NODE, PODS), kinds=(Kind.NODE_GHOST,), run="first"):
        """Returns the objects of the findings that stand afterwards."""
        self._clock.now = at
        self.confirmer.observe(Observation(differences, set(kinds), at - 1, at, run))
        self.confirmer.confirm(set(agreed))
        return [finding.object for finding in self.confirmer.confirmed.values()]


@pytest.fixture
def source(clock):
    return Source(clock)


def test_a_difference_is_confirmed_at_the_end_of_the_grace_and_dated_from_its_start(source):
    assert [source.report(at, ghost()) for at in (10, 69, 70)] == [[], [], ["n"]]
    assert [finding.since for finding in source.confirmer.confirmed.values()] == [START_OF_WALL_CLOCK + 10]


def test_a_finding_that_is_withdrawn_needs_a_whole_grace_to_come_back(source):
    for at in (0, 60):
        source.report(at, ghost(), ghost("other"))

    source.confirmer.withdraw(Kind.NODE_GHOST, {"n"})

    standing = [source.report(at, ghost(), ghost("other")) for at in (70, 129, 130)]
    assert standing == [["other"], ["other"], ["other", "n"]]


def test_a_difference_that_one_report_shows_by_chance_can_ask_for_more_of_them(source):
    assert [source.report(at, ghost(least_reports=4)) for at in (0, 60, 90, 120)] == [[], [], [], ["n"]]


def test_time_alone_confirms_nothing(source, clock):
    source.report(0, ghost())
    clock.now = 3600
    source.confirmer.confirm({NODE})

    assert source.confirmer.confirmed == {}


def test_a_clean_report_starts_the_grace_again(source):
    source.report(0, ghost())
    source.report(30)

    assert [source.report(at, ghost()) for at in (60, 119, 120)] == [[], [], ["n"]]


def test_a_change_to_the_object_starts_the_grace_again(source):
    source.report(0, ghost())
    source.changed_at[NODE] = 30

    assert [source.report(at, ghost()) for at in (60, 119, 120)] == [[], [], ["n"]]


def test_a_restart_of_the_scheduler_starts_the_grace_again(source):
    source.report(0, ghost())

    assert [source.report(at, ghost(), run="second") for at in (60, 120)] == [[], ["n"]]


def test_a_report_around_which_the_pods_changed_neither_counts_nor_clears(source):
    total = ghost(unchanged_throughout=(), unchanged_around_report=(PODS,))
    source.report(0, total)
    source.changed_at[PODS] = 59.5

    assert [source.report(at, total) for at in (60, 61)] == [[], ["n"]]


def test_reports_with_no_fingerprint_in_common_show_different_faults(source):
    seen = [(0, "ab"), (30, "bc"), (60, "c"), (120, "cd")]

    assert [source.report(at, ghost(fingerprints=frozenset(marks))) for at, marks in seen] == [
        [],
        [],
        [],
        ["n"],
    ]


def test_a_direct_read_must_agree(source):
    source.report(0, ghost())

    assert source.report(60, ghost(), agreed=()) == []
    assert source.report(61, ghost()) == ["n"]


def test_extra_grace_is_added(source):
    assert [source.report(at, ghost(extra_grace=300)) for at in (0, 359, 360)] == [[], [], ["n"]]


@pytest.mark.parametrize(
    ("later", "stands"),
    [({}, []), ({"kinds": [Kind.CACHE_SIZE]}, ["n"]), ({"kinds": [Kind.CACHE_SIZE], "run": "second"}, [])],
    ids=["a clean report", "a report that cannot show it", "a new run"],
)
def test_what_clears_a_finding(source, later, stands):
    source.report(0, ghost())
    source.report(60, ghost())

    assert source.report(90, **later) == stands


def test_only_the_suspects_of_the_first_report_may_be_older_than_we_are(source):
    source.report(0, ghost("old"))
    source.report(30, ghost("old"), ghost("new"))

    assert [suspect.finding.object for suspect in source.confirmer.from_first_report] == ["old"]


def test_one_instant_confirms_all_but_what_is_normal_briefly(source):
    differences = [ghost("lasting"), ghost("binding", is_normal_briefly=True)]
    source.confirmer.accept(Observation(differences, {Kind.NODE_GHOST}, 0, 0))

    assert [finding.object for finding in source.confirmer.confirmed.values()] == ["lasting"]


def test_differences_past_the_limit_are_counted_and_push_none_out(source, monkeypatch):
    monkeypatch.setattr(confirmation, "MOST_DIFFERENCES", 2)
    source.report(0, ghost("a"), ghost("b"))

    assert source.report(60, *map(ghost, "cdab")) == ["a", "b"]
    assert source.confirmer.over_limit == {("volcano", Kind.NODE_GHOST): 2}


def test_the_grace_starts_again_while_the_first_reports_backlog_drains(source):
    seen = [(0, "nab"), (60, "nbx"), (120, "nxy"), (179, "nyz"), (180, "nz")]

    assert [source.report(at, ghost(backlog=frozenset(pods))) for at, pods in seen] == [[], [], [], [], ["n"]]
