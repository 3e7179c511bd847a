"""Waiting pods, waiting jobs and queues are written to JSON, and read from it, field by field."""

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from typing import Any, TypeVar

import msgspec

from schedrift.cluster.decode.wire import seconds
from schedrift.model import FrozenMap, Value
from schedrift.model.resources import Resources, from_base_units, in_base_units

Record = TypeVar("Record", bound=Value)
# These fields are times. The pods of a job are left out, since each of them names its job.
_TIMES, _LEFT_OUT = {"since", "at", "starts_by", "ends_by"}, "pods"
_fields = cache(msgspec.structs.fields)


def written(value: object) -> Any:
    """Amounts are in base units, and an optional string that is empty is null."""
    if isinstance(value, FrozenMap):
        return {name: in_base_units(name, amount) for name, amount in value.items()}
    if isinstance(value, tuple):
        return [*map(written, value)]
    if not isinstance(value, Value):
        return value
    record = {}
    for field in (field for field in _fields(type(value)) if field.name != _LEFT_OUT):
        item = getattr(value, field.name)
        is_unset = item == field.default == ""
        is_time = field.name in _TIMES
        record[field.encode_name] = timestamp(item) if is_time else None if is_unset else written(item)
    return record


def read(record: Mapping[str, Any], shape: type[Record]) -> Record:
    """Raises a `ValueError` if the record has another shape."""
    unset = {field.encode_name for field in _fields(shape) if field.default == ""}
    stated = {name: item for name, item in record.items() if not (item is None and name in unset)}
    return msgspec.convert(_with_seconds(stated), shape, dec_hook=lambda _, amounts: read_amounts(amounts))


def _with_seconds(value: object, name: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _with_seconds(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [*map(_with_seconds, value)]
    return seconds(msgspec.convert(value, datetime | None)) if name in _TIMES else value


def read_amounts(in_base_units: object) -> Resources:
    amounts = msgspec.convert(in_base_units, dict[str, float])
    return FrozenMap({name: from_base_units(name, amount) for name, amount in amounts.items()})


def timestamp(seconds: float | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
