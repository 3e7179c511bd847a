"""Which pods wait in the scheduler's queue, and which it has nominated."""

from collections.abc import Iterator

from schedrift.checks.cache.comparison import Comparison
from schedrift.checks.cache.rules import PodWatch
from schedrift.model import Aspect, CachedPod, Finding, Kind, Pod


def compare(sides: Comparison) -> Iterator[Finding]:
    report = sides.report
    for node in report.nodes.values():
        for cached in node.nominated:
            if _no_longer_waits(cached, sides):
                yield sides.about_pod(
                    Kind.NOMINATION_GHOST,
                    cached,
                    f"Room on {node.name} is kept for {cached.key}, which {sides.what_became_of(cached)}.",
                    node=node.name,
                    cached={"nominated": node.name},
                    live=sides.live_placement(cached),
                )
    if Aspect.QUEUE not in report.aspects:
        return

    for cached in {cached.key + cached.uid: cached for cached in report.queue}.values():
        if _no_longer_waits(cached, sides):
            yield sides.about_pod(
                Kind.QUEUE_GHOST,
                cached,
                f"{cached.key} is still queued, but it {sides.what_became_of(cached)}.",
                cached={"queued": True},
                live=sides.live_placement(cached),
            )

    queued = {cached.key for cached in report.queue if sides.live(cached)}
    if absent := {
        pod.key: pod for pod in sides.cluster.pending if pod.key not in queued and _belongs(pod, sides)
    }:
        for node in report.nodes.values():
            for cached in node.pods:
                if cached.key in absent and sides.live(cached):
                    del absent[cached.key]  # The pod is being bound to that node.
    for pod in absent.values():
        message = f"{pod.key} waits but is not queued, so it will never be tried."
        yield sides.about_pod(Kind.QUEUE_MISSING, pod, message, live={"queued": True})


def _no_longer_waits(cached: CachedPod, sides: Comparison) -> bool:
    pod = sides.live(cached)
    return pod is None or bool(pod.node) or pod.status.finished


def _belongs(pod: Pod, sides: Comparison) -> bool:
    scheduler = sides.scheduler
    is_its_own = pod.spec.scheduler in scheduler.scope.scheduler_names
    return (
        is_its_own
        and sides.can_list(pod)
        and scheduler.role(PodWatch).should_queue(pod, sides.cluster, sides.report)
    )
