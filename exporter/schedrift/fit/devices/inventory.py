"""The devices that each node can reach."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from schedrift.fit.devices.selectors import Device
from schedrift.fit.node_index import NodeIndex, NodeSet
from schedrift.model import Cluster, FrozenMap, Taint, kinds
from schedrift.model.devices import STRING, Column, DeviceId, DeviceTaintRule, ResourceSlice

# These are the names of some attributes, each with the only strings that it is compared with, if it has any.
# None stands for all attributes.
Names = FrozenMap[frozenset[str] | None] | None
# No selector that is only a comparison can spell this string.
_ANY_OTHER = f"{STRING} "
_FEW_COLUMNS = 16


class Offered(NamedTuple):
    """A device, with only the attributes that some claims read."""

    device: Device
    taints: tuple[Taint, ...]
    unmodelled: str


class Layout(NamedTuple):
    """Nodes whose devices are alike, one by one."""

    nodes: NodeSet
    devices: tuple[Offered, ...]


class Inventory:
    """A slice is known by its position in `slices`."""

    def __init__(self, cluster: Cluster, nodes: NodeIndex) -> None:
        self.slices: list[ResourceSlice] = []
        self.in_unsettled_pools: NodeSet = 0
        self._nodes = nodes
        self._local: dict[str, list[int]] = defaultdict(list)
        self._shared: dict[int, NodeSet] = {}
        self._pools: dict[tuple[str, str], list[int]] = {}
        taint_rules = cluster.custom_objects.get(kinds.DEVICE_TAINT_RULE, {})
        self._rules: Sequence[DeviceTaintRule] = [*taint_rules.values()]
        self._layouts: dict[Names, list[Layout]] = {}
        self._columns_counted: dict[str, int] = {}
        for pool, slices in _newest_pools(cluster.custom_objects.get(kinds.RESOURCE_SLICE, {})):
            self._pools[pool] = [*map(self._add, slices)]
            names = [name for piece in slices for name in piece.names]
            if len(slices) != slices[0].slices_in_pool or len(names) > len({*names}):
                for position in self._pools[pool]:
                    self.in_unsettled_pools |= self.reaching(position)
        self.attribute_names = {_name(key) for keys in {piece.keys for piece in self.slices} for key in keys}

    def local(self, node: str) -> Sequence[int]:
        return self._local.get(node, ())

    def on(self, node: str) -> list[int]:
        """The slices that the node can reach, its own first."""
        bit = self._nodes.named([node]) if self._shared else 0
        return [*self.local(node), *(position for position, nodes in self._shared.items() if nodes & bit)]

    def ids(self, node: str) -> list[DeviceId]:
        slices = (self.slices[position] for position in self.on(node))
        return [(piece.driver, piece.pool, name) for piece in slices for name in piece.names]

    def reaching(self, position: int) -> NodeSet:
        return self._shared.get(position) or self._nodes.named([self.slices[position].node])

    def locate(self, device: DeviceId) -> tuple[int, int] | None:
        """The device's slice, and its position there."""
        for position in self._pools.get(device[:2], ()):
            if device[2] in (names := self.slices[position].names):
                return position, names.index(device[2])
        return None

    def varies_widely(self, name: str) -> bool:
        if name not in self._columns_counted:
            only = FrozenMap[frozenset[str] | None]({name: None})
            self._columns_counted[name] = len({_columns(piece, only) for piece in self.slices})
        return self._columns_counted[name] > _FEW_COLUMNS

    def has_layouts(self, names: Names) -> bool:
        return names in self._layouts

    def layouts(self, names: Names) -> list[Layout]:
        if names not in self._layouts:
            looks = [self._look(piece, names) for piece in self.slices]

            def look_of(position: int) -> object:
                return position if position in self._shared else looks[position]

            groups = self._nodes.grouped(lambda node: tuple(map(look_of, self.on(node.name))))
            self._layouts[names] = [
                Layout(nodes, tuple(self._offered(self._nodes.first(nodes).name, names)))
                for nodes in groups.values()
            ]
        return self._layouts[names]

    def _add(self, found: ResourceSlice) -> int:
        position = len(self.slices)
        self.slices.append(found)
        if found.node:
            self._local[found.node].append(position)
        else:
            terms = found.node_terms
            self._shared[position] = self._nodes.all if terms is None else self._nodes.matching_any(terms)
        return position

    def _look(self, found: ResourceSlice, names: Names) -> object:
        return found.driver, len(found.names), _columns(found, names), self._taints(found), found.unmodelled

    def _taints(self, found: ResourceSlice) -> tuple[tuple[int, Taint], ...]:
        by_rules = (
            (position, rule.taint)
            for rule in self._rules
            if rule.selector
            and rule.selector[0] in ("", found.driver)
            and rule.selector[1] in ("", found.pool)
            for position, name in enumerate(found.names)
            if rule.selector[2] in ("", name)
        )
        return *found.taints, *by_rules

    def _offered(self, node: str, names: Names) -> Iterator[Offered]:
        for found in (self.slices[position] for position in self.on(node)):
            columns, taints, unmodelled = _columns(found, names), self._taints(found), dict(found.unmodelled)
            for at in range(len(found.names)):
                cells = tuple((key, column[at]) for key, column in columns if column[at])
                own = tuple(taint for position, taint in taints if position == at and taint.repels)
                yield Offered(Device(found.driver, cells), own, unmodelled.get(at, ""))


def _newest_pools(
    slices: Mapping[str, ResourceSlice],
) -> Iterator[tuple[tuple[str, str], list[ResourceSlice]]]:
    pools = defaultdict(list)
    for _, piece in sorted(slices.items()):
        pools[piece.driver, piece.pool].append(piece)
    for pool, members in sorted(pools.items()):
        newest = max(member.generation for member in members)
        yield pool, [member for member in members if member.generation == newest]


def _columns(found: ResourceSlice, names: Names) -> tuple[tuple[str, Column], ...]:
    if names is not None and not names:
        return ()
    pairs = zip(found.keys, found.columns, strict=True)
    if names is None:
        return tuple(pairs)
    return tuple(
        (key, _told_apart(column, names[_name(key)])) for key, column in pairs if _name(key) in names
    )


def _told_apart(column: Column, strings: frozenset[str] | None) -> Column:
    if strings is None:
        return column
    return tuple(_ANY_OTHER if cell[:1] == STRING and cell[1:] not in strings else cell for cell in column)


def _name(key: str) -> str:
    return key.rpartition("/")[2]
