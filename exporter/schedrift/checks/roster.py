"""Which scheduler answers to each `schedulerName`."""

from collections import defaultdict
from collections.abc import Iterable

from schedrift.fit.fleet import Fleet, NodeSet, union
from schedrift.model.scheduler import Scheduler


class Roster:
    def __init__(self, schedulers: Iterable[Scheduler], fleet: Fleet) -> None:
        self._fleet = fleet
        self._serving: dict[str, list[Scheduler]] = defaultdict(list)
        for scheduler in sorted(schedulers, key=lambda scheduler: scheduler.name):
            for name in scheduler.scope.scheduler_names:
                self._serving[name].append(scheduler)

    def serving(self, name: str) -> list[Scheduler]:
        """Several where replicas share the work, and none for a scheduler that we do not know."""
        return self._serving.get(name, [])

    def offered(self, name: str) -> NodeSet:
        """The nodes on which it may place pods."""
        selectors = [scheduler.scope.node_labels for scheduler in self.serving(name)]
        if not (selectors and all(selectors)):
            return self._fleet.all
        return union(self._fleet.by_label(key).get(value, 0) for labels in selectors for key, value in labels)
