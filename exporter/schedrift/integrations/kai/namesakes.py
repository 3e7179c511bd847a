"""KAI 0.17 knows a gang by its name alone.

All pods that name it are its members, in any namespace. If several PodGroups of a node pool have that name,
each cycle follows one of them at random.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable

from schedrift.integrations.kai.resources import POD_GROUPS
from schedrift.model import Cluster, Pod

_MERGES = "KAI 0.17 merges gangs of one name"


class Namesakes:
    def __init__(self, cluster: Cluster) -> None:
        self._groups, pods = POD_GROUPS.objects(cluster) or {}, cluster.pods_by_own_group

        def with_a_pod(is_such: Callable[[Pod], bool]) -> dict[str, list[str]]:
            return _by_name(key for key, members in pods.items() if any(map(is_such, members)))

        self._waiting = with_a_pod(lambda pod: pod.is_pending and not (pod.node or pod.spec.gates))
        self._running = with_a_pod(lambda pod: pod.uses_room and not pod.status.terminating)
        self._in_pool: dict[tuple[str, str], list[str]] = defaultdict(list)
        for key in sorted(self._groups):
            self._in_pool[self._groups[key].pool, _name(key)].append(key)

    def waiting(self, key: str) -> str | None:
        """Such a gang's pods may be tried first, so no room would be sure to help."""
        return _other(key, self._waiting)

    def running(self, key: str) -> str | None:
        """Such a gang's pods count against the queue of this one."""
        return _other(key, self._running)

    def any(self, key: str) -> str | None:
        groups = (other for other in self._in_pool[self._groups[key].pool, _name(key)] if other != key)
        return self.waiting(key) or self.running(key) or next(groups, None)


def merged_with(other: str) -> str:
    return f"{_MERGES}, and so takes it for one with {other}: submit one of them under another name"


def counted_for(other: str, key: str) -> str:
    return f"{_MERGES}, and so counts the pods of {other} as those of {key}, against its queue"


def _name(key: str) -> str:
    return key.partition("/")[2]


def _by_name(keys: Iterable[str]) -> dict[str, list[str]]:
    by_name = defaultdict(list)
    for key in sorted(keys):
        by_name[_name(key)].append(key)
    return by_name


def _other(key: str, by_name: dict[str, list[str]]) -> str | None:
    return next((other for other in by_name.get(_name(key), ()) if other != key), None)
