"""Model values as JSON, for captures and relays."""

from typing import Any, TypeVar, get_args

import msgspec

from schedrift.model.labels import PodLabels
from schedrift.model.problem import Problem
from schedrift.model.values import FrozenMap, Labels, share

T = TypeVar("T")

# This is above any quantity, and small enough for sums of amounts to fit a float.
_AMOUNT_BITS = 512


def encode(value: object) -> bytes:
    return msgspec.json.encode(value, order="deterministic", enc_hook=_unpacked)


def decode(data: bytes | str, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=shape, dec_hook=_map)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Problem(f"is damaged: {error}") from None


def _unpacked(packed: Any) -> object:
    return dict(packed.items()) if isinstance(packed, PodLabels) else list(packed)


def _map(shape: Any, entries: Any) -> Any:
    if shape is PodLabels:
        return PodLabels.of(_map(Labels, entries))
    (value_type,) = get_args(shape)
    if not (isinstance(entries, dict) and all(type(value) is value_type for value in entries.values())):
        raise TypeError(f"expected a map of {value_type.__name__}")
    if value_type is int and any(value.bit_length() > _AMOUNT_BITS for value in entries.values()):
        raise ValueError("an amount is too large")
    return share(FrozenMap(entries))
