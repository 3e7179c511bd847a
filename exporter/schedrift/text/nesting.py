"""The API server accepts JSON nested 10,000 deep, as in `managedFields`. Python stops at about 1,000."""

import re
from typing import TypeVar

import msgspec

T = TypeVar("T")

# No field that we read is this deep.
_KEPT_LEVELS = 100
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]')


def flattened(data: bytes) -> bytes:
    """Blanks out what is nested too deeply. The length stays the same, so positions still hold."""
    flat, depth, start = bytearray(data), 0, 0
    for token in _STRING_OR_BRACKET.finditer(data):
        if token[0] in (b"[", b"{"):
            depth += 1
            start = token.end() if depth == _KEPT_LEVELS else start
        elif token[0] in (b"]", b"}"):
            if depth == _KEPT_LEVELS:
                flat[start : token.start()] = b" " * (token.start() - start)
            depth -= 1
    return bytes(flat)


def decode_json(data: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=shape)
    except RecursionError:
        return msgspec.json.decode(flattened(data), type=shape)
