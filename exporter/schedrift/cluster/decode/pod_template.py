"""A pod template, read as the pod that the API server would make of it."""

from typing import Self

import msgspec
from msgspec.structs import replace

from schedrift.cluster.decode import pod_wire as wire
from schedrift.cluster.decode.conventions import Conventions
from schedrift.cluster.decode.pod_spec import pod_spec
from schedrift.cluster.decode.wire import Metadata, Quantities, Wire
from schedrift.model import PodSpec


class _Limits(Wire):
    limits: Quantities | None = None


class _Container(Wire):
    resources: _Limits | None = None


class _Containers(Wire):
    containers: list[_Container] = []
    init_containers: list[_Container] = []


class _Limited(Wire):
    spec: _Containers = msgspec.field(default_factory=_Containers)


class _Labelled(Wire):
    labels: dict[str, str] | None = None


class PodTemplate(Wire):
    metadata: _Labelled | None = None
    spec: wire.Spec = msgspec.field(default_factory=lambda: wire.Spec([]))

    @classmethod
    def decode(cls, raw: msgspec.Raw) -> Self:
        found, limits = msgspec.json.decode(raw, type=cls), msgspec.json.decode(raw, type=_Limited).spec
        found.spec.containers = [*map(_defaulted, found.spec.containers, limits.containers)]
        found.spec.init_containers = [*map(_defaulted, found.spec.init_containers, limits.init_containers)]
        return found

    @property
    def labels(self) -> dict[str, str]:
        return (self.metadata.labels if self.metadata else None) or {}

    def pod_spec(self, namespace: str, scheduler: str, conventions: Conventions) -> PodSpec:
        spec = replace(self.spec, scheduler_name=self.spec.scheduler_name or scheduler)
        return pod_spec(wire.Pod(Metadata("", namespace), spec), conventions)


def _defaulted(container: wire.Container, limited: _Container) -> wire.Container:
    """A limit with no request is also the request."""
    limits = (limited.resources.limits if limited.resources else None) or {}
    requests = (container.resources.requests if container.resources else None) or {}
    return replace(container, resources=wire.Requirements(limits | requests))
