"""Gives the devices of one node to a pod's claims, in the order in which the scheduler tries them.

A set of devices is the bits of an int.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from schedrift.fit.devices.inventory import Offered
from schedrift.model import Release
from schedrift.model.devices import ClaimSpec, DeviceRequest

_MOST_DEVICES_OF_A_CLAIM = 32

# For a constraint, known by its claim and its position there, this has the value that its devices share.
_Shared = dict[tuple[int, int], str]


class Selection(NamedTuple):
    """The devices of a node that a request selects."""

    matching: int
    # These match too, but have a taint that the request does not tolerate.
    tainted: int = 0
    # Each pair has devices about which we cannot tell, and the cause.
    failing: tuple[tuple[int, str], ...] = ()
    unmodelled: tuple[tuple[int, str], ...] = ()

    @property
    def usable(self) -> int:
        return self.matching & ~self.tainted & ~sum(devices for devices, _ in self.unmodelled)


class BrokenConstraint(Exception):  # noqa: N818
    """A request for all devices has met one that breaks a constraint. To the scheduler, that is an error."""


def positions(devices: int) -> Iterator[int]:
    while devices:
        lowest = devices & -devices
        yield lowest.bit_length() - 1
        devices ^= lowest


class Allocator:
    def __init__(
        self,
        claims: Sequence[ClaimSpec],
        devices: Sequence[Offered],
        select: Callable[[DeviceRequest], Selection],
        release: Release,
    ) -> None:
        self._claims, self._release = claims, release
        self._requests = [(claim, request) for claim, spec in enumerate(claims) for request in spec.requests]
        self.selections = {
            request: select(request) for _, alternatives in self._requests for request in alternatives
        }
        attributes = {name for spec in claims for name in spec.match_attributes}
        cells = [dict(device.device.cells) for device in devices] if attributes else []
        self._values = {name: [cell.get(f"attributes/{name}", "") for cell in cells] for name in attributes}
        self._sorts = [self._sort(position) for position in range(len(devices))]
        self._spend: Callable[[int], None] = lambda _: None

    def allocate(self, taken: int, spend: Callable[[int], None]) -> list[int] | None:
        """The devices for each claim, or None. `spend` is told of the work, and may raise to end it."""
        self._spend = spend
        return self._meet(0, ~taken, {}, [0] * len(self._claims))

    def _meet(self, request: int, free: int, shared: _Shared, given: list[int]) -> list[int] | None:
        if request == len(self._requests):
            return given
        claim, alternatives = self._requests[request]
        for alternative in alternatives:
            devices = self._devices_before_1_36(alternative, alternatives)
            number = self._number(alternative) if devices is None else devices.bit_count()
            if not 0 < number <= _MOST_DEVICES_OF_A_CLAIM - given[claim].bit_count():
                continue
            if devices is None:
                ways = self._ways(claim, alternative, free, shared)
            else:
                ways = self._ways_before_1_36(claim, alternative, devices, alternatives[0], free, shared)
            for chosen, now_shared in ways:
                with_them = [*given[:claim], given[claim] | chosen, *given[claim + 1 :]]
                if (result := self._meet(request + 1, free & ~chosen, now_shared, with_them)) is not None:
                    return result
        return None

    def _number(self, request: DeviceRequest) -> int:
        return request.count or self.selections[request].matching.bit_count()

    def _ways(
        self, claim: int, request: DeviceRequest, free: int, shared: _Shared
    ) -> Iterator[tuple[int, _Shared]]:
        selection = self.selections[request]
        if request.count:
            return self._some(claim, request, request.count, selection.usable & free, shared)
        return self._all(claim, request, selection.matching, free, shared)

    def _devices_before_1_36(
        self, request: DeviceRequest, alternatives: Sequence[DeviceRequest]
    ) -> int | None:
        """Those releases have two faults where a later alternative asks for all devices. Else this is None.

        One is that the second alternative gets the devices of the first, if that asks for all too.
        """
        first = alternatives[0]
        if request.count or request is first or self._release >= (1, 36):
            return None
        return self.selections[first if request is alternatives[1] and not first.count else request].matching

    def _ways_before_1_36(
        self,
        claim: int,
        request: DeviceRequest,
        devices: int,
        first: DeviceRequest,
        free: int,
        shared: _Shared,
    ) -> Iterator[tuple[int, _Shared]]:
        """The other fault is that they take one of the devices, and go on with the first alternative."""
        selection = self.selections[first]
        for one, with_it in self._all(claim, request, devices & -devices, free, shared):
            if not 0 < self._number(first) <= _MOST_DEVICES_OF_A_CLAIM:
                return
            if first.count:
                rests = self._some(claim, first, first.count - 1, selection.usable & free & ~one, with_it)
            else:
                remaining = selection.matching & selection.matching - 1
                rests = self._all(claim, first, remaining, free & ~one, with_it)
            yield from ((one | rest, with_all) for rest, with_all in rests)

    def _some(
        self, claim: int, request: DeviceRequest, wanted: int, among: int, shared: _Shared
    ) -> Iterator[tuple[int, _Shared]]:
        if not wanted:
            yield 0, shared
            return
        tried = set()
        for position in positions(among):
            self._spend(3 + len(request.constraints))
            if among.bit_count() < wanted:
                return
            among ^= 1 << position
            # A device that no request or constraint tells from one already tried would fare no better.
            if self._sorts[position] not in tried:
                tried.add(self._sorts[position])
                if (with_it := self._constrained(claim, request, position, shared)) is not None:
                    for others, with_all in self._some(claim, request, wanted - 1, among, with_it):
                        yield others | 1 << position, with_all

    def _all(
        self, claim: int, request: DeviceRequest, devices: int, free: int, shared: _Shared
    ) -> Iterator[tuple[int, _Shared]]:
        selection = self.selections[request]
        for position in positions(devices):
            self._spend(3 + len(request.constraints))
            if not (selection.usable & free) >> position & 1:
                return
            if (with_it := self._constrained(claim, request, position, shared)) is None:
                raise BrokenConstraint
            shared = with_it
        yield devices, shared

    def _constrained(
        self, claim: int, request: DeviceRequest, device: int, shared: _Shared
    ) -> _Shared | None:
        for constraint in request.constraints:
            value = self._values[self._claims[claim].match_attributes[constraint]][device]
            if not value or shared.get((claim, constraint), value) != value:
                return None
            shared = shared | {(claim, constraint): value}
        return shared

    def _sort(self, device: int) -> Hashable:
        selected = (
            selection.matching >> device & 1 and 1 + (selection.tainted >> device & 1)
            for selection in self.selections.values()
        )
        faulty = (
            self._devices_before_1_36(request, listed) for _, listed in self._requests for request in listed
        )
        # Under those faults, it matters where a device stands among the others.
        position = device if any(faulty) else None
        return position, *selected, *(values[device] for values in self._values.values())
