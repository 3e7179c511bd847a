from collections import deque

from schedrift.model.launch import Command
from schedrift.model.problem import Problem
from schedrift.model.report import CacheReport
from schedrift.model.scheduler import Habits, Scope
from schedrift.schedulers.mixups import resemblance
from schedrift.schedulers.system import Lease, System
from schedrift.schedulers.volcano import log, snapshot
from schedrift.text.logs import unwrapped
from schedrift.text.stream import Text


def _parse(text: Text) -> CacheReport:
    if snapshot.is_one(text):
        return snapshot.parse(text)
    if last := deque(log.dumps(unwrapped(text.lines())), maxlen=1):
        return last[0]
    raise Problem(f"holds no Volcano dump{resemblance(text.head)}")


def _scope(command: Command) -> tuple[Scope, list[str]]:
    labels, warnings = set(), []
    for item in (item for flag in command.every("node-selector") for item in flag.split(",")):
        key, _, value = (part.strip() for part in item.partition(":"))
        if key and value:
            labels.add((key, value))
        elif key or value:
            warnings.append(f"Volcano silently drops the node selector {item!r}: its syntax is key:value.")
    if warnings and not labels:
        warnings.append("With no selector left, Volcano uses every node.")
    scope = Scope(
        command.every("scheduler-name") or ("volcano",),
        tuple(sorted(labels)),
        shares_by_hash=command.is_on("multi-scheduler-enable"),
        sharded=command.last("scheduler-sharding-mode") == "hard",
    )
    return scope, warnings


def _lease(command: Command, _: str) -> Lease | None:
    namespace = command.last("leader-elect-resource-namespace") or command.last("lock-object-namespace")
    lease = Lease(namespace or "volcano-system", command.last("leader-elect-resource-name", "volcano"))
    return lease if command.is_on("leader-elect", default=True) else None


VOLCANO = System(
    name="volcano",
    namespace="volcano-system",
    label=("app", "volcano-scheduler"),
    programs=("vc-scheduler", "vc-agent-scheduler"),
    habits=Habits(restart="delete the leader's pod", has_node_selector=True, schedules_gangs=True),
    scope=_scope,
    lease=_lease,
    parse=_parse,
    deeper="A relay, or --volcano exec, would show its cached nodes and pods.",
    log_dumps=log.dumps,
    writes_json=True,
)
