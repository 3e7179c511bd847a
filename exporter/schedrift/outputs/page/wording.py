"""Values from the cluster as short, plain text."""

import hashlib
from collections.abc import Iterator, Mapping

from schedrift.model.resources import describe
from schedrift.model.words import printable

_MOST_FIELDS = 8
_IN_BYTES = ("memory", "storage", "hugepages-")
_BYTE_UNITS = (("Ti", 2**40), ("Gi", 2**30), ("Mi", 2**20), ("Ki", 2**10))


def clipped(text: str, most: int = 600) -> str:
    return printable(text if len(text) <= most else f"{text[:most]}…")


def amounts(by_resource: Mapping[str, int]) -> list[str]:
    """Devices come first, since they are what people count."""
    names = sorted(by_resource.keys() - {"pods"}, key=lambda name: ("/" not in name, name))
    return [clipped(describe(name, by_resource[name]), 120) for name in names[:_MOST_FIELDS]]


def anchor(name: object) -> str:
    """An element id that stays the same from one audit to the next."""
    return "a" + hashlib.blake2s(ascii(name).encode(), digest_size=6).hexdigest()


def fields(value: object) -> list[tuple[str, str]]:
    """A cached or a live value, as names and their texts."""
    lines = list(_flattened("", value))
    shown = [(clipped(name, 120), clipped(text, 200)) for name, text in lines[:_MOST_FIELDS]]
    if len(lines) > _MOST_FIELDS:
        shown.append(("", f"and {len(lines) - _MOST_FIELDS:,} more"))
    return shown


def _flattened(name: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _flattened(f"{name} {key}".lstrip(), inner)
    elif isinstance(value, list | tuple):
        if name and value:
            yield name, ", ".join(map(str, value))
        else:
            yield from ((name, str(item)) for item in value or ["none"])
    else:
        yield name, _scalar(name, value)


def _scalar(name: str, value: object) -> str:
    if value is None:
        return "absent"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float) and value and any(word in name for word in _IN_BYTES):
        # Only an exact unit is used, since rounding could make two different values look the same.
        for unit, size in _BYTE_UNITS:
            if value % size == 0:
                return f"{value // size:.0f}{unit}"
    return str(value) or '""'
