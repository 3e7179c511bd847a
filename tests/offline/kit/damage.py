"""Seeded harm to a good input."""

import json
import re

_WORDS = [
    *(b"", b"\n", b"\0", b"\xff", b'"', b"\\", b"{", b"}", b"[", b"]", b":", b",", b"<", b">", b" ", b"\t"),
    *(b"-1", b"0", b"1e308", b"1e999", b"NaN", b"+Inf", b"9" * 25, b"9" * 5000, b"null", b"\\ud800"),
    *(b"&a ", b"*a ", b"<<", b"? ", b"!!binary ", b"\n---\n", "\u0663".encode()),
]
_NUMBERS = [0, -1, 2**31, 2**63 - 1, -(2**63), 10**400, 1.5, 1e308, float("nan")]
_TEXTS = [
    *("", "/", "a/b/c", "\0", "\ud800", "\x1b[2J", "-1", "1e99", "9" * 30, "\u00b2", "Gt", "n"),
    *("0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00"),
]
_ANYTHING = [None, True, [], {}, [None], [[]], {"": {}}, *_NUMBERS, *_TEXTS]


def damaged_text(text, chance):
    """Some words replaced, added to or repeated, or a stretch lost."""
    pieces = re.findall(rb"[\w.-]+|.", text.encode(), re.DOTALL)
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(pieces) + 1)
        word, stretch = chance.choice(_WORDS), chance.randint(1, 60)
        match chance.randrange(5):
            case 0:
                del pieces[at : at + stretch]
            case 1:
                pieces[at:at] = pieces[at : at + stretch]
            case 2:
                pieces.insert(at, word)
            case _:
                pieces[at : at + 1] = [word]
    return b"".join(pieces)


def damaged_value(value, chance):
    """Some fields lost or replaced, mostly by a value of their own type, which gets past decoding."""
    value = _copy(value)
    for _ in range(chance.randint(1, 3)):
        if not (places := list(_places(value))):
            break
        holder, key = chance.choice(places)
        alike = {int: _NUMBERS, float: _NUMBERS, str: _TEXTS}.get(type(holder[key]))
        if chance.random() < 0.2:
            del holder[key]
        else:
            holder[key] = _copy(chance.choice(alike if alike and chance.random() < 0.8 else _ANYTHING))
    return value


def _copy(value):
    return json.loads(json.dumps(value))


def _places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])
