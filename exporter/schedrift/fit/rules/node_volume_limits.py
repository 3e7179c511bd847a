from collections.abc import Iterator
from itertools import groupby

from schedrift.fit.rejection import Change, Effort, Rejection, Unknown
from schedrift.fit.snapshot import Snapshot
from schedrift.fit.volumes.attachments import VolumeId, volumes_of
from schedrift.model import Node, Pod, kinds
from schedrift.model.words import count


def filter_nodes(pod: Pod, snapshot: Snapshot) -> Iterator[Rejection | Unknown]:
    cluster, everywhere = snapshot.cluster, snapshot.nodes.all
    if not (volumes := sorted(volumes_of(pod, cluster))):
        return
    if cluster.attach_limits is None:
        yield Unknown(everywhere, "attach limits")
        return
    if "max volume count" in pod.refusal_message:
        is_read = kinds.VOLUME_ATTACHMENT in cluster.custom_objects
        unsure = snapshot.with_inline_disks if is_read else everywhere
        yield Unknown(unsure, "attach limits, against which volumes count that were not read")
    for driver, its_volumes in groupby(volumes, key=lambda pair: pair[0]):
        yield _by_limit(driver, {*its_volumes}, snapshot)
        found = cluster.custom_objects.get(kinds.CSI_DRIVER, {}).get(driver)
        if found and found.must_be_on_node:
            change = Change((f"run the CSI driver {driver} on the node",))
            yield Rejection.alike(
                snapshot.volumes.attachments.without(driver),
                f"has no CSI driver {driver}",
                change,
                Effort.LARGE,
            )


def _by_limit(driver: str, volumes: set[VolumeId], snapshot: Snapshot) -> Rejection:
    attachments = snapshot.volumes.attachments

    def problem(node: Node) -> str:
        left, limit = max(attachments.left(driver, node.name), 0), attachments.limit(driver, node.name)
        needed = count(attachments.new_on(node.name, volumes), "volume")
        return f"needs to attach {needed} of {driver}, with {left} left of its limit of {limit}"

    def change(node: Node) -> Change:
        excess = attachments.new_on(node.name, volumes) - attachments.left(driver, node.name)
        if len(volumes) > attachments.limit(driver, node.name):
            return Change((f"raise the attach limit of {driver} on {node.name} by {excess}",))
        return Change((f"detach {count(excess, 'volume')} of {driver} from {node.name}",))

    return Rejection(attachments.full(driver, volumes), problem, change)
