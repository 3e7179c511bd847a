"""What the asker may see. To a tenant, other teams' work is only amounts."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeVar

from msgspec.structs import asdict, replace

from schedrift.model import FrozenMap, QueueUsage, Value, words
from schedrift.model.resources import Resources

T = TypeVar("T")

OTHERS, OTHER_QUEUE = "another team's work", "(another team's)"
_KEY, _QUEUES = re.compile(words.KEY), re.compile(words.QUEUES)
_QUOTE, _COMMAND = re.compile("“(?:.*”|.*)", re.DOTALL), re.compile(r"`kubectl [^`]*?-n (\S+)[^`]*`")
_REPEATED = re.compile(f"{OTHERS}(?:, {OTHERS})+")
_AMOUNTS = ("requests", "used", "reserved", "waiting")


class Sight:
    """This is an operator's, who sees everything."""

    namespaces: frozenset[str] | None = None

    def shows_namespace(self, name: str) -> bool:
        return self.namespaces is None or name in self.namespaces

    def shows(self, key: str) -> bool:
        return self.shows_namespace(key.partition("/")[0])

    def shows_queue(self, name: str) -> bool:
        return True

    def __call__(self, value: T) -> T:
        return value


EVERYTHING = Sight()


class TenantSight(Sight):
    def __init__(
        self,
        own: frozenset[str],
        all_namespaces: Collection[str],
        queues: Iterable[QueueUsage],
        queue_users: Iterable[tuple[str, str]],
        resources: Collection[str],
    ) -> None:
        """A queue is hidden if only other teams use it, or the queues below it."""
        self.namespaces, self._all, self._resources = own, all_namespaces, resources
        parents, used, used_by_it = {queue.name: queue.parent for queue in queues}, set[str](), set[str]()
        for queue, namespace in queue_users:
            for names in (used, used_by_it)[: 1 + (namespace in own)]:
                name = queue
                while name and name not in names:
                    names.add(name)
                    name = parents.get(name, "")
        # A tenant can name any word as its queue, so only one that exists is looked for in sentences.
        self._hidden_queues = (used - used_by_it) & {*parents, *parents.values()}

    def shows_queue(self, name: str) -> bool:
        return name not in self._hidden_queues

    def __call__(self, value: T) -> T:
        shown: T = self._shown(value)
        return shown

    def _shown(self, value: Any) -> Any:
        match value:
            case str() if type(value) is str:
                return self._text(value)
            case Value():
                return self._record(value)
            case FrozenMap():
                return value
            case dict():
                return {self._shown(key): self._shown(item) for key, item in value.items()}
            case tuple() | list():
                shown = [*map(self._shown, value)]
                first = shown.index(OTHERS) if OTHERS in shown else -1
                return tuple(item for index, item in enumerate(shown) if item != OTHERS or index == first)
        return value

    def _record(self, record: Value) -> Value:
        fields = asdict(record)
        shown = {name: self._shown(value) for name, value in fields.items()}
        hidden: dict[str, Any] = {"scheduler_said": fields.get("scheduler_said") and None}
        is_foreign = isinstance(job := fields.get("job"), str) and job and not self.shows(job)
        if is_foreign:
            hidden |= {"job": OTHERS, "owner": None, "queue": None, "disruption_budget": None}
        if is_foreign or isinstance(record, QueueUsage):
            hidden |= {name: self._amounts(fields[name]) for name in _AMOUNTS if name in fields}
        return replace(record, **shown | {name: value for name, value in hidden.items() if name in fields})

    def _amounts(self, amounts: Mapping[str, int]) -> Resources:
        """Anyone can make up the name of a resource."""
        return FrozenMap({name: amount for name, amount in amounts.items() if name in self._resources})

    def _text(self, text: str) -> str:
        text = _QUOTE.sub("(not shown to tenants)", text)
        text = _COMMAND.sub(
            lambda found: found[0] if self.shows_namespace(found[1]) else "its owner's help", text
        )
        text = _KEY.sub(self._key, text) if "/" in text else text
        return _REPEATED.sub(OTHERS, _QUEUES.sub(self._queues, text))

    def _key(self, found: re.Match[str]) -> str:
        return OTHERS if found["namespace"] in self._all and not self.shows(found[0]) else found[0]

    def _queues(self, found: re.Match[str]) -> str:
        names = (name if self.shows_queue(name) else OTHER_QUEUE for name in found["queues"].split(", "))
        return found["lead"] + ", ".join(names)
