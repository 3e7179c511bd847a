"""Where a set of claims can be allocated, kept up to date as devices are taken and freed."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import NamedTuple

from schedrift.fit.devices.allocator import Allocator, BrokenConstraint, Selection
from schedrift.fit.devices.inventory import Layout, Names
from schedrift.fit.devices.ledger import DeviceLedger
from schedrift.fit.devices.selectors import Device, DeviceSelector
from schedrift.fit.node_index import NodeSet, union
from schedrift.model import Cluster, FrozenMap
from schedrift.model.devices import ClaimSpec, DeviceRequest, Expression

TOO_COSTLY = "device claims that would take too long to evaluate"
_STEPS_FOR_A_NODE = 100_000
# This is also Kubernetes' limit for one selector, though its units differ.
_STEPS_FOR_A_SELECTOR = 1_000_000
_STEPS_TO_COMPILE, _STEPS_FOR_A_CHARACTER = 1000, 8

# All demands share what each selector has said of each device.
Selectors = dict[Expression, DeviceSelector]


class TooCostly(Exception):  # noqa: N818
    """The work is given up, and its answer is that we cannot tell."""


class Outcome(NamedTuple):
    is_met: bool = False
    # This names what could change the answer, and that we cannot evaluate.
    unknown: str = ""
    # The scheduler gives up the whole attempt when it meets such a node.
    is_error: bool = False


MET, UNMET, BROKEN_CONSTRAINT = Outcome(is_met=True), Outcome(), Outcome(is_error=True)


class Demand:
    """`pay` is asked for steps before they are taken, and raises `TooCostly` to refuse."""

    def __init__(
        self, claims: Sequence[ClaimSpec], cluster: Cluster, ledger: DeviceLedger, selectors: Selectors
    ) -> None:
        self.claims, self._cluster, self._ledger, self._selectors = claims, cluster, ledger, selectors
        self.pay: Callable[[int], None] = lambda _: None
        self._allocators: dict[int, Allocator] = {}
        self._outcomes: dict[tuple[int, int], Outcome] = {}
        self._nodes: dict[Outcome, NodeSet] = {}
        self._changes_seen: int | None = None

    def outcomes(self) -> Mapping[Outcome, NodeSet]:
        changes = self._ledger.changes
        stale = -1 if self._changes_seen is None else union(changes[self._changes_seen :])
        nodes = defaultdict(int, {outcome: nodes & ~stale for outcome, nodes in self._nodes.items()})
        self.pay(len(self.layouts) // 4 if stale else 0)
        for layout in self.layouts if stale else ():
            for taken, alike in self._ledger.by_taken(layout.nodes & stale):
                self.pay(10)
                nodes[self.outcome(layout, taken)] |= alike
        self._nodes, self._changes_seen = nodes, len(changes)
        return nodes

    @cached_property
    def met_when_free(self) -> NodeSet:
        """The nodes where the claims could be met if no device were taken."""
        return union(layout.nodes for layout in self.layouts if self.outcome(layout, 0) != UNMET)

    def layout_of(self, node: NodeSet) -> Layout:
        return next(layout for layout in self.layouts if layout.nodes & node)

    def allocator(self, layout: Layout) -> Allocator:
        if id(layout) not in self._allocators:
            self.pay(20 + self._steps_for_a_device * len(layout.devices))
            self._allocators[id(layout)] = Allocator(
                self.claims, layout.devices, partial(self._select, layout), self._cluster.least_release
            )
        return self._allocators[id(layout)]

    def allocate(self, layout: Layout, taken: int) -> list[int] | None:
        spent, pay = 0, self.pay

        def spend(steps: int) -> None:
            nonlocal spent
            pay(steps)
            if (spent := spent + steps) > _STEPS_FOR_A_NODE:
                raise TooCostly

        return self.allocator(layout).allocate(taken, spend)

    def outcome(self, layout: Layout, taken: int) -> Outcome:
        if (key := (id(layout), taken)) not in self._outcomes:
            self._outcomes[key] = self._outcome(layout, taken)
        return self._outcomes[key]

    def _outcome(self, layout: Layout, taken: int) -> Outcome:
        selections = self.allocator(layout).selections

        def doubts(part: Callable[[Selection], Sequence[tuple[int, str]]]) -> Iterator[str]:
            for request, selection in selections.items():
                looked_at = ~taken if request.count else -1
                yield from (cause for devices, cause in part(selection) if devices & looked_at)

        if cause := next(doubts(lambda selection: selection.failing), None):
            return Outcome(unknown=cause, is_error=True)
        try:
            is_met = self.allocate(layout, taken) is not None
        except BrokenConstraint:
            return BROKEN_CONSTRAINT
        return MET if is_met else Outcome(unknown=next(doubts(lambda selection: selection.unmodelled), ""))

    @cached_property
    def layouts(self) -> list[Layout]:
        inventory, names = self._ledger.inventory, self._names_read()
        is_known = inventory.has_layouts(names)
        self.pay(0 if is_known else (5 if names is not None else 100) * len(inventory.slices))
        return inventory.layouts(names)

    @cached_property
    def _requests(self) -> list[DeviceRequest]:
        return [request for claim in self.claims for options in claim.requests for request in options]

    @cached_property
    def _steps_for_a_device(self) -> int:
        return sum(
            2 + len(self._expressions(request)) + len(request.tolerations) for request in self._requests
        )

    def _names_read(self) -> Names:
        self.pay(self._steps_for_a_device)
        matched = (attribute for claim in self.claims for attribute in claim.match_attributes)
        names: dict[str, frozenset[str] | None] = {
            attribute.rpartition("/")[2]: None for attribute in matched
        }
        for selector in (
            self._selector(one) for request in self._requests for one in self._expressions(request)
        ):
            if selector.names_read is None:
                return None
            for name in selector.names_read:
                before, strings = names.get(name, frozenset()), selector.only_compared.get(name)
                names[name] = None if before is None or strings is None else before | strings
        inventory = self._ledger.inventory
        # Where an attribute has few values anyway, all selectors share their layouts.
        return FrozenMap(
            {
                name: names[name] if inventory.varies_widely(name) else None
                for name in names.keys() & inventory.attribute_names
            }
        )

    def _expressions(self, request: DeviceRequest) -> tuple[Expression, ...]:
        return (self._cluster.device_classes or {})[request.device_class].selectors + request.selectors

    def _select(self, layout: Layout, request: DeviceRequest) -> Selection:
        matching = tainted = 0
        failing, unmodelled = defaultdict[str, int](int), defaultdict[str, int](int)
        for position, (device, taints, feature) in enumerate(layout.devices):
            results = (self._evaluate(expression, device) for expression in self._expressions(request))
            result, bit = next((result for result in results if result is not True), True), 1 << position
            if isinstance(result, str):
                failing[result] |= bit
            elif result:
                matching |= bit
                if not all(
                    any(toleration.tolerates(taint) for toleration in request.tolerations) for taint in taints
                ):
                    tainted |= bit
                elif feature:
                    unmodelled[feature] |= bit
        return Selection(matching, tainted, _by_devices(failing), _by_devices(unmodelled))

    def _evaluate(self, expression: Expression, device: Device) -> bool | str:
        if device not in (selector := self._selector(expression)).results:
            if selector.steps > _STEPS_FOR_A_SELECTOR:
                raise TooCostly
            self.pay(selector.steps)
            selector.evaluate(device)
        return selector.results[device]

    def _selector(self, expression: Expression) -> DeviceSelector:
        if expression not in self._selectors:
            self.pay(_STEPS_TO_COMPILE + _STEPS_FOR_A_CHARACTER * len(expression))
            self._selectors[expression] = DeviceSelector(expression.decode())
        return self._selectors[expression]


def _by_devices(by_cause: Mapping[str, int]) -> tuple[tuple[int, str], ...]:
    return tuple((devices, cause) for cause, devices in by_cause.items())
