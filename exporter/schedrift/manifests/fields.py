"""The fields of a manifest, each with its path, so that an error or a piece of advice can name it."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

import msgspec

from schedrift.model import Problem
from schedrift.model.words import bounded

T = TypeVar("T")
Path = tuple[str | int, ...]


class Field(NamedTuple):
    """A field that is absent has the value None."""

    value: Any
    path: Path = ()

    def __bool__(self) -> bool:
        return self.value is not None

    def __str__(self) -> str:
        steps = (f"[{step}]" if isinstance(step, int) or "/" in step else f".{step}" for step in self.path)
        return bounded("".join(steps).removeprefix("."))

    def at(self, *names: str) -> "Field":
        found = self
        for name in names:
            found = Field(found.read(dict[str, Any], {}).get(name), (*found.path, name))
        return found

    def items(self) -> Iterator["Field"]:
        return (Field(item, (*self.path, index)) for index, item in enumerate(self.read(list[Any], [])))

    def read(self, shape: type[T], default: T) -> T:
        try:
            return msgspec.convert(self.value, shape) if self else default
        except msgspec.ValidationError as error:
            raise Problem(f"{self} is not valid: {bounded(str(error))}") from None

    def text(self, default: str = "") -> str:
        return bounded(self.read(str, "")) or default

    def number(self, default: int) -> int:
        if (number := self.read(int, default)) < 0:
            raise Problem(f"{self} is below 0")
        return number

    def label(self, key: str) -> "Field":
        return self.at("metadata", "labels", key)

    def annotation(self, key: str) -> "Field":
        return self.at("metadata", "annotations", key)

    def with_value(self, path: Path, value: object) -> "Field":
        """A copy in which the field at that path, from this one on, has the value. None removes it."""
        if not path:
            return self._replace(value=value)
        step, rest = path[0], path[1:]
        copy: Any = [*self.value] if isinstance(step, int) else {**self.read(dict[str, Any], {})}
        inner = Field(copy[step]) if isinstance(step, int) else self.at(step)
        copy[step] = inner.with_value(rest, value).value
        if copy[step] is None:
            del copy[step]
        return self._replace(value=copy)


ABSENT = Field(None)
