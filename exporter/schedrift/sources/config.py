"""What the operator says of each scheduler instance, by flags or in a file."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from enum import StrEnum, auto
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import msgspec

from schedrift.checks.cache.rules import NodeWatch
from schedrift.framework import Dumps, Registry, SchedulerIntegration
from schedrift.framework.flags import COMMON_FLAGS, POD_SELECTOR, PROBE, SETTINGS_FILE
from schedrift.model import Command, Problem, Selector
from schedrift.text.stream import open_text
from schedrift.text.yaml_cursor import YamlCursor


class Way(StrEnum):
    """How a scheduler's cache is read."""

    AUTO = auto()
    OFF = auto()
    URL = auto()
    EXEC = auto()
    PROCESS = auto()
    PORTFORWARD = auto()
    PATH = auto()


class CommonSettings(msgspec.Struct, frozen=True, kw_only=True, rename="kebab", forbid_unknown_fields=True):
    """The keys that an entry of --config can have for any system."""

    system: str
    source: str = "auto"
    name: str = ""
    node_selector: tuple[str, ...] = ()
    scheduler_name: tuple[str, ...] = ()
    # The instance is one of several that share the nodes by hash. Its pod, if we find one, says so too.
    hash_ring: bool = False
    # These two pick the instance's pods from all the pods of its system.
    namespace: str = ""
    pod_selector: str = ""
    ca_file: str = ""
    token_file: str = ""
    insecure: bool = False
    dump: Literal["json", "log"] | None = None
    dump_dir: str = ""
    log: str = ""

    @property
    def way(self) -> Way:
        match self.source.partition(":"):
            case (("auto" | "off") as word, "", _) | (("exec" | "process" | "portforward") as word, _, _):
                return Way(word)
            case ("http" | "https", ":", _):
                return Way.URL
        return Way.PATH

    @property
    def goes_through_kubelet(self) -> bool:
        """Such a source reads the leader's pod, or the pod that is its target."""
        return self.way in (Way.EXEC, Way.PORTFORWARD)

    @property
    def is_bound_to_one(self) -> bool:
        """Whether the source itself says which of a system's instances it reads."""
        return self.way in (Way.URL, Way.PATH, Way.OFF) or bool(self.target)

    @property
    def target(self) -> str:
        return self.source.partition(":")[2]

    def over(self, command: Command) -> Command:
        """The scheduler's own flags, with those that the operator gave in their place."""
        given = {"node-selector": self.node_selector, "scheduler-name": self.scheduler_name}
        kept = [(name, value) for name, value in command.settings if not given.get(name)]
        added = [(name, value) for name, values in given.items() for value in values]
        return msgspec.structs.replace(command, settings=(*kept, *added))


class InstanceConfig(CommonSettings, frozen=True, kw_only=True):
    integration: SchedulerIntegration
    # These are the values of the flags that only this system has.
    options: Mapping[str, str]

    @classmethod
    def of(cls, entry: Mapping[str, Any], registry: Registry) -> "InstanceConfig":
        """The keys are spelled as in --config."""
        integration = registry.scheduler(str(entry.get("system")))
        own = {flag.name for flag in integration.flags if flag not in (*COMMON_FLAGS, POD_SELECTOR)}
        stated = {key: entry[key] for key in entry if key not in own}
        common = msgspec.convert(
            stated if integration.has_reports else stated | {"source": "off"}, CommonSettings
        )
        options = msgspec.convert({key: entry[key] for key in entry if key in own}, dict[str, str])
        given = {key: value for key, value in options.items() if value}
        return cls(integration=integration, options=given, **msgspec.structs.asdict(common))

    def __post_init__(self) -> None:
        dumps, hint = self.integration.dumps, self.integration.access_hint
        if self.way is Way.EXEC and not (dumps and dumps.supports_exec):
            raise Problem(f"{self.system} cannot be read by exec. {hint}")
        if self.way is Way.PORTFORWARD and not self.integration.snapshots:
            raise Problem(f"{self.system} cannot be read by portforward. {hint}")
        if self.goes_through_kubelet and not re.fullmatch(
            r"\w+(:[a-z0-9-]+/[a-z0-9][a-z0-9.-]*)?", self.source
        ):
            raise Problem(f"{self.source!r} is not of the form {self.way}:NAMESPACE/POD")
        if self.way is Way.PROCESS and not (dumps and self.target):
            raise Problem(f"{self.system} cannot be read by {self.source!r}. {hint}")
        if self.node_selector and not self.integration.roles(NodeWatch).has_selector:
            raise Problem(f"{self.system} has no node selector")
        if not re.fullmatch(r"([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?)?", self.probe_namespace):
            raise Problem(f"{self.probe_namespace!r} is not the name of a namespace")
        Selector.parse(self.pod_selector)
        for flag in self.integration.flags:
            if flag.name in self.options and not re.fullmatch(flag.pattern, self.options[flag.name]):
                raise Problem(f"{self.options[flag.name]!r} is not valid for --{self.system}.{flag.name}")

    @property
    def probe_namespace(self) -> str:
        return self.options.get(PROBE.name, "")

    @property
    def is_audited(self) -> bool:
        return self.way is not Way.OFF or bool(self.probe_namespace)

    @property
    def dumps(self) -> Dumps:
        """Only a source that signals asks for this, and a system with no dumps has no such source."""
        assert self.integration.dumps
        return self.integration.dumps

    @property
    def presumed_name(self) -> str:
        """The instance's name until we have seen the scheduler's own flags."""
        scope, _ = self.integration.scope(self.over(Command()))
        return self.name or (*scope.scheduler_names, self.system)[0]


def instances(
    by_flags: Sequence[InstanceConfig], file: Path | None, registry: Registry
) -> list[InstanceConfig]:
    """A system that the file names is no longer looked for, unless its own flag asks for that."""
    listed = _read_config(file, registry) if file else []
    named = {config.system for config in listed}
    chosen = [
        flag for flag in by_flags if flag.system not in named or flag.way is not Way.AUTO or flag.options
    ] + listed
    names = Counter(["cluster", *(config.presumed_name for config in chosen if config.is_audited)])
    if repeated := [name for name, uses in names.items() if uses > 1]:
        raise Problem(f"two sources are called {repeated[0]}: give each a `name` of its own")
    return chosen


def _read_config(path: Path, registry: Registry) -> list[InstanceConfig]:
    with open_text(path) as text:
        cursor = YamlCursor(text)
        documents = (cursor.value() for _ in iter(cursor.peek, ""))
        match list(islice((document for document in documents if document is not None), 2)):
            case [{"schedulers": list(entries), **rest}] if not rest:
                return [
                    _entry(number, entry, path.parent, registry)
                    for number, entry in enumerate(entries, start=1)
                ]
        raise Problem(
            "is not a valid configuration: it must be one document that holds only the list `schedulers`"
        )


def _entry(number: int, entry: object, folder: Path, registry: Registry) -> InstanceConfig:
    try:
        return _instance(msgspec.convert(entry, dict[str, Any]), folder, registry)
    except (msgspec.ValidationError, Problem) as error:
        raise Problem(f"is not a valid configuration: in scheduler {number}: {error}") from None


def _instance(entry: dict[str, Any], folder: Path, registry: Registry) -> InstanceConfig:
    if odd := [name for name, value in entry.items() if isinstance(value, str) and "\0" in value]:
        raise Problem(f"`{odd[0]}` holds a NUL character")
    repeatable = entry.keys() & {"node-selector", "scheduler-name"}
    lists = {name: [entry[name]] for name in repeatable if isinstance(entry[name], str)}
    config = InstanceConfig.of(entry | lists, registry)
    paths = ["ca_file", "token_file", "dump_dir", "log", *(["source"] if config.way is Way.PATH else [])]
    beside_config = {name: str(folder / getattr(config, name)) for name in paths if getattr(config, name)}
    files = {name: str(folder / path) for name, path in config.options.items() if name == SETTINGS_FILE.name}
    options = {**config.options, **files} if config.integration.configuration else config.options
    return msgspec.structs.replace(config, options=options, **beside_config)


def read_token(path: Path | str) -> str:
    """The file is read at each use, so that the token can be rotated."""
    with open_text(Path(path)) as text:
        if not re.fullmatch(r"[!-~]+", token := text.whole().strip()):
            raise Problem("does not hold one token")
        return token
