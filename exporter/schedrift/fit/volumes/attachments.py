"""How many more volumes of each CSI driver a node can attach."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from schedrift.fit.free_resource_index import FreeResourceIndex
from schedrift.fit.node_index import NodeIndex, NodeSet
from schedrift.model import Cluster, Pod, kinds
from schedrift.model.storage import NO_ATTACH_LIMIT

# These are a driver and its name for the volume.
VolumeId = tuple[str, str]


def volumes_of(pod: Pod, cluster: Cluster) -> Iterator[VolumeId]:
    """A volume that is yet to be made counts against its class's provisioner."""
    for key in pod.claim_keys:
        if (claim := (cluster.claims or {}).get(key)) is None:
            continue
        if volume := (cluster.volumes or {}).get(claim.volume):
            driver, handle = volume.driver, volume.handle or claim.volume
        else:
            storage_class = (cluster.storage_classes or {}).get(claim.storage_class)
            driver, handle = (storage_class and storage_class.provisioner) or "", key
        if driver:
            yield driver, handle


class Attachments:
    def __init__(self, cluster: Cluster, nodes: NodeIndex, pods: Iterable[Pod]) -> None:
        self._cluster, self._nodes = cluster, nodes
        # For each volume, this counts the pods that use it on each node.
        self._users: dict[VolumeId, dict[str, int]] = defaultdict(dict)
        self._attached: set[tuple[VolumeId, str]] = set()
        self._counts: Counter[tuple[str, str]] = Counter()
        self._left: dict[str, FreeResourceIndex] = {}
        self._without: dict[str, NodeSet] = {}
        for attachment in cluster.custom_objects.get(kinds.VOLUME_ATTACHMENT, {}).values():
            if (volume := (cluster.volumes or {}).get(attachment.volume)) and volume.handle:
                self._attached.add(((volume.driver, volume.handle), attachment.node))
        self._counts.update((driver, node) for (driver, _), node in self._attached)
        for pod in pods:
            self.change(pod, 1)

    def change(self, pod: Pod, step: int) -> None:
        for volume in volumes_of(pod, self._cluster):
            users, driver = self._users[volume], volume[0]
            before = users.get(pod.node, 0)
            users[pod.node] = before + step
            if bool(before) != bool(before + step) and (volume, pod.node) not in self._attached:
                if driver in self._left:
                    left = self.left(driver, pod.node)
                    self._left[driver].change(self._nodes.named([pod.node]), left, left - step)
                self._counts[driver, pod.node] += step

    def limit(self, driver: str, node: str) -> int:
        limits = (self._cluster.attach_limits or {}).get(node)
        return limits.get(driver, NO_ATTACH_LIMIT) if limits else NO_ATTACH_LIMIT

    def left(self, driver: str, node: str) -> int:
        return self.limit(driver, node) - self._counts[driver, node]

    def new_on(self, node: str, volumes: set[VolumeId]) -> int:
        """Like the scheduler, this counts a volume anew if it is attached there but no pod uses it."""
        return sum(not self._users[volume].get(node) for volume in volumes)

    def full(self, driver: str, volumes: set[VolumeId]) -> NodeSet:
        """The nodes that cannot attach all of these volumes of one driver."""
        if driver not in self._left:
            by_amount = self._nodes.grouped(lambda node: self.left(driver, node.name))
            self._left[driver] = FreeResourceIndex(by_amount)
        full = self._left[driver].below(len(volumes), self._nodes.all)
        sharing = {node for volume in volumes for node in self._users[volume]} if full else ()
        with_room = (
            node for node in sharing if self.new_on(node, volumes) <= max(self.left(driver, node), 0)
        )
        return full & ~self._nodes.named(with_room)

    def without(self, driver: str) -> NodeSet:
        if driver not in self._without:
            limits = self._cluster.attach_limits or {}
            self._without[driver] = self._nodes.where(lambda node: driver not in limits.get(node.name, ()))
        return self._without[driver]
