from collections import deque

from schedrift.model.launch import Command
from schedrift.model.pod import DEFAULT_SCHEDULER
from schedrift.model.problem import Problem
from schedrift.model.report import CacheReport
from schedrift.model.scheduler import Habits, Scope
from schedrift.schedulers.kube_scheduler import log, metrics, profiles
from schedrift.schedulers.mixups import resemblance
from schedrift.schedulers.system import Lease, System
from schedrift.text.logs import unwrapped
from schedrift.text.samples import is_exposition
from schedrift.text.stream import Text


def _parse(text: Text) -> CacheReport:
    if is_exposition(text):
        return metrics.parse(text)
    if last := deque(log.dumps(unwrapped(text.lines()), lambda: text.ends_mid_line), maxlen=1):
        return last[0]
    raise Problem(f"holds no kube-scheduler dump{resemblance(text.head)}")


def _scope(command: Command) -> tuple[Scope, list[str]]:
    if names := command.every("scheduler-name"):
        return Scope(names), []
    unread = (
        f"Its configuration file was not read, so it is taken to serve only {DEFAULT_SCHEDULER}. "
        "For other profiles, give `scheduler-name` in schedrift's --config."
    )
    return Scope((DEFAULT_SCHEDULER,)), [unread] if command.last("config") else []


def _lease(command: Command, _: str) -> Lease | None:
    namespace = command.last("leader-elect-resource-namespace", "kube-system")
    lease = Lease(namespace, command.last("leader-elect-resource-name", "kube-scheduler"))
    return lease if command.is_on("leader-elect", default=True) else None


KUBE_SCHEDULER = System(
    name="kube-scheduler",
    namespace="kube-system",
    label=("component", "kube-scheduler"),
    programs=("kube-scheduler",),
    habits=Habits(restart="end the leader's process, and a standby or the kubelet's restart takes over"),
    scope=_scope,
    lease=_lease,
    parse=_parse,
    deeper="A relay on the control-plane nodes, or --kube-scheduler process:kube-scheduler, "
    "would show its nodes and its pods by UID.",
    log_dumps=log.dumps,
    configured_names=profiles.names,
    metrics_paths=("/metrics", "/metrics/resources"),
)
