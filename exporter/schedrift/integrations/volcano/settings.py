"""What Volcano's own flags say of its scope and its Lease."""

from schedrift.framework import Lease
from schedrift.framework.flags import Flag
from schedrift.integrations.volcano.configuration import SchedulerConf
from schedrift.model import Command, KeptSettings, Scope
from schedrift.scheduling import Scheduler

KEPT_SETTINGS = KeptSettings(
    flags="cache-dump-dir leader-elect-resource-name leader-elect-resource-namespace lock-object-namespace "
    "listen-address node-selector scheduler-name scheduler-sharding-mode",
    switches="cache-dumper enable-metrics leader-elect",
    variables="MULTI_SCHEDULER_ENABLE",
)
OVERCOMMIT_FACTOR = Flag(
    "overcommit-factor",
    "The factor of its overcommit plugin, or off. Default: that of its ConfigMap, or else 1.2.",
    pattern=r"off|[1-9]\d{0,3}(\.\d+)?",
)


def overcommit_factor(scheduler: Scheduler) -> float | None:
    if OVERCOMMIT_FACTOR.name not in scheduler.options and isinstance(scheduler.config, SchedulerConf):
        return scheduler.config.overcommit
    stated = scheduler.options.get(OVERCOMMIT_FACTOR.name, "1.2")
    return None if stated == "off" else float(stated)


def scope(command: Command) -> tuple[Scope, list[str]]:
    labels, warnings = set(), []
    for item in (item for flag in command.every("node-selector") for item in flag.split(",")):
        key, _, value = (part.strip() for part in item.partition(":"))
        if key and value:
            labels.add((key, value))
        elif key or value:
            warnings.append(f"Volcano silently drops the node selector {item!r}: its syntax is key:value.")
    if warnings and not labels:
        warnings.append("With no selector left, Volcano uses every node.")
    found = Scope(
        command.every("scheduler-name") or ("volcano",),
        tuple(sorted(labels)),
        shares_by_hash=command.is_on("multi-scheduler-enable"),
        sharded=command.last("scheduler-sharding-mode") == "hard",
    )
    return found, warnings


def lease(command: Command, _: str) -> Lease | None:
    namespace = command.last("leader-elect-resource-namespace") or command.last("lock-object-namespace")
    named = Lease(namespace or "volcano-system", command.last("leader-elect-resource-name", "volcano"))
    return named if command.is_on("leader-elect", default=True) else None
