"""A folder of saved objects among other files: a support bundle, a must-gather, or a `cluster-info dump`."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from schedrift.cluster.api_resources import NODES, OTHER_BUILT_IN, PODS, ApiResource
from schedrift.cluster.saved_objects import SavedObjects
from schedrift.model import Problem
from schedrift.text.sniff import WrongFormat
from schedrift.text.stream import DamagedText, check_count, open_text

_ENDINGS = tuple(f".{form}{packing}" for form in ("json", "yaml", "yml") for packing in ("", ".gz"))
_BY_PLURAL = {resource.plural: resource for resource in (NODES, PODS, *OTHER_BUILT_IN)}
_SET_BY_THE_CLUSTER = {
    "metadata": ("uid", "resourceVersion", "creationTimestamp"),
    "status": ("phase", "conditions", "allocatable"),
}
_SAVED = re.compile(r'\bresourceVersion"?: *["\']\d')


class LeftOut(NamedTuple):
    other_files: list[str]
    manifests: list[str]


def files_in(folder: Path) -> list[Path]:
    found: list[Path] = []
    for path in folder.rglob("*"):
        # macOS adds a file that starts with `._` for each that it copies.
        if path.name.lower().endswith(_ENDINGS) and not path.name.startswith("._") and path.is_file():
            found.append(path)
            check_count(len(found))
    return sorted(found)


def read_folder(folder: Path, objects: SavedObjects, left_out: LeftOut) -> None:
    """A file that should hold saved objects, and is damaged, is an error."""
    manifests = []
    for path in files_in(folder):
        taken, head = objects.taken, ""
        try:
            with open_text(path) as text:
                head = text.head
                if not _add_unless_manifests(objects.objects_in(text, _named(path)), objects):
                    manifests.append(path)
        except Problem as problem:
            if objects.taken > taken or _should_hold_objects(path, head, problem):
                raise
            left_out.other_files.append(str(path.relative_to(folder)))
    if objects.has_uids:
        left_out.manifests.extend(str(path.relative_to(folder)) for path in manifests)
        return
    # The whole cluster was written by hand.
    for path in manifests:
        with open_text(path) as text:
            for item in objects.objects_in(text, _named(path)):
                objects.add(item, may_repeat=True)


def _should_hold_objects(path: Path, head: str, problem: Problem) -> bool:
    """A template also has an `apiVersion`, and need not be valid YAML."""
    if isinstance(problem, DamagedText) and "apiVersion" in head:
        return True
    return not isinstance(problem, WrongFormat) and bool(_named(path) or _SAVED.search(head))


def _named(path: Path) -> ApiResource | None:
    return _BY_PLURAL.get(path.name.lower().partition(".")[0]) or _BY_PLURAL.get(path.parent.name.lower())


def _add_unless_manifests(items: Iterator[dict[str, Any]], objects: SavedObjects) -> bool:
    """Adds all of a file's objects if any was saved from a cluster, and else none."""
    earlier: list[dict[str, Any]] = []
    for item in items:
        earlier.append(item)
        if _was_submitted(item):
            for saved in chain(earlier, items):
                objects.add(saved, may_repeat=True)
            return True
    return not earlier


def _was_submitted(item: dict[str, Any]) -> bool:
    return any(
        isinstance(item.get(part), dict) and any(map(item[part].get, fields))
        for part, fields in _SET_BY_THE_CLUSTER.items()
    )
