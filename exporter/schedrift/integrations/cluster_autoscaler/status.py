"""The status that Cluster Autoscaler writes in each loop: YAML from 1.30 on, and text before."""

import re
from datetime import datetime

from msgspec import ValidationError, convert, field

from schedrift.cluster.decode.wire import Wire, seconds
from schedrift.model import Problem, Value
from schedrift.model.words import bounded
from schedrift.text.stream import Text
from schedrift.text.yaml_cursor import read_yaml

_TEXT_HEADING = "Cluster-autoscaler status at "
_TIME = re.compile(r"(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d)(?:\.\d+)? ?(Z|[+-]\d\d:?\d\d)")
_SIZES = re.compile(r"Health: +(\w+) .*cloudProviderTarget=(\d{1,9}) \(minSize=\d+, maxSize=(\d{1,9})\)")


class NodeGroup(Value, frozen=True):
    name: str
    target: int
    max_size: int
    is_healthy: bool
    # This is `NoActivity`, `InProgress`, `Backoff` or `Unhealthy`.
    scale_up: str
    error: str = ""


class Status(Value, frozen=True):
    written: int | None
    is_healthy: bool
    groups: tuple[NodeGroup, ...]


class _Backoff(Wire):
    error_code: str = ""
    error_message: str = ""


class _Condition(Wire):
    status: str = ""
    cloud_provider_target: int = 0
    max_size: int = 0
    backoff_info: _Backoff = field(default_factory=_Backoff)


class _Group(Wire):
    name: str | int = ""
    health: _Condition = field(default_factory=_Condition)
    scale_up: _Condition = field(default_factory=_Condition)

    def value(self) -> NodeGroup:
        health, backoff = self.health, self.scale_up.backoff_info
        return NodeGroup(
            bounded(str(self.name)),
            health.cloud_provider_target,
            health.max_size,
            health.status != "Unhealthy",
            self.scale_up.status,
            bounded(backoff.error_message or backoff.error_code),
        )


class _Status(Wire):
    autoscaler_status: str
    time: str = ""
    cluster_wide: _Group = field(default_factory=_Group)
    node_groups: list[_Group] | None = None


def parse(text: Text) -> Status:
    if text.head.startswith(_TEXT_HEADING):
        return _of_text(text.whole())
    found = read_yaml(text, _Status, "a status of Cluster Autoscaler")
    groups = tuple(group.value() for group in found.node_groups or ())
    return Status(_time(found.time), found.cluster_wide.value().is_healthy, groups)


def _of_text(text: str) -> Status:
    cluster_wide, *parts = re.split(r"(?m)^ +Name: +", text)
    groups = []
    for part in parts:
        name, scale_up = bounded(part.partition("\n")[0]), re.search(r"ScaleUp: +(\w+)", part)
        if not (sizes := _SIZES.search(part)):
            raise Problem(f"does not give the size of the node group {name}")
        is_healthy = sizes[1] != "Unhealthy"
        groups.append(
            NodeGroup(name, int(sizes[2]), int(sizes[3]), is_healthy, scale_up[1] if scale_up else "")
        )
    return Status(_time(text), not re.search("Health: +Unhealthy", cluster_wide), tuple(groups))


def _time(text: str) -> int | None:
    try:
        return (
            seconds(convert("{}T{}{}".format(*found.groups()), datetime))
            if (found := _TIME.search(text))
            else None
        )
    except ValidationError:
        raise Problem("holds a time that has no date") from None
