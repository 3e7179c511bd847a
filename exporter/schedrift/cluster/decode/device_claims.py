"""Resource claims and their templates, as `resource.k8s.io` spells them."""

import sys
from collections.abc import Iterator

from msgspec import field

from schedrift.cluster.decode import pod_wire
from schedrift.cluster.decode.devices import DeviceSelector, expressions
from schedrift.cluster.decode.pod_spec import toleration
from schedrift.cluster.decode.wire import Metadata, NodeSelector, Wire
from schedrift.model import share
from schedrift.model.devices import Allocation, ClaimSpec, DeviceRequest, ResourceClaim


class _Alternative(Wire):
    name: str = ""
    device_class_name: str = ""
    selectors: list[DeviceSelector] = []
    allocation_mode: str = "ExactCount"
    count: int = 1
    admin_access: bool = False
    tolerations: list[pod_wire.Toleration] = []
    capacity: Wire | None = None


class _Request(Wire):
    name: str = ""
    exactly: _Alternative | None = None
    first_available: list[_Alternative] = []

    @property
    def alternatives(self) -> list[_Alternative]:
        return [self.exactly] if self.exactly else self.first_available


class _Constraint(Wire):
    requests: list[str] = []
    match_attribute: str = ""


class _Devices(Wire):
    requests: list[_Request] = []
    constraints: list[_Constraint] = []

    def value(self) -> ClaimSpec:
        requests = (
            tuple(self._request(one, alternative) for alternative in one.alternatives)
            for one in self.requests
        )
        attributes = (constraint.match_attribute for constraint in self.constraints)
        return share(ClaimSpec(tuple(requests), tuple(attributes), tuple(self._unmodelled())))

    def _request(self, request: _Request, alternative: _Alternative) -> DeviceRequest:
        names = {request.name, f"{request.name}/{alternative.name}"}
        return DeviceRequest(
            alternative.device_class_name,
            None if alternative.allocation_mode == "All" else alternative.count,
            expressions(alternative.selectors),
            tuple(map(toleration, alternative.tolerations)),
            tuple(
                at
                for at, constraint in enumerate(self.constraints)
                if names & set(constraint.requests or names)
            ),
        )

    def _unmodelled(self) -> Iterator[str]:
        alternatives = [alternative for request in self.requests for alternative in request.alternatives]
        features = {
            "admin access to devices": any(alternative.admin_access for alternative in alternatives),
            "devices with consumable capacity": any(alternative.capacity for alternative in alternatives),
            "a device constraint other than matchAttribute": not all(
                constraint.match_attribute for constraint in self.constraints
            ),
            "a device request of an unknown form": not all(request.alternatives for request in self.requests)
            or any(alternative.allocation_mode not in ("All", "ExactCount") for alternative in alternatives),
        }
        return (name for name, is_used in features.items() if is_used)


class _ClaimSpec(Wire):
    devices: _Devices = field(default_factory=_Devices)


class _Result(Wire):
    driver: str
    pool: str
    device: str
    admin_access: bool = False
    share_id: str = field(default="", name="shareID")
    binding_conditions: list[str] = []


class _Results(Wire):
    results: list[_Result] = []


class _Allocation(Wire):
    devices: _Results = field(default_factory=_Results)
    node_selector: NodeSelector | None = None

    def value(self) -> Allocation:
        results = self.devices.results
        taken = tuple(
            (sys.intern(result.driver), sys.intern(result.pool), sys.intern(result.device))
            for result in results
            if not (result.admin_access or result.share_id)
        )
        # Nearly every allocation is for one node, whose name takes far less memory than a selector.
        node = self.node_selector.only_node if self.node_selector else ""
        terms = self.node_selector.value() if self.node_selector and not node else None
        conditions = (result.binding_conditions for result in results)
        return Allocation(taken, sys.intern(node), terms, any(conditions))


class _Consumer(Wire):
    api_group: str = ""
    resource: str = ""
    name: str = ""
    uid: str = ""


class _ClaimStatus(Wire):
    allocation: _Allocation | None = None
    reserved_for: list[_Consumer] = []


class ResourceClaimObject(Wire):
    metadata: Metadata
    spec: _ClaimSpec = field(default_factory=_ClaimSpec)
    status: _ClaimStatus = field(default_factory=_ClaimStatus)

    def value(self) -> ResourceClaim:
        allocation = self.status.allocation
        consumers = tuple(
            (
                consumer.name if (consumer.api_group, consumer.resource) == ("", "pods") else "",
                sys.intern(consumer.uid),
            )
            for consumer in self.status.reserved_for
        )
        return ResourceClaim(
            self.spec.devices.value(),
            allocation.value() if allocation else None,
            consumers,
            sys.intern(self.metadata.controller.uid),
            self.metadata.deleting,
        )


class _TemplateSpec(Wire):
    spec: _ClaimSpec = field(default_factory=_ClaimSpec)


class ClaimTemplateObject(Wire):
    metadata: Metadata
    spec: _TemplateSpec = field(default_factory=_TemplateSpec)

    def value(self) -> ClaimSpec:
        return self.spec.spec.devices.value()
