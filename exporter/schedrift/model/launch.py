"""How a scheduler or a relay was started, less anything that could be a secret."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from schedrift.model.values import Value

RELAY_LABEL, RELAY_CONTAINER = "schedrift/relay", "schedrift-relay"


class Command(Value, frozen=True):
    """The settings of one container or process. `METRICS_PORT` is listed as `metrics-port`."""

    container: str = ""
    settings: tuple[tuple[str, str], ...] = ()
    memory_limit: int | None = None
    restarts: int = 0
    started: int | None = None
    stopped: bool = False

    def every(self, name: str) -> tuple[str, ...]:
        return tuple(value for setting, value in self.settings if setting == name)

    def last(self, name: str, default: str = "") -> str:
        return (default, *self.every(name))[-1]

    def port(self, name: str, default: int) -> int:
        """The setting may be a port or an address that ends in one."""
        found = re.search(r"(?:^|:)(\d{1,5})$", self.last(name))
        return int(found[1]) if found else default

    def is_on(self, name: str, default: bool = False) -> bool:
        return self.last(name, str(default)).lower() in ("true", "t", "1")


class ComponentInfo(Value, frozen=True):
    """The flags and address of a scheduler's, controller's or relay's pod. Other pods have none."""

    main: Command | None
    relay: Command | None = None
    address: str = ""
    running: bool = False
    # The pod mounts these.
    config_maps: tuple[str, ...] = ()


class KeptSettings(NamedTuple):
    """The flags and variables that we need of a program. Any other could hold a secret, and is dropped.

    Each field is a list of names with spaces between them.
    """

    flags: str = ""
    # These flags take no value.
    switches: str = ""
    variables: str = ""

    def pick(self, arguments: Iterable[str], environment: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
        """Variables come first, since flags override them."""
        stated = sorted(environment.keys() & self.variables.split())
        settings = [(name.lower().replace("_", "-"), environment[name]) for name in stated]
        words, flags, switches = iter(arguments), self.flags.split(), self.switches.split()
        for word in words:
            name, equals, value = word.lstrip("-").partition("=")
            if word.startswith("-") and name in switches:
                settings.append((name, value if equals else "true"))
            elif word.startswith("-") and name in flags:
                settings.append((name, value if equals else next(words, "")))
        return tuple(settings)
