"""Which missed events can account for the counts in one refusal."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from schedrift.checks.refusals.counts import Counts, Range


class Narrowed(NamedTuple):
    # One of each of these sets was missed. They are all of one node.
    certain: list[list[int]]
    possible: set[int]


def accounts_for(gap: Counts, shifts: Iterable[Counts]) -> bool:
    """`gap` says by how much each count differs from that of a sound cache."""
    return _meets(gap, _sum(shifts))


def narrow(gap: Counts, events: Mapping[int, tuple[str, Counts]], given: Collection[int]) -> Narrowed | None:
    """A node has at most one of its events missed. Returns None if no choice of them gives the counts.

    This strikes out each choice that fails whatever the other nodes do, until no more can be struck out.
    """
    choices = defaultdict[str, dict[int | None, Counts]](lambda: {None: {}})
    for number, (node, shift) in events.items():
        choices[node][number] = shift
    choices.update({events[number][0]: {number: events[number][1]} for number in given})
    while True:
        spans = {node: _span(own.values()) for node, own in choices.items()}
        whole, before = _sum(spans.values()), sum(map(len, choices.values()))
        for node, own in choices.items():
            without = {name: Range(-least, -most) for name, (least, most) in spans[node].items()}
            choices[node] = {key: one for key, one in own.items() if _meets(gap, _sum((whole, without, one)))}
        if not (all(choices.values()) and _meets(gap, whole)):
            return None
        if before == sum(map(len, choices.values())):
            left = [([key for key in own if key is not None], None in own) for own in choices.values()]
            certain = [numbers for numbers, may_be_sound in left if not may_be_sound]
            return Narrowed(certain, {number for numbers, _ in left for number in numbers})


def narrows_the_gap(shift: Counts, gap: Counts) -> bool:
    return any(
        (gap[name].least > 0 and most > 0) or (gap[name].most < 0 and least < 0)
        for name, (least, most) in shift.items()
        if name in gap
    )


def _meets(gap: Counts, total: Counts) -> bool:
    pairs = ((wanted, total.get(name, Range())) for name, wanted in gap.items())
    return all(wanted.least <= one.most and one.least <= wanted.most for wanted, one in pairs)


def _sum(shifts: Iterable[Counts]) -> Counts:
    total = dict[str, Range]()
    for name, (least, most) in (item for shift in shifts for item in shift.items()):
        so_far = total.get(name, Range())
        total[name] = Range(so_far.least + least, so_far.most + most)
    return total


def _span(shifts: Collection[Counts]) -> Counts:
    ranges = {name: [one.get(name, Range()) for one in shifts] for shift in shifts for name in shift}
    return {name: Range(min(own)[0], max(one.most for one in own)) for name, own in ranges.items()}
