"""A folder of saved objects among other files: a support bundle, a must-gather, or a `cluster-info dump`."""

from pathlib import Path

from schedrift.cluster.api_resources import NODES, OTHER_BUILT_IN, PODS
from schedrift.cluster.saved_objects import SavedObjects
from schedrift.model import Problem
from schedrift.text.sniff import WrongFormat
from schedrift.text.stream import check_count, open_text

_ENDINGS = tuple(f".{form}{packing}" for form in ("json", "yaml", "yml") for packing in ("", ".gz"))
_BY_PLURAL = {each.plural: each for each in (NODES, PODS, *OTHER_BUILT_IN)}


def files_in(folder: Path) -> list[Path]:
    found: list[Path] = []
    for path in folder.rglob("*"):
        # macOS adds a file that starts with `._` for each that it copies.
        if path.name.endswith(_ENDINGS) and not path.name.startswith("._") and path.is_file():
            found.append(path)
            check_count(len(found))
    return sorted(found)


def read_folder(folder: Path, objects: SavedObjects) -> list[Path]:
    """Returns the files that hold no Kubernetes objects. One that should, and is damaged, is an error."""
    others = []
    for path in files_in(folder):
        named = _BY_PLURAL.get(path.name.partition(".")[0]) or _BY_PLURAL.get(path.parent.name)
        taken = objects.taken
        try:
            with open_text(path) as text:
                objects.read(text, may_repeat=True, presumed=named)
        except Problem as problem:
            if objects.taken > taken or (named and not isinstance(problem, WrongFormat)):
                raise
            others.append(path.relative_to(folder))
    return others
