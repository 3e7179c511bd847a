from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import msgspec

from schedrift.cluster.api_resources import (
    CONFIG_MAPS,
    NODES,
    OTHER_BUILT_IN,
    PODS,
    ApiResource,
    CustomResource,
    WireObject,
)
from schedrift.cluster.decode.conventions import Conventions
from schedrift.cluster.decode.limits import CLUSTER_WIDE_BYTES, NAMESPACED_BYTES, BeyondLimit, within_limits
from schedrift.cluster.decode.node import decode_node, decode_node_in_part
from schedrift.cluster.decode.pod import decode_pod, decode_pod_in_part
from schedrift.cluster.decode.wire import Decoded, Named
from schedrift.model import Problem, Release
from schedrift.model.words import bounded
from schedrift.text.nesting import flattened


class Decoder:
    """Decodes every resource that we read: Kubernetes' own, and those of the integrations."""

    def __init__(
        self, custom: Sequence[CustomResource[Any]], conventions: Conventions, release: Release | None = None
    ) -> None:
        self.custom, self.conventions, self.release = custom, conventions, release
        self._decoders: dict[ApiResource, Callable[[bytes], Decoded]] = {
            NODES: partial(decode_node, conventions),
            PODS: partial(decode_pod, conventions, release=release),
            **{resource: partial(_decode, wire) for resource, (_, wire) in OTHER_BUILT_IN.items()},
            **{resource: partial(_decode, resource.wire) for resource in (*custom, CONFIG_MAPS)},
        }
        self._in_part: dict[ApiResource, Callable[[bytes], Decoded]] = {
            NODES: decode_node_in_part,
            PODS: partial(decode_pod_in_part, conventions),
        }
        self.resources = tuple(self._decoders)

    def for_release(self, release: Release | None) -> "Decoder":
        """Releases add up a pod's requests in different ways."""
        return Decoder(self.custom, self.conventions, release)

    def decode(self, resource: ApiResource, raw: bytes, *, may_be_damaged: bool = False) -> Decoded:
        """An object that cannot be read whole comes back with its problem, so that it stops no other.

        Kubernetes validates its own kinds, so a malformed one in a file means that the file is damaged.
        """
        try:
            return self._decode_whole(resource, raw)
        except (ValueError, OverflowError) as error:
            cause = bounded(str(error))
            is_valid = isinstance(error, BeyondLimit) or isinstance(resource, CustomResource)
        try:
            if is_valid or not may_be_damaged:
                return self._in_part.get(resource, _name_alone)(flattened(raw))._replace(problem=cause)
        except (ValueError, OverflowError):
            pass  # It does not even have a name.
        raise Problem(f"holds a {resource.kind} that cannot be read: {cause}")

    def _decode_whole(self, resource: ApiResource, raw: bytes) -> Decoded:
        try:
            decoded = self._decoders[resource](raw)
        except RecursionError:
            decoded = self._decoders[resource](flattened(raw))
        if resource == PODS:
            return decoded  # A pod's parts are bounded as they are decoded, once for all its replicas.
        most_bytes = NAMESPACED_BYTES if "/" in decoded.key else CLUSTER_WIDE_BYTES
        stated = resource.most_bytes if isinstance(resource, CustomResource) else None
        return decoded._replace(value=within_limits(decoded.value, stated or most_bytes))


def _decode(wire: type[WireObject[Any]], raw: bytes) -> Decoded:
    found = msgspec.json.decode(raw, type=wire)
    return Decoded(found.metadata.key, found.metadata.resource_version, found.value())


def _name_alone(raw: bytes) -> Decoded:
    metadata = msgspec.json.decode(raw, type=Named).metadata
    return Decoded(metadata.key, metadata.resource_version, None)
