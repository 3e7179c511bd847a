"""An upper bound on the work of a selector, taken before it runs, since the library cannot be interrupted.

The API server has a bound of its own, but it prices a regular expression by its length alone.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from math import prod
from typing import NamedTuple

from schedrift.fit.devices import cel, cel_syntax
from schedrift.fit.devices.cel_syntax import Call, Collection, Constant, Loop, Node, Variable

# Work is added up in operations of the library, of which this many take a step of about a microsecond.
_PER_STEP = 16
_UNBOUNDED = 1 << 40
_CALL_INTO_PYTHON = 150
# A new element is priced for its memory, which is freed only when the evaluation ends.
_PER_ELEMENT = 4
# This holds a number, a time, a quantity or an attribute's value as text.
_SHORT_TEXT = 64
_LONGEST_FORMATTED_NUMBER = 1400
# A device has at most 32 attributes and capacities. A map's keys count as parts too.
_DEVICE_MAP = 64
_USUAL_DEPTH, _PER_TYPE = 4, 200

_GIVES_A_SCALAR = re.compile(r"_(?:&&|\|\||[<>]=?|[-*/%])_|[!-]_|@not_strictly_false|size|hasValue")
_SEARCHES = ("contains", "indexOf", "lastIndexOf", "split", "replace")
_REPETITION = re.compile(rb"(\)|\\E)?\{(\d{1,4})(?:,(\d{0,4}))?\}")


class _Bound(NamedTuple):
    """The most that a value can hold."""

    # These are its number of parts or bytes, then that of any of its parts, and so on.
    lengths: tuple[int, ...] = ()
    # The texts in it are among these constants. None means that they can be anything.
    constants: frozenset[bytes] | None = None

    @property
    def length(self) -> int:
        return self.lengths[0] if self.lengths else 0

    @property
    def size(self) -> int:
        return prod(max(length, 1) for length in self.lengths) + len(self.lengths)

    @property
    def part(self) -> "_Bound":
        return _Bound(self.lengths[1:], self.constants)

    def times(self, number: int) -> "_Bound":
        """A list of so many such values."""
        return _Bound((number, *self.lengths), self.constants)


def steps(expression: str) -> int:
    """For one device."""
    try:
        tree = cel.parsed(expression)
    except cel.CelError:
        return 0  # It does not compile either.
    # Any string in the expression may be added to the device as an empty domain.
    added, work = len(cel.possible_domains(expression)), _Work()
    device = _Bound((6, _DEVICE_MAP + added, _DEVICE_MAP, _SHORT_TEXT))
    work.add(tree, {"device": device, ".device": device}, 1)
    # The type checker holds each collection of no known type against all the earlier ones.
    return added + (work.operations + work.untyped**2) // _PER_STEP


class _Work:
    def __init__(self) -> None:
        self.operations = self.untyped = 0

    def add(self, node: Node, variables: Mapping[str, _Bound], times: int) -> _Bound:
        """Adds the work of evaluating the node so many times, and returns the bound of its value."""
        if self.operations >= _UNBOUNDED:
            return _Bound()
        operations = 0
        match node:
            case Constant(text):
                value = _Bound((len(text),) if text else (), frozenset([text]))
            case Variable(name):
                value = variables.get(name, _Bound())
            case Collection(parts):
                self.untyped += not parts
                value = _either([self.add(part, variables, times) for part in parts]).times(len(parts))
                operations = value.size
            case Call(function, arguments):
                self.untyped += function == "none"
                value, operations = _call(function, [self.add(part, variables, times) for part in arguments])
            case Loop():
                value = self._add_loop(node, variables, times)
        self.operations += times * (1 + operations)
        # Each level of maps can double a type, and the type checker copies it at each use.
        if len(value.lengths) > _USUAL_DEPTH:
            self.operations += _PER_TYPE << len(value.lengths)
        return value

    def _add_loop(self, loop: Loop, variables: Mapping[str, _Bound], times: int) -> _Bound:
        over, start = self.add(loop.over, variables, times), self.add(loop.start, variables, times)
        # Even a loop that never runs has its types checked.
        turns = max(over.length, 1)
        within = {**variables, loop.variable: over.part, loop.accumulator: start}
        self.add(loop.condition, within, times * turns)
        end = self.add(loop.step, within, times * turns)
        if loop.start == Collection([]):  # `map` and `filter` append one element at each turn.
            end = end.part.times(turns)
            self.operations += times * turns * turns // _PER_STEP
        return self.add(loop.result, {**variables, loop.accumulator: end}, times)


def _either(values: Sequence[_Bound]) -> _Bound:
    lengths = tuple(map(max, zip_longest(*(value.lengths for value in values), fillvalue=0)))
    known = [value.constants for value in values if value.constants is not None]
    # A value that is never text adds no constant, and no doubt.
    is_known = all(value.constants is not None or not value.lengths for value in values)
    return _Bound(lengths, frozenset().union(*known) if is_known else None)


def _call(function: str, arguments: Sequence[_Bound]) -> tuple[_Bound, int]:
    """The bound of the result, and the operations that it takes."""
    first, second, third, *_ = *arguments, _Bound(), _Bound(), _Bound()
    lengths = sum(argument.length for argument in arguments)
    search = first.length * (2 + second.length // _PER_STEP) // 4 if function in _SEARCHES else 0
    match function:
        case cel_syntax.INDEX | "_[?_]" | "_?._":
            return first.part, second.length // 4
        case "_?_:_":
            return _either([second, third]), 0
        case "_==_" | "_!=_":
            return _Bound(), min(first.size, second.size) // 4
        case "@in":
            return _Bound(), second.length * (1 + min(first.size, second.part.size) // 4)
        case "_+_":
            return _Bound((lengths, *_either([first.part, second.part]).lengths)), _PER_ELEMENT * lengths
        case "matches":
            if second.constants is None:
                return _Bound(), _UNBOUNDED
            return _Bound(), max((_matching(regex, first.length) for regex in second.constants), default=0)
        case "split":
            return _Bound((first.length + 1, first.length)), search + _PER_ELEMENT * first.length
        case "replace":
            result = _Bound(((first.length + 1) * (third.length + 1),))
        case "join":
            result = _Bound((first.length * (first.part.length + second.length),))
        case "format":
            result = _Bound((first.length + second.size * _LONGEST_FORMATTED_NUMBER,))
        case "quote":
            result = _Bound((4 * lengths + 2,))
        case _ if function == cel_syntax.MESSAGE or (function.startswith("get") and len(arguments) > 1):
            return _Bound(), _UNBOUNDED  # The library opens the name of a time zone as a file.
        case _ if _GIVES_A_SCALAR.fullmatch(function):
            return _Bound(), lengths // 4
        case _:
            # Any other function gives one of its arguments, a part of one, or something short.
            parts = [*arguments, *(argument.part for argument in arguments), _Bound((_SHORT_TEXT,))]
            in_python = _CALL_INTO_PYTHON + 2 * lengths if function in cel.FUNCTIONS else 0
            return _either(parts), search + in_python + lengths // 4
    return result, search + result.length // 4


def _matching(regex: bytes, text_length: int) -> int:
    """The library compiles the regular expression anew for each text, with its repetitions written out."""
    atoms, copies = len(regex), 1
    for of_a_group, least, most in _REPETITION.findall(regex):
        number = int(most or least) + 1
        atoms, copies = (atoms, min(copies * number, 1000)) if of_a_group else (atoms + number, copies)
    atoms *= copies
    # Each class of Unicode takes over a millisecond.
    has_classes = b"\\p" in regex.lower()
    per_atom = 1500 if has_classes else 2 if regex.isascii() and b"\\x{" not in regex else len(regex)
    return _PER_STEP * (atoms * per_atom + atoms**2 // 200) + atoms * text_length // 4
