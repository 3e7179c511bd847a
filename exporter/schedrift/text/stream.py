"""Text that arrives in chunks, from a file or a socket."""

import codecs
import gzip
import io
import json
import os
import re
import stat
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, cycle
from pathlib import Path

from schedrift.model import Problem
from schedrift.text import limits, zipped
from schedrift.text.sniff import WrongFormat

CHUNK = 256 << 10
STDIN = Path("-")
_HEAD = 4096
# In a file, one of these stands for each byte that is not text.
_DAMAGE = re.compile("[\udc80-\udcff]")
# The indentation of the first line stays, since it has a meaning in YAML.
_BLANK = re.compile(r"\A(?:\s*\n)?(?:\s{100,})?")


class DamagedText(Problem):
    """A file holds bytes that its encoding does not allow."""


class Text:
    """A stream of text that can be read once. Its line ends are all `\\n`."""

    def __init__(self, chunks: Iterable[bytes], *, is_saved: bool = False) -> None:
        """In what a running system sends, a byte that is not text is a tenant's, and must not stop us."""
        self._rest = _decoded(iter(chunks), "surrogateescape" if is_saved else "replace")
        self._head = ""
        self.ends_mid_line = False

    @property
    def head(self) -> str:
        """The start of the text, less white space, which is enough to tell formats apart."""
        while len(self._head) < _HEAD and (chunk := next(self._rest, None)) is not None:
            self._head = _BLANK.sub("", self._head + chunk)
        return self._head.lstrip()[:_HEAD]

    def chunks(self) -> Iterator[str]:
        before = ""
        for chunk in self._unchecked():
            if not chunk.isascii() and (damage := _DAMAGE.search(chunk)):
                words = " ".join((before + chunk[: damage.start()])[-80:].split())[-40:]
                raise DamagedText(f"is damaged or not UTF-8: it has a byte that is not text after {words!r}")
            before = chunk[-80:]
            yield chunk

    def _unchecked(self) -> Iterator[str]:
        return chain([self._head], self._rest)

    def drop_sections(self, start: str, end: str) -> None:
        """Leaves out all from each `start` to the end of the line with the next `end`."""
        self._rest, self._head = _without_sections(self._unchecked(), start, end), ""

    def whole(self) -> str:
        parts, length = [], 0
        for chunk in self.chunks():
            parts.append(chunk)
            if (length := length + len(chunk)) > limits.LINE_CHARACTERS:
                raise Problem(f"is above the limit of {limits.LINE_CHARACTERS // limits.MIB} MiB")
        return "".join(parts)

    def lines(self, *, is_log: bool = True) -> Iterator[str]:
        """A log can quote any bytes."""
        begun: list[str] = []
        length = 0
        for chunk in map(_repaired, self._unchecked()) if is_log else self.chunks():
            *ended, rest = chunk.split("\n")
            if ended:
                ended[0], begun, length = "".join([*begun, ended[0]]), [], 0
                yield from ended
            begun.append(rest)
            if (length := length + len(rest)) > limits.LINE_CHARACTERS:
                raise Problem(f"has a line above the limit of {limits.LINE_CHARACTERS // limits.MIB} MiB")
        if length:
            self.ends_mid_line = True
            yield "".join(begun)


def _repaired(chunk: str) -> str:
    return chunk if chunk.isascii() else _DAMAGE.sub("\N{REPLACEMENT CHARACTER}", chunk)


def _without_sections(chunks: Iterator[str], start: str, end: str) -> Iterator[str]:
    marks = cycle((start, end, "\n"))
    awaited, held = next(marks), ""
    for chunk in chunks:
        held += chunk
        while (found := held.find(awaited)) >= 0:
            yield held[:found] if awaited == start else ""
            held, awaited = held[found:], next(marks)
        # A mark may begin at the end of this chunk.
        yield held[: -len(awaited)] if awaited == start else ""
        held = held[-len(awaited) :]
    if awaited == end:
        raise Problem("is cut off: it ends within a log")
    yield held if awaited == start else ""


def _decoded(chunks: Iterator[bytes], errors: str) -> Iterator[str]:
    first = b""
    while len(first) < len(zipped.MAGIC) and (chunk := next(chunks, None)) is not None:
        first += chunk
    if first.startswith(zipped.MAGIC):
        # What a server sends has no limit on its ratio, since a tenant's objects could set that.
        chunks = zipped.unzipped(chain([first], chunks), CHUNK)
        first = next(chunks, b"")
    characters = codecs.getincrementaldecoder(json.detect_encoding(first))(errors)
    decoder = io.IncrementalNewlineDecoder(characters, translate=True)
    size = 0
    for chunk in chain([first], chunks):
        _check_size(size := size + len(chunk))
        yield decoder.decode(chunk)
    yield decoder.decode(b"", final=True)


@contextmanager
def open_text(path: Path, *, may_be_empty: bool = False, is_saved: bool = True) -> Iterator[Text]:
    """A problem that is met while the file is open is given the file's name."""
    try:
        with naming(path), open(0 if path == STDIN else path, "rb", closefd=path != STDIN) as file:
            _check_size(os.fstat(file.fileno()).st_size)
            text = Text(_within_ratio(_contents(file), file), is_saved=is_saved)
            if not (text.head or (may_be_empty and file.tell())):
                raise Problem("is empty")
            yield text
    except EOFError:
        raise Problem(f"{path} is cut off: its gzip stream does not end") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise Problem(f"{path} is damaged gzip: {error}") from None
    except UnicodeDecodeError as error:
        raise DamagedText(f"{path} is damaged or cut off: it is not valid {error.encoding}") from None
    except OSError as error:
        raise Problem(f"cannot read {path}: {error.strerror}") from None


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Puts the file's name before a problem with its content."""
    try:
        yield
    except Problem as problem:
        failure = type(problem) if isinstance(problem, WrongFormat | DamagedText) else Problem
        raise failure(f"{'the standard input' if path == STDIN else path} {problem}") from None


def revision(path: Path) -> tuple[float, int, int]:
    """When a file was last written, and what else would tell that it has changed."""
    try:
        status = os.fstat(0) if path == STDIN else path.stat()
    except OSError as error:
        raise Problem(f"cannot read {path}: {error.strerror}") from None
    # A pipe can be read only once.
    is_pipe = stat.S_ISFIFO(status.st_mode) or path == STDIN
    return (0, 0, 0) if is_pipe else (status.st_mtime, status.st_size, status.st_ino)


def _contents(file: io.BufferedReader) -> Iterator[bytes]:
    start = file.peek(len(zipped.MAGIC))
    read = gzip.open(file).read if start.startswith(b"\x1f\x8b") else file.read  # noqa: SIM115
    chunks = iter(lambda: read(CHUNK), b"")
    return zipped.unzipped(chunks, CHUNK) if start.startswith(zipped.MAGIC) else chunks


def _within_ratio(chunks: Iterator[bytes], file: io.BufferedReader) -> Iterator[bytes]:
    size = 0
    for chunk in chunks:
        if (
            (size := size + len(chunk)) > 16 * limits.MIB
            and file.seekable()
            and size > limits.GZIP_RATIO * file.tell()
        ):
            raise Problem(f"inflates past the limit of {limits.GZIP_RATIO} times its size")
        yield chunk


def _check_size(size: int) -> None:
    if size > limits.INPUT_BYTES:
        raise Problem(f"is above the limit of {limits.INPUT_BYTES >> 30} GiB")


def check_count(objects: int) -> None:
    if objects > limits.OBJECTS:
        raise Problem(f"holds more than the limit of {limits.OBJECTS:,} objects")
