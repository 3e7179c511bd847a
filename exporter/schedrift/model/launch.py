"""How a scheduler or a relay was started, less anything that could be a secret."""

from collections.abc import Iterable, Mapping

from schedrift.model.values import Value

RELAY_LABEL, RELAY_CONTAINER = "schedrift/relay", "schedrift-relay"

_KEPT_FLAGS = frozenset(
    {
        "bind-address",
        "cache-dump-dir",
        "cache-dumper",
        "config",
        "disable-leader-election",
        "feature-gates",
        "kube-scheduler",
        "leader-elect",
        "leader-elect-resource-name",
        "leader-elect-resource-namespace",
        "leader-election-name",
        "leader-election-namespace",
        "lock-object-namespace",
        "metrics-port",
        "node-selector",
        "scheduler-name",
        "scheduler-sharding-mode",
        "secure-port",
        "volcano",
        "web.listen-address",
    }
)
_KEPT_VARIABLES = frozenset(
    {
        "DISABLE_LEADER_ELECTION",
        "FEATURE_GATES",
        "FLUID_SCHEDULE_INFO_EXCLUDE_NODE_SELECTOR",
        "LEADER_ELECTION_NAME",
        "LEADER_ELECTION_NAMESPACE",
        "METRICS_PORT",
        "MULTI_SCHEDULER_ENABLE",
    }
)
_SWITCHES = frozenset({"cache-dumper", "disable-leader-election", "leader-elect"})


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

    def is_on(self, name: str, default: bool = False) -> bool:
        return self.last(name, str(default)).lower() in ("true", "t", "1")


class Launch(Value, frozen=True):
    """Kept only for the few pods that wear the label of a scheduler, of Fluid or of a relay."""

    main: Command | None
    relay: Command | None = None
    address: str = ""
    running: bool = False


def is_fluid_controller(labels: Mapping[str, str]) -> bool:
    return labels.get("control-plane", "").endswith("runtime-controller")


def kept_settings(arguments: Iterable[str], environment: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    """Variables come first, since flags override them."""
    settings = [
        (name.lower().replace("_", "-"), environment[name])
        for name in sorted(_KEPT_VARIABLES & {*environment})
    ]
    words = iter(arguments)
    for word in words:
        name, equals, value = word.lstrip("-").partition("=")
        if word.startswith("-") and name in _KEPT_FLAGS:
            settings.append((name, value if equals else "true" if name in _SWITCHES else next(words, "")))
    return tuple(settings)
