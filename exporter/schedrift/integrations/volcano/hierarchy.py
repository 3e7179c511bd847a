"""What a queue takes from the queues above it."""

from collections import defaultdict
from collections.abc import Mapping

from schedrift.integrations.volcano.resources import Queue
from schedrift.model.resources import NOTHING, beyond, total

ROOT = "root"
# Volcano's webhook allows 5 levels of queues by default. Without it, a chain can be of any length.
_DEEPEST = 16


def with_ancestors(name: str, queues: Mapping[str, Queue]) -> list[str]:
    """The last of them may not exist."""
    names = [name]
    while name in queues and len(names) < _DEEPEST:
        if not (name := queues[name].parent) or name in names:
            break
        names.append(name)
    return names


def lineage(name: str, queues: Mapping[str, Queue]) -> list[Queue]:
    return [queues[ancestor] for ancestor in with_ancestors(name, queues) if ancestor in queues]


def limits_device_claims(name: str, queues: Mapping[str, Queue]) -> bool:
    return any("deviceclass/" in resource for queue in lineage(name, queues) for resource in queue.capability)


def is_nested(queues: Mapping[str, Queue]) -> bool:
    return any(queue.parent not in ("", ROOT) for queue in queues.values())


def may_predate_root(queues: Mapping[str, Queue]) -> bool:
    """From v1.11, Volcano creates that queue when it starts."""
    return ROOT not in queues


def overdrawn_parent(queues: Mapping[str, Queue], cluster: Mapping[str, int]) -> str | None:
    """From v1.11 to v1.13, the capacity plugin serves no queue while some children exceed their parent."""
    children = defaultdict(list)
    for name in queues.keys() - {ROOT} if is_nested(queues) else ():
        children[queues[name].parent or ROOT].append(queues[name])
    for name in sorted(children.keys() & queues.keys()):
        parent, below = queues[name], children[name]
        most, owed = {**cluster, **parent.capability}, cluster if name == ROOT else parent.deserved
        guaranteed = total(child.guarantee or NOTHING for child in below if name != ROOT)
        if (
            any(beyond(child.capability, most) for child in below)
            or beyond(total(child.deserved or NOTHING for child in below), owed or NOTHING)
            or beyond(guaranteed, parent.guarantee or NOTHING)
        ):
            return name
    return None
