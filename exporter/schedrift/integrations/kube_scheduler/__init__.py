"""kube-scheduler, the default scheduler of Kubernetes."""

from collections import deque
from signal import SIGUSR2

from schedrift.checks.cache.rules import PodWatch
from schedrift.cluster.decode.conventions import Conventions
from schedrift.framework import Dumps, Lease, LogDump, ManagedEndpoint, Metrics, SchedulerIntegration, flags
from schedrift.integrations.kube_scheduler import log_dump, metrics, pod_groups, probes, profiles, refusals
from schedrift.integrations.kube_scheduler.policy import KubeSchedulerPolicy
from schedrift.integrations.kube_scheduler.submitting import SUBMITTING
from schedrift.model import DEFAULT_SCHEDULER, CacheReport, Command, KeptSettings, Pod, Scope
from schedrift.scheduling import Restart, Roles, Scheduling
from schedrift.text.logs import unwrapped
from schedrift.text.samples import is_exposition
from schedrift.text.sniff import WrongFormat
from schedrift.text.stream import Text

_EKS_GROUP = "metrics.eks.amazonaws.com"
_OPENSHIFT = "openshift-kube-scheduler"


def _parse(text: Text) -> CacheReport:
    if is_exposition(text):
        return metrics.parse(text)
    if last := deque(log_dump.dumps(unwrapped(text.lines()), lambda: text.ends_mid_line), maxlen=1):
        return last[0]
    raise WrongFormat("holds no kube-scheduler dump")


def _scope(command: Command) -> tuple[Scope, list[str]]:
    if names := command.every("scheduler-name"):
        return Scope(names), []
    unread = (
        f"The scheduler's configuration file was not read, "
        f"so it is taken to serve only {DEFAULT_SCHEDULER}. "
        "For other profiles, give `scheduler-name` in schedrift's --config."
    )
    return Scope((DEFAULT_SCHEDULER,)), [unread] if command.last("config") else []


def _lease(command: Command, own: str) -> Lease | None:
    namespace = command.last("leader-elect-resource-namespace", own if own == _OPENSHIFT else "kube-system")
    lease = Lease(namespace, command.last("leader-elect-resource-name", "kube-scheduler"))
    return lease if command.is_on("leader-elect", default=True) else None


def _metrics_port(leader: Pod) -> int | None:
    """The certificate cannot be verified, so our token goes only where no tenant can put a pod."""
    is_on_loopback = leader.command.last("bind-address") in ("127.0.0.1", "::1", "localhost")
    is_reachable = leader.namespace in ("kube-system", _OPENSHIFT) and not is_on_loopback
    return leader.command.port("secure-port", 10259) if is_reachable else None


KUBE_SCHEDULER = SchedulerIntegration(
    name="kube-scheduler",
    namespace="kube-system",
    distributions={"config.openshift.io": _OPENSHIFT},
    conventions=Conventions(
        component_labels=(("component", "kube-scheduler"), ("app", _OPENSHIFT)),
        component_settings=KeptSettings(
            flags="bind-address config leader-elect-resource-name "
            "leader-elect-resource-namespace scheduler-name secure-port",
            switches="leader-elect",
        ),
    ),
    roles=Roles(
        Scheduling(KubeSchedulerPolicy, pod_groups.PodGroups, has_other_builds=True),
        SUBMITTING,
        Restart(
            "end the leader's process, and a standby or the kubelet's restart takes over",
            by_deleting_its_pod=False,
        ),
        PodWatch(ignores_finished=True, exits_if_one_moves=True, awaits_gang=pod_groups.awaits_gang),
    ),
    resources=pod_groups.RESOURCES,
    scope=_scope,
    lease=_lease,
    parse=_parse,
    signatures={
        "Dump of cached NodeInfo": "kube-scheduler's log",
        r"(?m)^(?:# HELP )?(?:scheduler|kube_pod_resource)_": "kube-scheduler's metrics",
    },
    metrics=Metrics(
        ("/metrics", "/metrics/resources"),
        _metrics_port,
        uses_kubernetes_auth=True,
        managed={
            _EKS_GROUP: ManagedEndpoint(
                f"/apis/{_EKS_GROUP}/v1/ksh/container", ("/metrics", "/resourcemetrics")
            )
        },
    ),
    dumps=Dumps(
        ("kube-scheduler",), LogDump(SIGUSR2, b"Dump of ", log_dump.dumps), configured_names=profiles.names
    ),
    probes=probes.PROBES,
    tally=refusals.tally,
    access_hint="A relay on the control-plane nodes, or --kube-scheduler process:kube-scheduler, "
    "would show its nodes and its pods by UID. --kube-scheduler.probe needs only the API server.",
    flags=(flags.SCHEDULER_NAME, flags.LOG, *flags.URL_FLAGS, flags.PROBE, flags.CONFIG_FILE),
)
