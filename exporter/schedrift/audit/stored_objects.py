"""The layout of others.json.gz, the part of a capture that holds all but the nodes and pods."""

import dataclasses
from types import GenericAlias
from typing import Any, get_type_hints

import msgspec

from schedrift.cluster.api_resources import CustomResource
from schedrift.framework import Registry
from schedrift.model import Cluster, codec


def to_fields(cluster: Cluster, registry: Registry) -> dict[str, Any]:
    fields = {field.name: getattr(cluster, field.name) for field in dataclasses.fields(cluster)}
    del fields["custom_objects"]
    # A replay takes what was confirmed on trust, and so needs no account of what was still changing.
    fields["history"] = dataclasses.replace(cluster.history, earlier_states={})
    for resource in registry.decoder.custom:
        if (objects := resource.objects(cluster)) is not None:
            *parents, name = _place(resource)
            within = fields
            for parent in parents:
                within = within.setdefault(parent, {})
            within[name] = objects
    return fields | {"nodes": {}, "pods": {}}


def from_json(line: str, registry: Registry) -> Cluster:
    fields = codec.decode(line, dict[str, msgspec.Raw])
    custom = {}
    for resource in registry.decoder.custom:
        *parents, name = _place(resource)
        within = fields
        for parent in parents:
            within = codec.decode(bytes(within.get(parent, b"{}")), dict[str, msgspec.Raw])
        shape: Any = GenericAlias(dict, (str, get_type_hints(resource.wire.value)["return"])) | None
        if (objects := codec.decode(bytes(within.get(name, b"null")), shape)) is not None:
            custom[resource.group_kind] = objects
    built_in = {name: raw for name, raw in fields.items() if name != "custom_objects"}
    # The audits that did not store this had no such steps.
    built_in.setdefault("steps_per_claimant", msgspec.Raw(b"0"))
    return dataclasses.replace(codec.decode(codec.encode(built_in), Cluster), custom_objects=custom)


def _place(resource: CustomResource[Any]) -> list[str]:
    return (resource.stored_at or str(resource.group_kind)).split("/")
