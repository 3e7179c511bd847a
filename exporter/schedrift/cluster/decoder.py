from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import msgspec

from schedrift.cluster.api_resources import (
    NODES,
    OTHER_BUILT_IN,
    PODS,
    ApiResource,
    CustomResource,
    WireObject,
)
from schedrift.cluster.decode.conventions import Conventions
from schedrift.cluster.decode.node import decode_node
from schedrift.cluster.decode.pod import decode_pod
from schedrift.cluster.decode.wire import Decoded
from schedrift.model import Problem


class Decoder:
    """Decodes every resource that we read: Kubernetes' own, and those of the integrations."""

    def __init__(self, custom: Sequence[CustomResource[Any]], conventions: Conventions) -> None:
        self.custom, self.conventions = custom, conventions
        self._decoders: dict[ApiResource, Callable[[bytes], Decoded]] = {
            NODES: partial(decode_node, conventions),
            PODS: partial(decode_pod, conventions),
            **{resource: partial(_decode, wire) for resource, (_, wire) in OTHER_BUILT_IN.items()},
            **{resource: partial(_decode, resource.wire) for resource in custom},
        }
        self.resources = tuple(self._decoders)

    def decode(self, resource: ApiResource, raw: bytes) -> Decoded:
        try:
            return self._decoders[resource](raw)
        except (ValueError, OverflowError, RecursionError) as error:
            raise Problem(f"holds a {resource.kind} that cannot be read: {error}") from None


def _decode(wire: type[WireObject[Any]], raw: bytes) -> Decoded:
    found = msgspec.json.decode(raw, type=wire)
    return Decoded(found.metadata.key, found.metadata.resource_version, found.value())
