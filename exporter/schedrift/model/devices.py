"""The objects of dynamic resource allocation."""

from schedrift.model.node import Taint
from schedrift.model.pod import Toleration
from schedrift.model.selectors import NodeTerm
from schedrift.model.values import Value

# A pod can ask for devices of any class as the resource that has this prefix before the class's name.
CLASS_RESOURCE = "deviceclass.resource.kubernetes.io/"

# These are a driver, a pool and a device's name.
DeviceId = tuple[str, str, str]
# CEL expressions are kept as bytes, since they may be longer than any string that we keep.
Expression = bytes
# A column has one value for each device: a letter for its type and then its text, or "" if it has none.
Column = tuple[str, ...]
STRING, INTEGER, BOOLEAN, VERSION, QUANTITY, UNREAD = "sibvq?"


class ResourceSlice(Value, frozen=True):
    """Devices are stored by column, so that nodes share all that is equal among them."""

    driver: str
    pool: str
    generation: int
    slices_in_pool: int
    names: tuple[str, ...]
    # A key is `attributes/DOMAIN/NAME` or `capacity/DOMAIN/NAME`.
    keys: tuple[str, ...] = ()
    columns: tuple[Column, ...] = ()
    # With neither of these, every node can reach the devices.
    node: str = ""
    node_terms: tuple[NodeTerm, ...] | None = None
    # Each of these pairs starts with the position of a device.
    taints: tuple[tuple[int, Taint], ...] = ()
    unmodelled: tuple[tuple[int, str], ...] = ()


class DeviceClass(Value, frozen=True):
    selectors: tuple[Expression, ...] = ()
    extended_resource: str = ""
    created: int = 0


class DeviceTaintRule(Value, frozen=True):
    # An empty part matches any device, and None matches no device.
    selector: DeviceId | None
    taint: Taint


class DeviceRequest(Value, frozen=True):
    device_class: str
    # None asks for all the devices that match.
    count: int | None = 1
    selectors: tuple[Expression, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    # These are the positions of the claim's `match_attributes` that apply to this request.
    constraints: tuple[int, ...] = ()


class ClaimSpec(Value, frozen=True, cache_hash=True):
    # Each request is met by the first of its alternatives that can be met.
    requests: tuple[tuple[DeviceRequest, ...], ...] = ()
    match_attributes: tuple[str, ...] = ()
    unmodelled: tuple[str, ...] = ()


class Allocation(Value, frozen=True):
    # A device that is shared, or given for admin access, is not listed, since others can still have it.
    devices: tuple[DeviceId, ...] = ()
    # With neither of these, a pod on any node can use the claim.
    node: str = ""
    node_terms: tuple[NodeTerm, ...] | None = None
    # The scheduler binds no pod until the driver says that the devices are ready.
    has_binding_conditions: bool = False


class ResourceClaim(Value, frozen=True):
    spec: ClaimSpec
    allocation: Allocation | None = None
    # Each pair is a pod's name and UID. Any other consumer has an empty name.
    reserved_for: tuple[tuple[str, str], ...] = ()
    owner_uid: str = ""
    deleting: bool = False
