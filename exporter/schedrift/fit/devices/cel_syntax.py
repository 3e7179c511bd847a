"""The tree of a parsed CEL expression, which the library gives only as the protobuf `cel.expr.ParsedExpr`."""

from collections import defaultdict
from typing import NamedTuple


class Constant(NamedTuple):
    # This is empty unless the constant is a string or bytes.
    text: bytes


class Variable(NamedTuple):
    name: str


class Call(NamedTuple):
    """A method's receiver is its first argument. Operators and the choice of a field are calls too."""

    function: str
    arguments: list["Node"]


class Collection(NamedTuple):
    """A list's elements, or a map's keys and values."""

    parts: list["Node"]


class Loop(NamedTuple):
    """What a macro expands to. `cel.bind` is a loop over nothing, with its value in the accumulator."""

    variable: str
    over: "Node"
    accumulator: str
    start: "Node"
    condition: "Node"
    step: "Node"
    result: "Node"


Node = Constant | Variable | Call | Collection | Loop
INDEX, MESSAGE = "_[_]", "a protobuf message"


def tree(serialized: bytes) -> Node:
    """The `ParsedExpr` comes within an `Any`."""
    return _node(_fields(_fields(serialized)[2][0])[2][0])


def _node(message: bytes) -> Node:
    ((kind, (content,)),) = _fields(message).items()
    fields = _fields(content)

    def name(number: int) -> str:
        return b"".join(fields[number]).decode()

    match kind:
        case 3:
            return Constant(b"".join(fields[6] + fields[7]))
        case 4:
            return Variable(name(1))
        case 5:
            return Call(INDEX, [_node(fields[1][0]), Constant(fields[2][0])])
        case 6:
            return Call(name(2), [*map(_node, fields[1] + fields[3])])
        case 7:
            return Collection([*map(_node, fields[1])])
        case 8 if not fields[1]:
            return Collection([_node(entry[part][0]) for entry in map(_fields, fields[2]) for part in (3, 4)])
        case 9:
            over, start, condition, step, result = (_node(fields[number][0]) for number in (2, 4, 5, 6, 7))
            return Loop(name(1), over, name(3), start, condition, step, result)
    return Call(MESSAGE, [])


def _fields(message: bytes) -> dict[int, list[bytes]]:
    """The strings and messages within a message, by field number. Numbers are passed over."""
    fields: dict[int, list[bytes]] = defaultdict(list)
    at = 0
    while at < len(message):
        tag, at = _varint(message, at)
        number, wire_type = divmod(tag, 8)
        if wire_type == 0:
            _, at = _varint(message, at)
        elif wire_type == 1:
            at += 8
        else:
            length, at = _varint(message, at)
            fields[number].append(message[at : (at := at + length)])
    return fields


def _varint(message: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while message[at] >= 0x80:
        value, shift, at = value | (message[at] - 0x80) << shift, shift + 7, at + 1
    return value | message[at] << shift, at + 1
