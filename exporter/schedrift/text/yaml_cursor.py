"""Reads YAML one list item at a time."""

import io
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

import msgspec
import yaml

from schedrift.model import Problem
from schedrift.text import limits, yaml_scalars
from schedrift.text.stream import Text

_TYPED_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null")}
_EVENT_WEIGHT = 16

Shape = TypeVar("Shape")


class _Reader(io.TextIOBase):
    def __init__(self, text: Text) -> None:
        self._chunks = filter(None, text.chunks())
        self.unparsed = self.total = 0

    def read(self, size: int | None = -1) -> str:
        chunk = next(self._chunks, "")
        self.unparsed += len(chunk)
        self.total += len(chunk)
        _check_size(self.unparsed)
        return chunk


class _Anchored(NamedTuple):
    value: Any
    size: int
    height: int


class YamlCursor:
    """This cursor is walked as a `JsonCursor` is."""

    def __init__(self, text: Text, *, as_kubectl: bool = False) -> None:
        """Without `as_kubectl`, words such as `off` and `1.10` are text everywhere."""
        self._as_kubectl, self._field = as_kubectl, ""
        self._reader = _Reader(text)
        self._events = yaml.parse(self._reader, yaml.CBaseLoader)
        self._next: yaml.Event | None = None
        self._anchors: dict[str, _Anchored] = {}
        self._size = self._aliased = self._deepest = 0

    def peek(self) -> str:
        match self._look():
            case yaml.MappingStartEvent():
                return "{"
            case yaml.SequenceStartEvent():
                return "["
            case yaml.StreamEndEvent():
                return ""
        return '"'

    def members(self) -> Iterator[str]:
        for _ in self.elements():
            self._field = str(self.value())
            yield self._field

    def elements(self) -> Iterator[None]:
        self._take()
        while not isinstance(self._look(), yaml.CollectionEndEvent):
            yield
        self._take()

    def value(self) -> Any:
        self._size, field, self._field = 0, self._field, ""
        return self._value(1, is_text=not self._as_kubectl or yaml_scalars.holds_text(field))

    def _value(self, depth: int, *, is_text: bool) -> Any:
        event, size_before, deepest_before = self._look(), self._size, self._deepest
        self._reach(depth)
        value: Any
        match event:
            case yaml.MappingStartEvent():
                value = dict(self._member(depth + 1, is_text=is_text) for _ in self.elements())
                if "<<" in value:
                    value = _merged(value.pop("<<")) | value
            case yaml.SequenceStartEvent():
                value = [self._value(depth + 1, is_text=is_text) for _ in self.elements()]
            case yaml.ScalarEvent(value=word):
                self._take()
                self._size += len(word)
                value = _scalar(event, is_text=is_text)
            case yaml.AliasEvent(anchor=str(anchor)) if anchor in self._anchors:
                self._take()
                value = self._expand(self._anchors[anchor], depth)
            case _:
                raise Problem("is not valid YAML: an alias has no anchor")
        self._size += _EVENT_WEIGHT
        _check_size(self._size)
        if event.anchor and not isinstance(event, yaml.AliasEvent):
            self._anchors[event.anchor] = _Anchored(value, self._size - size_before, self._deepest - depth)
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _member(self, depth: int, *, is_text: bool) -> tuple[str, Any]:
        key = str(self._value(depth, is_text=True))
        return key, self._value(depth, is_text=is_text or yaml_scalars.holds_text(key))

    def _expand(self, anchored: _Anchored, depth: int) -> Any:
        """An alias weighs what it stands for, so that a few lines cannot expand without end."""
        self._reach(depth + anchored.height)
        self._size += anchored.size
        self._aliased += anchored.size
        if self._aliased > max(limits.VALUE_CHARACTERS, limits.ALIAS_RATIO * self._reader.total):
            raise Problem(f"has aliases that expand past the limit of {limits.ALIAS_RATIO} times its size")
        return anchored.value

    def _reach(self, depth: int) -> None:
        if depth > limits.YAML_DEPTH:
            raise Problem(f"is nested past the limit of {limits.YAML_DEPTH} levels")
        self._deepest = depth

    def _take(self) -> None:
        self._look()
        self._next = None

    def _look(self) -> yaml.Event:
        framing = (yaml.StreamStartEvent, yaml.DocumentStartEvent, yaml.DocumentEndEvent)
        try:
            while self._next is None or isinstance(self._next, framing):
                self._next = next(self._events)
                self._reader.unparsed = 0
        except yaml.YAMLError as error:
            raise Problem(f"is not valid YAML: {' '.join(str(error).split())}") from None
        return self._next


def _scalar(event: yaml.ScalarEvent, *, is_text: bool) -> yaml_scalars.Scalar:
    if event.tag in _TYPED_TAGS:
        return yaml_scalars.as_kubectl_reads(event.value)
    if event.style or event.tag:
        return str(event.value)
    return yaml_scalars.in_text_field(event.value) if is_text else yaml_scalars.as_kubectl_reads(event.value)


def _merged(sources: Any) -> dict[str, Any]:
    """What `<<` brings in. Of several maps, the first wins."""
    maps = sources if isinstance(sources, list) else [sources]
    if not all(isinstance(source, dict) for source in maps):
        raise Problem("is not valid YAML: `<<` takes a map or a list of maps")
    return {key: value for source in reversed(maps) for key, value in source.items()}


def _check_size(characters: int) -> None:
    if characters > limits.VALUE_CHARACTERS:
        raise Problem(f"has a value above the limit of {limits.VALUE_CHARACTERS // limits.MIB} MiB")


def read_yaml(text: Text, shape: type[Shape], what: str) -> Shape:
    """Reads the first document. `what` ends the sentence "It is not ..."."""
    cursor = YamlCursor(text, as_kubectl=True)
    try:
        return msgspec.convert(cursor.value() if cursor.peek() else None, shape)
    except msgspec.ValidationError as error:
        raise Problem(f"is not {what}: {error}") from None
