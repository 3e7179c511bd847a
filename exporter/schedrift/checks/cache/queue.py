"""Which pods wait in the scheduler's queue, and which it has nominated."""

from collections.abc import Iterator

from schedrift.checks.cache.comparison import Comparison
from schedrift.model.finding import Finding, Kind
from schedrift.model.pod import Pod
from schedrift.model.report import Aspect, CachedPod
from schedrift.model.words import kubectl


def compare(sides: Comparison) -> Iterator[Finding]:
    report = sides.report
    for node in report.nodes.values():
        for cached in node.nominated:
            if _no_longer_waits(cached, sides):
                yield sides.about_pod(
                    Kind.NOMINATION_GHOST,
                    cached,
                    f"Room on {node.name} is kept for {cached.key}, which {sides.fate(cached)}.",
                    node=node.name,
                    cached={"nominated": node.name},
                    live=sides.whereabouts(cached),
                )
    if Aspect.QUEUE not in report.aspects:
        return

    for cached in {cached.key + cached.uid: cached for cached in report.queue}.values():
        if _no_longer_waits(cached, sides):
            yield sides.about_pod(
                Kind.QUEUE_GHOST,
                cached,
                f"{cached.key} is still queued, but it {sides.fate(cached)}.",
                cached={"queued": True},
                live=sides.whereabouts(cached),
            )

    queued = {cached.key for cached in report.queue if sides.live(cached)}
    if absent := {
        pod.key: pod for pod in sides.cluster.pending if pod.key not in queued and _belongs(pod, sides)
    }:
        for node in report.nodes.values():
            for cached in node.pods:
                if cached.key in absent and sides.live(cached):
                    del absent[cached.key]  # on its way to that node
    for pod in absent.values():
        nudge = kubectl("annotate", "--overwrite", "-n", pod.namespace, "pod", pod.name, "schedrift/nudge=1")
        yield sides.about_pod(
            Kind.QUEUE_MISSING,
            pod,
            f"{pod.key} waits but is not queued, so it will never be tried.",
            live={"queued": True},
            remedy=f"Any update sends the pod again: {nudge}. If that fails: {sides.restart}",
        )


def _no_longer_waits(cached: CachedPod, sides: Comparison) -> bool:
    pod = sides.live(cached)
    return pod is None or bool(pod.node) or pod.status.finished


def _belongs(pod: Pod, sides: Comparison) -> bool:
    if pod.spec.scheduler not in sides.scheduler.scope.scheduler_names or not sides.can_list(pod):
        return False
    if sides.report.groups is not None and "device claims" in pod.spec.unmodelled:
        return False  # Volcano takes it in only once its claims exist, and we do not read those.
    if sides.report.groups is None or pod.group_key in sides.report.groups:
        return True
    # A group is listed only while both it and its queue exist.
    group = (sides.cluster.pod_groups or {}).get(pod.group_key)
    return group is not None and group.queue in (sides.cluster.queues or {})
