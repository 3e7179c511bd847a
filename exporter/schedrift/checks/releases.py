"""What is said of a release whose way of adding up requests is odd, or not known to us."""

from collections.abc import Iterator

from msgspec.structs import replace

from schedrift.model import Cluster, Finding, Kind, Level
from schedrift.model.release import NEWEST_KNOWN
from schedrift.model.words import count, some

_TOTALS = (Kind.NODE_REQUESTED, Kind.QUOTA_USAGE)


def notes(cluster: Cluster) -> Iterator[str]:
    classes = cluster.equivalence_classes
    if pods := [pod.key for sample, alike in classes if sample.spec.has_overhead_twice for pod in alike]:
        yield (
            f"This release of Kubernetes counts the overhead of {count(len(pods), 'pod')} twice "
            f"({some(pods)}), so their nodes hold less than they could. "
            "That is its known fault 139627, and no drift."
        )
    if cluster.is_newer_than_known:
        yield f"{_is_newer(cluster)}, so a total that differs, or a refusal for lack of room, is in doubt."


def doubted(finding: Finding, cluster: Cluster) -> Finding:
    if not (cluster.is_newer_than_known and finding.kind in _TOTALS):
        return finding
    return replace(
        finding,
        level=Level.INFO,
        message=f"{finding.message} This is in doubt. "
        f"{_is_newer(cluster)}, and may add up requests in a new way.",
        remedy="Upgrade schedrift before you act on this.",
        blocks=(),
        excess_by_node=(),
    )


def _is_newer(cluster: Cluster) -> str:
    release, known = (".".join(map(str, numbers)) for numbers in (cluster.least_release, NEWEST_KNOWN))
    return f"Kubernetes {release} is newer than {known}, the last that this schedrift knows"
