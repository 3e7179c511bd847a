"""Walks JSON that is too large to decode at once. The standard library decodes each small part."""

import json
import re
from collections.abc import Iterator
from typing import Any

from schedrift.model import Problem
from schedrift.text import limits
from schedrift.text.nesting import flattened
from schedrift.text.stream import CHUNK, Text, check_count

_DECODER = json.JSONDecoder()
_NOT_SPACE = re.compile(r"\S")
_CUT_OFF = "is cut off: its JSON does not end"
# An error this near the end of the buffer may be a word or an escape that the next chunk completes.
_LONGEST_TOKEN = 12


class InvalidJson(Problem):
    """Its message quotes the text."""


class JsonCursor:
    """After each step of `members` or `elements`, the caller must consume one value."""

    def __init__(self, text: Text) -> None:
        self._chunks = text.chunks()
        self._buffer, self._at = "", 0

    def peek(self) -> str:
        """The first character of what comes next, or nothing at the end."""
        while not (found := _NOT_SPACE.search(self._buffer, self._at)):
            self._at = len(self._buffer)
            if not self._fill(1):
                return ""
        self._at = found.start()
        return found[0]

    def members(self) -> Iterator[str]:
        for _ in self._parts("{", "}"):
            self._expect('"')
            key = self.value()
            self._take(":")
            yield key

    def elements(self) -> Iterator[None]:
        return self._parts("[", "]")

    def value(self) -> Any:
        window = CHUNK
        while (decoded := self._decode(window)) is None:
            if window >= limits.VALUE_CHARACTERS:
                raise Problem(f"has a value above the limit of {limits.VALUE_CHARACTERS // limits.MIB} MiB")
            window *= 2
        return decoded[0]

    def value_without(self, unwanted: str) -> Any:
        """Like `value`, but a large object is walked, and its members of that name are passed over."""
        if self.peek() != "{":
            return self.value()
        if decoded := self._decode(CHUNK):
            return decoded[0]
        members: dict[str, Any] = {}
        for name in self.members():
            if name == unwanted:
                self.skip()
            else:
                members[name] = self.value_without(unwanted)
            check_count(len(members))
        return members

    def skip(self) -> None:
        """Passes over a value of any size."""
        opening = self.peek()
        if opening not in ("{", "["):
            self.value()
        elif self._decode(CHUNK) is None:
            for _ in self.members() if opening == "{" else self.elements():
                self.skip()

    def _decode(self, window: int) -> tuple[Any] | None:
        """Returns None if the value goes on past the window."""
        self.peek()
        more_may_come = self._fill(window)
        if window > limits.VALUE_PARTS and sum(map(self._buffer.count, ",[{")) > limits.VALUE_PARTS:
            raise Problem(f"has a value above the limit of {limits.VALUE_PARTS:,} parts")
        try:
            value, self._at = self._raw_decode()
        except RecursionError:
            if more_may_come and window < limits.VALUE_PARTS:
                return None  # The deep part may yet end, and can then be left out.
            raise Problem("is nested past the limit of about 1,000 levels") from None
        except json.JSONDecodeError as error:
            if error.pos < len(self._buffer) - _LONGEST_TOKEN and not error.msg.startswith("Unterminated"):
                raise self._invalid(error.pos) from None
            if not more_may_come:
                raise Problem(_CUT_OFF) from None
            return None
        except ValueError:
            raise Problem("has a number with too many digits") from None
        return (value,)

    def _raw_decode(self) -> tuple[Any, int]:
        try:
            return _DECODER.raw_decode(self._buffer, self._at)
        except RecursionError:
            self._buffer, self._at = flattened(self._buffer[self._at :].encode()).decode(), 0
            return _DECODER.raw_decode(self._buffer)

    def _parts(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        if self.peek() == closing:
            self._at += 1
            return
        yield
        while self._take("," + closing) == ",":
            yield

    def _take(self, allowed: str) -> str:
        found = self._expect(allowed)
        self._at += 1
        return found

    def _expect(self, allowed: str) -> str:
        if not (found := self.peek()):
            raise Problem(_CUT_OFF)
        if found not in allowed:
            raise self._invalid(self._at)
        return found

    def _invalid(self, position: int) -> Problem:
        return InvalidJson(f"is not valid JSON at {self._buffer[position : position + 30]!r}")

    def _fill(self, wanted: int) -> bool:
        """Whether so many characters are now buffered."""
        parts, size = [], len(self._buffer) - self._at
        while size < wanted and (chunk := next(self._chunks, None)) is not None:
            parts.append(chunk)
            size += len(chunk)
        if parts:
            self._buffer, self._at = "".join([self._buffer[self._at :], *parts]), 0
        return size >= wanted
