"""What the operator says of each scheduler instance, by flags or in a file."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import msgspec

from schedrift.model.launch import Command
from schedrift.model.problem import Problem
from schedrift.model.selectors import Selector
from schedrift.schedulers import SYSTEMS
from schedrift.schedulers.system import System
from schedrift.text.stream import open_text
from schedrift.text.yaml_cursor import YamlCursor

TRUSTED_NAMESPACES = (*(system.namespace for system in SYSTEMS.values()), "fluid-system")

Way = Literal["auto", "off", "url", "exec", "process", "path"]


class InstanceSettings(msgspec.Struct, frozen=True, kw_only=True, rename="kebab", forbid_unknown_fields=True):
    system: str
    source: str = "auto"
    name: str = ""
    node_selector: tuple[str, ...] = ()
    scheduler_name: tuple[str, ...] = ()
    # It is one replica of several that share the nodes by hash. Read from its pod where there is one.
    hash_ring: bool = False
    # Which of the system's pods are this instance's.
    namespace: str = ""
    pod_selector: str = ""
    ca_file: str = ""
    token_file: str = ""
    insecure: bool = False
    dump: Literal["json", "log"] | None = None
    dump_dir: str = ""
    log: str = ""

    def __post_init__(self) -> None:
        if self.system not in SYSTEMS:
            raise Problem(f"the system {self.system!r} is not one of {', '.join(SYSTEMS)}")
        system = SYSTEMS[self.system]
        if self.way == "exec" and not system.writes_json:
            raise Problem(f"{self.system} cannot be read by exec. {system.deeper}")
        if self.way == "exec" and not re.fullmatch(r"exec(:[a-z0-9-]+/[a-z0-9][a-z0-9.-]*)?", self.source):
            raise Problem(f"{self.source!r} is not of the form exec:NAMESPACE/POD")
        if self.way == "process" and not (system.log_dumps and self.target):
            raise Problem(f"{self.system} cannot be read by {self.source!r}. {system.deeper}")
        if self.node_selector and not system.habits.has_node_selector:
            raise Problem(f"{self.system} has no node selector")
        Selector.parse(self.pod_selector)

    @property
    def of(self) -> System:
        return SYSTEMS[self.system]

    @property
    def way(self) -> Way:
        match self.source.partition(":"):
            case (("auto" | "off") as word, "", _) | (("exec" | "process") as word, _, _):
                return word
            case ("http" | "https", ":", _):
                return "url"
        return "path"

    @property
    def target(self) -> str:
        return self.source.partition(":")[2]

    def over(self, command: Command) -> Command:
        """The scheduler's own flags, with those that the operator gave in their place."""
        given = {"node-selector": self.node_selector, "scheduler-name": self.scheduler_name}
        kept = [(name, value) for name, value in command.settings if not given.get(name)]
        added = [(name, value) for name, values in given.items() for value in values]
        return msgspec.structs.replace(command, settings=(*kept, *added))

    @property
    def presumed_name(self) -> str:
        """Before we have seen the scheduler's own flags."""
        scope, _ = self.of.scope(self.over(Command()))
        return self.name or (*scope.scheduler_names, self.system)[0]


def instances(by_flags: Sequence[InstanceSettings], config: Path | None) -> list[InstanceSettings]:
    """A system that the file names is no longer looked for, unless its own flag asks for that."""
    listed = _read_config(config) if config else []
    named = {each.system for each in listed}
    chosen = [each for each in by_flags if each.system not in named or each.way != "auto"] + listed
    names = Counter(["cluster", *(each.presumed_name for each in chosen if each.way != "off")])
    if repeated := [name for name, uses in names.items() if uses > 1]:
        raise Problem(f"two sources are called {repeated[0]}: give each a `name` of its own")
    return chosen


def _read_config(path: Path) -> list[InstanceSettings]:
    with open_text(path) as text:
        cursor = YamlCursor(text)
        documents = (cursor.value() for _ in iter(cursor.peek, ""))
        match list(islice((each for each in documents if each is not None), 2)):
            case [{"schedulers": list(entries), **rest}] if not rest:
                return [_entry(number, entry, path.parent) for number, entry in enumerate(entries, start=1)]
        raise Problem(
            "is not a valid configuration: it must be one document that holds only the list `schedulers`"
        )


def _entry(number: int, entry: object, folder: Path) -> InstanceSettings:
    try:
        return _settings(msgspec.convert(entry, dict[str, Any]), folder)
    except (msgspec.ValidationError, Problem) as error:
        raise Problem(f"is not a valid configuration: in scheduler {number}: {error}") from None


def _settings(entry: dict[str, Any], folder: Path) -> InstanceSettings:
    if odd := [name for name, value in entry.items() if isinstance(value, str) and "\0" in value]:
        raise Problem(f"`{odd[0]}` holds a NUL character")
    lists = {
        name: [entry[name]]
        for name in ("node-selector", "scheduler-name")
        if isinstance(entry.get(name), str)
    }
    settings = msgspec.convert(entry | lists, InstanceSettings)
    paths = ["ca_file", "token_file", "dump_dir", "log", *(["source"] if settings.way == "path" else [])]
    beside_config = {name: str(folder / getattr(settings, name)) for name in paths if getattr(settings, name)}
    return msgspec.structs.replace(settings, **beside_config)


def read_token(path: Path | str) -> str:
    """Read at each use, so that it can be rotated."""
    with open_text(Path(path)) as text:
        if not re.fullmatch(r"[!-~]+", token := text.head.strip()):
            raise Problem("does not hold one token")
        return token
