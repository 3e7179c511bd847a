"""Device classes, slices and taint rules, as `resource.k8s.io` spells them."""

import sys
from collections.abc import Iterator

from msgspec import field

from schedrift.cluster.decode.node import WireTaint
from schedrift.cluster.decode.wire import Metadata, NodeSelector, Wire, seconds
from schedrift.model import Taint, devices, share
from schedrift.model.devices import DeviceClass, DeviceTaintRule, Expression, ResourceSlice


class _Cel(Wire):
    expression: str = ""


class DeviceSelector(Wire):
    cel: _Cel = field(default_factory=_Cel)


def expressions(selectors: list[DeviceSelector]) -> tuple[Expression, ...]:
    return share(tuple(selector.cel.expression.encode() for selector in selectors))


class _ClassSpec(Wire):
    selectors: list[DeviceSelector] = []
    extended_resource_name: str = ""


class DeviceClassObject(Wire):
    metadata: Metadata
    spec: _ClassSpec = field(default_factory=_ClassSpec)

    def value(self) -> DeviceClass:
        created = seconds(self.metadata.creation_timestamp) or 0
        return DeviceClass(expressions(self.spec.selectors), self.spec.extended_resource_name, created)


class _Attribute(Wire):
    string: str | None = None
    integer: int | None = field(default=None, name="int")
    boolean: bool | None = field(default=None, name="bool")
    version: str | None = None

    @property
    def cell(self) -> str:
        values = self.string, self.integer, self.boolean, self.version
        letters = devices.STRING, devices.INTEGER, devices.BOOLEAN, devices.VERSION
        cells = (
            f"{letter}{field}" for letter, field in zip(letters, values, strict=True) if field is not None
        )
        return next(cells, devices.UNREAD)


class _Capacity(Wire):
    value: str | int | float = 0


class _Device(Wire):
    name: str
    attributes: dict[str, _Attribute] = {}
    capacity: dict[str, _Capacity] = {}
    taints: list[WireTaint] = []
    consumes_counters: list[Wire] = []
    allow_multiple_allocations: bool = False
    node_allocatable_resources: Wire | None = None

    def cells(self, driver: str) -> dict[str, str]:
        """A name with no domain is in that of the driver."""
        amounts = {name: f"{devices.QUANTITY}{capacity.value}" for name, capacity in self.capacity.items()}
        attributes = {name: attribute.cell for name, attribute in self.attributes.items()}
        parts = {"attributes": attributes, "capacity": amounts}
        return {
            f"{part}/{name}" if "/" in name else f"{part}/{driver}/{name}": cell
            for part, cells in parts.items()
            for name, cell in cells.items()
        }


class _Pool(Wire):
    name: str
    generation: int = 0
    resource_slice_count: int = 1


class _SliceSpec(Wire):
    driver: str
    pool: _Pool
    node_name: str = ""
    node_selector: NodeSelector | None = None
    per_device_node_selection: bool = False
    devices: list[_Device] = []

    @property
    def unmodelled(self) -> Iterator[tuple[int, str]]:
        for position, device in enumerate(self.devices):
            features = {
                "partitionable devices": device.consumes_counters or self.per_device_node_selection,
                "devices with consumable capacity": device.allow_multiple_allocations,
                "devices that use a node's own resources": device.node_allocatable_resources,
            }
            yield from ((position, name) for name, is_used in features.items() if is_used)


def _taint(taint: WireTaint) -> Taint:
    return Taint(taint.key, taint.value, taint.effect)


class ResourceSliceObject(Wire):
    metadata: Metadata
    spec: _SliceSpec

    def value(self) -> ResourceSlice:
        spec = self.spec
        rows = [device.cells(spec.driver) for device in spec.devices]
        keys = share(tuple(sorted({key for row in rows for key in row})))
        return ResourceSlice(
            sys.intern(spec.driver),
            sys.intern(spec.pool.name),
            spec.pool.generation,
            spec.pool.resource_slice_count,
            share(tuple(sys.intern(device.name) for device in spec.devices)),
            keys,
            tuple(share(tuple(row.get(key, "") for row in rows)) for key in keys),
            sys.intern(spec.node_name),
            spec.node_selector.value() if spec.node_selector else None,
            tuple((at, _taint(taint)) for at, device in enumerate(spec.devices) for taint in device.taints),
            share(tuple(spec.unmodelled)),
        )


class _TaintedDevices(Wire):
    driver: str = ""
    pool: str = ""
    device: str = ""


class _RuleSpec(Wire):
    taint: WireTaint
    device_selector: _TaintedDevices | None = None


class DeviceTaintRuleObject(Wire):
    metadata: Metadata
    spec: _RuleSpec

    def value(self) -> DeviceTaintRule:
        chosen = self.spec.device_selector
        selector = (chosen.driver, chosen.pool, chosen.device) if chosen else None
        return DeviceTaintRule(selector, _taint(self.spec.taint))
