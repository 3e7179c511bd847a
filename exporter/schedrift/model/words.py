"""Small pieces of the sentences that people read."""

import re
import shlex
from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches
from hashlib import blake2b

# The longest string that Kubernetes validates is a label's key.
LONGEST_NAME = 317
_PIECE = 300
# A sentence names a pod or a job by its key, and a queue after one of these words.
KEY = r"(?<![\w./-])(?P<namespace>[a-z0-9-]+)/[\w.-]*\w(?:\[new\])?"
QUEUES = r"(?P<lead>(?:\w*[qQ]ueues?|cohort|children of) )(?P<queues>[\w.-]*\w(?:, [\w.-]*\w)*)"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(names: Collection[str], most: int = 3) -> str:
    """Lists a few names, as in `a, b, c and 7 more`."""
    return first(sorted(names), most)


def first(names: Sequence[str], most: int = 3, separator: str = ", ") -> str:
    """Like `some`, for names whose order matters."""
    shown = separator.join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def nearest(name: str, names: Iterable[str]) -> list[str]:
    """The one that a misspelt name most likely stands for, if there is any."""
    return get_close_matches(name, sorted(names), 1, 0.5)


def duration(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f}{unit}"
    return f"{max(seconds, 0):.0f}s"


def kubectl(*arguments: str) -> str:
    """A command to paste. Names come from the cluster, so they are quoted for the shell."""
    return f"`kubectl {shlex.join(arguments)}`"


def quoted(text: str, most: int = 300) -> str:
    """Another program's words. They can name anything, so no tenant is shown what these marks hold."""
    return f"“{text[:most]}”"


def is_name(key: str) -> bool:
    """Whether an object could have this key. No other may become a part of a request's path."""
    return all(re.fullmatch(r"\w[\w.-]*", part) for part in key.split("/", 1))


def printable(text: str) -> str:
    """Control characters are spelled out, since some would reorder or hide the text around them."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def in_pieces(text: str, most: int) -> tuple[str, ...]:
    """The first so many characters, in pieces that are short enough to be kept whole."""
    return tuple(text[at : min(at + _PIECE, most)] for at in range(0, min(len(text), most), _PIECE))


def bounded(text: str) -> str:
    """Text that no name could be as long as is cut. A digest at its end keeps different texts different."""
    if len(text) <= LONGEST_NAME:
        return text
    return f"{text[:200]}…{blake2b(text.encode(errors='replace'), digest_size=8).hexdigest()}"
