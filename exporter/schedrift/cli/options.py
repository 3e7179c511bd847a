"""The flags that several commands share. Each is also read from a SCHEDRIFT_* variable."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter, Token

from schedrift.access.settings import InstanceSettings, instances
from schedrift.audit.timing import Timing
from schedrift.outputs.server import Listener
from schedrift.schedulers import SYSTEMS

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_PART = r"(\d{1,9}(?:\.\d+)?)(ms|s|m|h)"
_CLUSTER, _SCHEDULERS, _TIMING, _WEB = map(
    Group.create_ordered, ("Cluster", "Schedulers", "Timing", "Server")
)


def flag(name: str, text: str, group: Group | None = None, *, short: str = "", **options: Any) -> Parameter:
    variable = "SCHEDRIFT_" + re.sub("[.-]", "_", name).upper()
    names = [f"--{name}", *filter(None, [short])]
    return Parameter(
        names,
        help=text,
        group=group,
        env_var=variable,
        show_env_var=False,
        show_default=False,
        negative="",
        **options,
    )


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
        tuple[Path, ...],
        flag(
            "cluster-file",
            "What `kubectl get -o json` or `-o yaml` saved, in place of a live cluster. Repeatable.",
            _CLUSTER,
        ),
    ] = ()
    trusted: Annotated[
        tuple[str, ...],
        flag(
            "trusted-namespace",
            "A further namespace whose pods may be taken for schedulers. Repeatable.",
            _CLUSTER,
        ),
    ] = ()


def _of(system: str, name: str, text: str, **options: Any) -> Parameter:
    return flag(f"{system}.{name}", text, _SCHEDULERS, **options)


def _source(system: str, ways: str) -> Parameter:
    return flag(system, f"auto (the default), off, a file, a URL{ways}.", _SCHEDULERS, metavar="SOURCE")


_CA, _TOKEN, _INSECURE = (
    "The CA of its URL.",
    "The bearer token for its URL.",
    "Do not verify its certificate.",
)
_NAMES, _LOG = "A schedulerName that it serves. Repeatable.", "Its log file or a glob, for process:."
_NAMESPACE = "Where its pods are."


@Parameter(name="*")
@dataclass(frozen=True)
class SchedulerOptions:
    """A field is named after its system and the `InstanceSettings` field that it fills."""

    volcano_source: Annotated[str, _source("volcano", ", exec[:NAMESPACE/POD] or process:PID|NAME")] = "auto"
    volcano_node_selector: Annotated[
        tuple[str, ...],
        _of(
            "volcano",
            "node-selector",
            "Its scope as key:value, where its flags cannot be read. Commas mean or.",
        ),
    ] = ()
    volcano_scheduler_name: Annotated[tuple[str, ...], _of("volcano", "scheduler-name", _NAMES)] = ()
    volcano_namespace: Annotated[str, _of("volcano", "namespace", _NAMESPACE)] = ""
    volcano_dump: Annotated[
        Literal["json", "log"] | None,
        _of("volcano", "dump", "By default JSON, where that cannot endanger it."),
    ] = None
    volcano_dump_dir: Annotated[
        str, _of("volcano", "dump-dir", "Its dump folder as we see it, for process:.")
    ] = ""
    volcano_log: Annotated[str, _of("volcano", "log", _LOG)] = ""
    volcano_ca_file: Annotated[str, _of("volcano", "ca-file", _CA)] = ""
    volcano_token_file: Annotated[str, _of("volcano", "token-file", _TOKEN)] = ""
    volcano_insecure: Annotated[bool, _of("volcano", "insecure", _INSECURE)] = False

    kube_scheduler_source: Annotated[str, _source("kube-scheduler", " or process:PID|NAME")] = "auto"
    kube_scheduler_scheduler_name: Annotated[
        tuple[str, ...], _of("kube-scheduler", "scheduler-name", _NAMES)
    ] = ()
    kube_scheduler_log: Annotated[str, _of("kube-scheduler", "log", _LOG)] = ""
    kube_scheduler_ca_file: Annotated[str, _of("kube-scheduler", "ca-file", _CA)] = ""
    kube_scheduler_token_file: Annotated[str, _of("kube-scheduler", "token-file", _TOKEN)] = ""
    kube_scheduler_insecure: Annotated[bool, _of("kube-scheduler", "insecure", _INSECURE)] = False

    karpenter_source: Annotated[str, _source("karpenter", "")] = "auto"
    karpenter_ca_file: Annotated[str, _of("karpenter", "ca-file", _CA)] = ""
    karpenter_token_file: Annotated[str, _of("karpenter", "token-file", _TOKEN)] = ""
    karpenter_insecure: Annotated[bool, _of("karpenter", "insecure", _INSECURE)] = False

    relay_token_file: Annotated[
        str, flag("relay.token-file", "The token to show to relays.", _SCHEDULERS)
    ] = ""
    config: Annotated[
        Path | None, flag("config", "A YAML file that names several instances.", _SCHEDULERS)
    ] = None

    def instances(self) -> list[InstanceSettings]:
        def of(system: str) -> InstanceSettings:
            prefix = f"{system.replace('-', '_')}_"
            own = {
                name.removeprefix(prefix): value
                for name, value in vars(self).items()
                if name.startswith(prefix)
            }
            return InstanceSettings(system=system, **own)

        return instances([of(system) for system in SYSTEMS], self.config)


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

    def timing(self, interval: float = Timing.interval) -> Timing:
        return Timing(self.interval or interval, self.grace, self.dump_interval)


@Parameter(name="*")
@dataclass(frozen=True)
class ServerOptions:
    address: Annotated[
        str | None, flag("web.listen-address", "Default :19684, and :19685 for a relay.", _WEB)
    ] = None
    metrics_path: Annotated[str, flag("web.telemetry-path", "Default /metrics.", _WEB)] = "/metrics"
    cert_file: Annotated[
        Path | None, flag("web.tls-cert-file", "Serve HTTPS with this certificate.", _WEB)
    ] = None
    key_file: Annotated[Path | None, flag("web.tls-key-file", "The certificate's key.", _WEB)] = None
    token_file: Annotated[
        Path | None, flag("web.token-file", "Demand this token on all but the health routes.", _WEB)
    ] = None
    log_level: Annotated[
        Literal["debug", "info", "warn", "warning", "error"],
        flag("log.level", "Default info.", _WEB),
    ] = "info"
    log_format: Annotated[Literal["logfmt", "json"], flag("log.format", "Default logfmt.", _WEB)] = "logfmt"

    def listener(self, port: int) -> Listener:
        return Listener(self.address or f":{port}", self.cert_file, self.key_file, self.token_file)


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


Output = Annotated[Literal["table", "json"], flag("output", "Default table.", short="-o")]
Namespace = Annotated[str | None, flag("namespace", "Show only the pods of this namespace.", short="-n")]
AllNamespaces = Annotated[
    bool, flag("all-namespaces", "Show every namespace, as is the default.", short="-A")
]
CaptureFolder = Annotated[Path | None, flag("capture", "Replay this capture in place of a cluster.")]
