"""The flags that several commands share. Each is also read from a SCHEDRIFT_* variable."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, make_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from cyclopts import Group, Parameter, Token

from schedrift.audit.cron import CronSchedule
from schedrift.audit.timing import Timing
from schedrift.framework import Registry, SchedulerIntegration
from schedrift.integrations import INTEGRATIONS
from schedrift.model import Problem
from schedrift.sources.config import InstanceConfig, instances

if TYPE_CHECKING:
    from schedrift.outputs.server import Listener

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_PART = r"(\d{1,9}(?:\.\d+)?)(ms|s|m|h)"
_OWN, _CLUSTER, _REMOTE, _SCHEDULERS, _TIMING, _WEB = map(
    Group.create_ordered, ("Options", "Cluster", "A running exporter", "Schedulers", "Timing", "Server")
)
_FILES_HELP = "Saved objects, in place of a live cluster: a file, a folder, or - for a pipe. Repeatable."
_TRUSTED_HELP = "A further namespace whose pods may be taken for schedulers. Repeatable."
_ADDRESS_HELP = "Default 127.0.0.1:19684, and port 19685 for a relay. With no host, every address."
_AUTH_HELP = (
    "Who gets the page and /api: kubernetes (each sees the namespaces whose pods it may list), token, or "
    "none (anyone). By default, nobody off loopback."
)
_TOKEN_HELP = "Demand this token on all but the health routes; with --web.auth kubernetes, on the metrics."
_PORT_FORWARD_HELP = (
    "Also serve plain HTTP on loopback, for kubectl port-forward. Only --web.auth token is checked there."
)


def flag(
    name: str,
    text: str,
    group: Group | None = None,
    *,
    short: str = "",
    from_variable: bool = True,
    **options: Any,
) -> Parameter:
    variable = "SCHEDRIFT_" + re.sub("[.-]", "_", name).upper() if from_variable else None
    names = [f"--{name}", *filter(None, [short])]
    options |= {"show_env_var": False, "show_default": False}
    return Parameter(names, help=text, group=group or _OWN, env_var=variable, negative="", **options)


def seconds(_: Any, tokens: Sequence[Token]) -> float:
    text = tokens[0].value
    parts = re.findall(_PART, text if text[-1:].isalpha() else f"{text}s")
    if not re.fullmatch(rf"(?:{_PART})+|\d{{1,9}}(?:\.\d+)?", text):
        raise ValueError("Give a duration such as 500ms, 30s or 1h30m.")
    return sum(float(number) * _UNITS[unit] for number, unit in parts)


def positive(_: Any, value: float | None) -> None:
    if value is not None and value <= 0:
        raise ValueError("It must be above 0.")


def duration_flag(name: str, text: str, group: Group | None = _TIMING, **options: Any) -> Parameter:
    return flag(name, text, group, converter=seconds, metavar="DURATION", **options)


@Parameter(name="*")
@dataclass(frozen=True)
class Kubeconfig:
    kubeconfig: Annotated[
        Path | None, flag("kubeconfig", "As for kubectl. In a pod, its account is used.", _CLUSTER)
    ] = None
    context: Annotated[str | None, flag("context", "The kubeconfig context.", _CLUSTER)] = None


@Parameter(name="*")
@dataclass(frozen=True)
class ClusterOptions(Kubeconfig):
    files: Annotated[
        tuple[Path, ...], flag("cluster-file", _FILES_HELP, _CLUSTER, allow_leading_hyphen=True)
    ] = ()
    trusted: Annotated[tuple[str, ...], flag("trusted-namespace", _TRUSTED_HELP, _CLUSTER)] = ()


@Parameter(name="*")
@dataclass(frozen=True)
class RemoteOptions:
    address: Annotated[
        str | None,
        flag("server", "Ask the exporter at this URL, or at service:NAMESPACE/NAME.", _REMOTE, metavar="URL"),
    ] = None
    token_file: Annotated[str, flag("server.token-file", "A file with its token.", _REMOTE)] = ""
    ca_file: Annotated[str, flag("server.ca-file", "The CA of its certificate.", _REMOTE)] = ""


class SchedulerFlags:
    """The flags of every scheduler in a registry. `scheduler_flags` makes a subclass with the fields."""

    registry: ClassVar[Registry]
    relay_token_file: str
    config: Path | None

    def instances(self) -> list[InstanceConfig]:
        by_flags = []
        for system, integration in sorted(self.registry.schedulers.items()):
            names = [flag.name for flag in integration.flags] + ["source"] * integration.has_reports
            entry = {name: getattr(self, _field_name(system, name)) for name in names}
            by_flags.append(InstanceConfig.of({"system": system, **entry}, self.registry))
        return instances(by_flags, self.config, self.registry)


def scheduler_flags(registry: Registry) -> type[SchedulerFlags]:
    fields: list[tuple[str, Any, Any]] = []
    for system, integration in registry.schedulers.items():
        if integration.has_reports:
            source = flag(system, _source_help(integration), _SCHEDULERS, metavar="SOURCE")
            fields.append((_field_name(system, "source"), Annotated[str, source], "auto"))
        for own in integration.flags:
            parameter = flag(f"{system}.{own.name}", own.help, _SCHEDULERS)
            fields.append((_field_name(system, own.name), Annotated[own.type, parameter], own.default))
    token = flag("relay.token-file", "A file with the token to show to relays.", _SCHEDULERS)
    config = flag("config", "A YAML file that names several instances.", _SCHEDULERS)
    fields += [
        ("relay_token_file", Annotated[str, token], ""),
        ("config", Annotated[Path | None, config], None),
    ]
    namespace = {"registry": registry, "__module__": __name__}
    options = make_dataclass(
        "SchedulerOptions", fields, bases=(SchedulerFlags,), namespace=namespace, frozen=True
    )
    return Parameter(name="*")(options)


def _field_name(system: str, name: str) -> str:
    return f"{system}_{name}".replace("-", "_")


def _source_help(integration: SchedulerIntegration) -> str:
    dumps, ways = integration.dumps, ["auto (the default)", "off", "a file", "a URL"]
    ways += ["exec[:NAMESPACE/POD]"] if dumps and dumps.supports_exec else []
    ways += ["process:PID|NAME"] if dumps else []
    ways += ["portforward[:NAMESPACE/POD]"] if integration.snapshots else []
    return f"Where to read its cache: {', '.join(ways[:-1])} or {ways[-1]}."


# Its fields are made at run time, so a type checker cannot know them.
SchedulerOptions: Any = scheduler_flags(Registry(INTEGRATIONS))


@Parameter(name="*")
@dataclass(frozen=True)
class TimingOptions:
    interval: Annotated[
        float | None, duration_flag("interval", "Time between audits. Default 30s.", validator=positive)
    ] = None
    grace: Annotated[
        float | None,
        duration_flag("grace", "How long a difference must last. Default 60s, more where a system needs it."),
    ] = None
    dump_interval: Annotated[
        float,
        duration_flag(
            "dump-interval", "Time between dumps while nothing is suspect. Default 10m.", validator=positive
        ),
    ] = Timing.dump_interval
    dump_schedule: Annotated[
        str | None,
        flag(
            "dump-schedule",
            "Take routine dumps only at these times: a crontab line, in UTC.",
            _TIMING,
            metavar="CRON",
        ),
    ] = None

    def timing(self, interval: float = Timing.interval) -> Timing:
        try:
            schedule = None if self.dump_schedule is None else CronSchedule(self.dump_schedule)
        except ValueError as error:
            raise Problem(f"--dump-schedule {self.dump_schedule!r} is not valid: {error}") from None
        return Timing(self.interval or interval, self.grace, self.dump_interval, dump_schedule=schedule)


@Parameter(name="*")
@dataclass(frozen=True)
class ServerOptions:
    address: Annotated[str, flag("web.listen-address", _ADDRESS_HELP, _WEB)] = "127.0.0.1:"
    auth: Annotated[Literal["kubernetes", "token", "none"] | None, flag("web.auth", _AUTH_HELP, _WEB)] = None
    metrics_path: Annotated[str, flag("web.telemetry-path", "Default /metrics.", _WEB)] = "/metrics"
    cert_file: Annotated[
        Path | None, flag("web.tls-cert-file", "Serve HTTPS with this certificate.", _WEB)
    ] = None
    key_file: Annotated[Path | None, flag("web.tls-key-file", "The certificate's key.", _WEB)] = None
    token_file: Annotated[Path | None, flag("web.token-file", _TOKEN_HELP, _WEB)] = None
    serves_port_forward: Annotated[bool, flag("web.port-forward", _PORT_FORWARD_HELP, _WEB)] = False
    log_level: Annotated[
        Literal["debug", "info", "warn", "warning", "error"],
        flag("log.level", "Default info.", _WEB),
    ] = "info"
    log_format: Annotated[Literal["logfmt", "json"], flag("log.format", "Default logfmt.", _WEB)] = "logfmt"

    def listener(self, port: int) -> "Listener":
        from schedrift.outputs.server import Listener  # A command that serves nothing starts without aiohttp.

        if self.auth == "token" and not self.token_file:
            raise Problem("--web.auth token needs --web.token-file")
        if self.auth == "none" and self.token_file:
            raise Problem("give --web.auth none or --web.token-file, not both")
        if bool(self.cert_file) != bool(self.key_file):
            raise Problem("TLS needs both --web.tls-cert-file and --web.tls-key-file")
        return Listener(
            self.address,
            port,
            self.metrics_path,
            self.auth or ("token" if self.token_file else None),
            self.token_file,
            (self.cert_file, self.key_file) if self.cert_file and self.key_file else None,
            self.serves_port_forward,
        )


Accept = Annotated[Path | None, flag("accept", "A YAML list of findings that page nobody and fail no audit.")]


@Parameter(name="*")
@dataclass(frozen=True)
class ExportOptions:
    capture_dir: Annotated[
        Path | None, flag("capture-dir", "Save a capture here when a new error is confirmed.")
    ] = None
    capture_keep: Annotated[
        int, flag("capture-keep", "How many of those to keep. Default 10.", validator=positive)
    ] = 10
    most_findings: Annotated[
        int,
        flag("max-finding-series", "The cap on series that name an object. Default 500.", validator=positive),
    ] = 500
    accept: Accept = None


@Parameter(name="*")
@dataclass(frozen=True)
class HealOptions:
    is_on: Annotated[bool, flag("heal", "Heal confirmed drift with no person. Needs --capture-dir.")] = False
    actions: Annotated[
        tuple[Literal["touch", "stand_in", "fence"], ...],
        flag("heal.action", "A write that it may make. Repeatable. Default touch and stand_in."),
    ] = ("touch", "stand_in")
    budget: Annotated[int, flag("heal.budget", "Writes an hour. Default 120.", validator=positive)] = 120
    lease_namespace: Annotated[
        str, flag("heal.namespace", "Where it keeps its Lease and its Events. Default its own namespace.")
    ] = ""


Output = Annotated[Literal["table", "json"], flag("output", "Default table.", short="-o")]
Namespace = Annotated[str | None, flag("namespace", "Show only the pods of this namespace.", short="-n")]
AllNamespaces = Annotated[
    bool, flag("all-namespaces", "Show every namespace, as is the default.", short="-A")
]
Job = Annotated[bool, flag("job", "Explain the job of that name, or of the pod of that name.")]
Manifest = Annotated[
    Path | None,
    flag(
        "filename",
        "Say what would happen to this manifest, or - for a pipe.",
        short="-f",
        allow_leading_hyphen=True,
    ),
]
CaptureFolder = Annotated[Path | None, flag("capture", "Replay this capture in place of a cluster.")]


@Parameter(name="*")
@dataclass(frozen=True)
class FindingOptions:
    fail_on: Annotated[
        Literal["error", "warning", "info"],
        flag("fail-on", "The least level at which to exit with 1. Default warning."),
    ] = "warning"
    require: Annotated[
        tuple[str, ...], flag("require", "Exit with 2 unless this scheduler's cache was audited. Repeatable.")
    ] = ()
    accept: Accept = None
    namespace: Namespace = None
    all_namespaces: AllNamespaces = False


def refuse_mixed_sources(
    capture: Path | None, server: RemoteOptions, cluster: ClusterOptions, schedulers: SchedulerFlags
) -> None:
    if capture and server.address:
        raise Problem("give --capture or --server, not both")
    if (capture or server.address) and (cluster.files or schedulers != type(schedulers)()):
        flag = "--capture" if capture else "--server"
        raise Problem(
            f"{flag} supplies all input, so it goes with no --cluster-file and no scheduler's flags"
        )
