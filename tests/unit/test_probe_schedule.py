"""The order in which probes ask."""

from schedrift.audit.probes.schedule import Schedule
from schedrift.checks.probes.expectations import Expectation, Shape, Topic

LABELS = Expectation(Topic.LABELS, "stale")


class AnyCluster:
    def shape(self, expectation):
        return Shape(expectation.topic, is_accepted=True)

    def label_keys(self, _):
        return ()


def room(node):
    return Expectation(Topic.HAS_ROOM, node)


def ask(schedule):
    batch = schedule.next(AnyCluster(), lambda _: True)
    return batch and batch.expectations


def test_new_bisections_about_room_do_not_hold_up_one_about_labels():
    schedule, asked = Schedule(), []
    schedule.bisect([LABELS])

    for number in range(2):
        schedule.bisect([room(f"a{number}")], [room(f"b{number}")])
        asked.append(ask(schedule))

    assert [LABELS] in asked


def test_an_expectation_waits_only_in_its_newest_half():
    schedule = Schedule()

    schedule.bisect([room("a"), room("b")], [room("c")])
    schedule.bisect([room("c")], [room("a")])

    assert [ask(schedule) for _ in range(4)] == [[room("a")], [room("c")], [room("b")], None]
