"""What KAI's flags say. Each shard holds the nodes, queues and PodGroups of one node pool."""

from schedrift.framework import Lease
from schedrift.model import Command, KeptSettings, Requirement, Scope, Selector

NAME, POOL_LABEL = "kai-scheduler", "kai.scheduler/node-pool"
POOL_KEY, POOL_VALUE, RESTRICTS = "nodepool-label-key", "partition-label-value", "restrict-node-scheduling"
HIERARCHY = "full-hierarchy-fairness"
IGNORES_PARENTS = "ignores-parent-queues"
KEPT_SETTINGS = KeptSettings(
    flags=f"namespace {POOL_KEY} {POOL_VALUE} plugin-server-port scheduler-name",
    switches=f"leader-elect {RESTRICTS} {HIERARCHY}",
)


def of_pool(pool: str, key: str = POOL_LABEL) -> Selector:
    """The default shard has the objects without the label."""
    return Selector((Requirement(key, "In", (pool,)) if pool else Requirement(key, "DoesNotExist"),))


def scope(command: Command) -> tuple[Scope, list[str]]:
    key = command.last(POOL_KEY, POOL_LABEL)
    partition = of_pool(command.last(POOL_VALUE), key) if key else Selector()
    flags = ((POOL_KEY, key != POOL_LABEL), (RESTRICTS, command.is_on(RESTRICTS)))
    odd = [flag for flag, is_set in flags if is_set]
    notes = [f"It runs with --{flag}, so none of its pods is called starved." for flag in odd]
    names = (command.last("scheduler-name", NAME),)
    marks = () if command.is_on(HIERARCHY, default=True) else (IGNORES_PARENTS,)
    return Scope(names, sharded=bool(odd), partition=partition, marks=marks), notes


def lease(command: Command, namespace: str) -> Lease | None:
    name = "-".join(filter(None, (command.last("scheduler-name", NAME), command.last(POOL_VALUE))))
    return Lease(command.last("namespace", namespace), name) if command.is_on("leader-elect") else None
