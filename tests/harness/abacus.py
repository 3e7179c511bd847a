"""Abacus, a scheduler that does not exist. This module is all that it takes to add one.

`python -m tests.harness.abacus` is schedrift with Abacus beside the built-in systems.
"""

import sys

from schedrift.cli import main
from schedrift.cluster.api_resources import CustomResource
from schedrift.cluster.decode.conventions import Conventions
from schedrift.cluster.decode.wire import Metadata, Wire
from schedrift.framework import Metrics, SchedulerIntegration
from schedrift.framework.flags import URL_FLAGS, Flag
from schedrift.integrations import INTEGRATIONS
from schedrift.model import Aspect, CachedNode, CacheReport, KeptSettings, Reason, Scope, Value, Via
from schedrift.scheduling import Blocker, Policy, Roles, Scheduling
from schedrift.text.sniff import WrongFormat


class Queue(Value, frozen=True):
    paused: bool


class QueueObject(Wire):
    metadata: Metadata
    paused: bool = False

    def value(self) -> Queue:
        return Queue(self.paused)


# Volcano has a Queue too, in another group.
QUEUES = CustomResource("abacus.example.com", "Queue", "queues", ("v2", "v1"), wire=QueueObject)


class AbacusPolicy(Policy):
    def pod_blocker(self, pod):
        (scheduler,) = self.schedulers
        name = pod.spec.group or scheduler.options.get("default-queue", "default")
        if (queues := QUEUES.objects(self.cluster)) is None:
            return Blocker(Reason.UNKNOWN, "depends on its queue, which could not be read")
        return (
            Blocker(Reason.QUEUE, f"queue {name} is paused")
            if name in queues and queues[name].paused
            else None
        )


def parse(text):
    """Abacus lists its cached nodes, one a line, under a title."""
    title, *names = text.lines()
    if title != "abacus nodes":
        raise WrongFormat("holds no cache of Abacus")
    return CacheReport(Via.METRICS, frozenset({Aspect.NODES}), {name: CachedNode(name) for name in names})


ABACUS = SchedulerIntegration(
    name="abacus",
    namespace="abacus-system",
    conventions=Conventions(
        component_labels=(("app", "abacus"),),
        component_settings=KeptSettings(flags="debug-port"),
        group_annotations=("abacus.example.com/queue",),
    ),
    resources=(QUEUES,),
    roles=Roles(Scheduling(AbacusPolicy)),
    scope=lambda _: (Scope(("abacus",)), []),
    parse=parse,
    signatures={"^abacus nodes": "the cache of Abacus"},
    metrics=Metrics(("/debug/nodes",), lambda leader: leader.command.port("debug-port", 8080)),
    access_hint="--abacus URL names its debug port.",
    flags=(Flag("default-queue", "The queue of pods that name none."), *URL_FLAGS),
)

if __name__ == "__main__":
    sys.exit(main(integrations=(*INTEGRATIONS, ABACUS)))
