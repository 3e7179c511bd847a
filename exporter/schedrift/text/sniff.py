"""Names what a file is when it is not what was asked for."""

import re
from collections.abc import Mapping

from schedrift.model import Problem

# Each regular expression matches the start of a format, and has that format's name.
Signatures = Mapping[str, str]

SAVED_CLUSTER = "a saved cluster"
_SAVED_CLUSTER = {r'^\{\s*"(?:apiVersion|kind|items)"|^(?:---\s*)?(?:apiVersion|kind|items):': SAVED_CLUSTER}
_ANY_METRICS = {r"(?m)^# (?:HELP|TYPE) ": "the metrics of another program"}


class WrongFormat(Problem):
    """A parser was given text that is not in its format at all. Its caller adds what the text looks like."""


def looks_like(head: str, signatures: Signatures, but: str = "") -> str:
    """A clause to end a message with. It is empty if the format is unknown, or is `but`."""
    known = {**_SAVED_CLUSTER, **signatures, **_ANY_METRICS}
    name = next((name for signature, name in known.items() if re.search(signature, head)), but)
    return "" if name == but else f": it looks like {name}"
