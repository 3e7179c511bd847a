from collections import Counter, defaultdict
from collections.abc import Iterator

from schedrift.fit.node_index import NodeIndex, NodeSet, union
from schedrift.model import ANY_ADDRESS, HostPort, Pod

# A port, its protocol, and an address. None stands for a use on any one address.
_Use = tuple[int, str, str | None]


class UsedPorts:
    """The host ports of placed pods."""

    def __init__(self, nodes: NodeIndex) -> None:
        self._index = nodes
        self._nodes: dict[_Use, NodeSet] = defaultdict(int)
        self._users: dict[tuple[_Use, str], Counter[str]] = defaultdict(Counter)

    def change(self, pod: Pod, step: int) -> None:
        for port in pod.spec.host_ports:
            bit = self._index.named([pod.node])
            for use in ((port.port, port.protocol, address) for address in (port.address, None)):
                users = self._users[use, pod.node]
                users[pod.key] += step
                if not users[pod.key]:
                    del users[pod.key]
                self._nodes[use] = self._nodes[use] | bit if users else self._nodes[use] & ~bit

    def taken_on(self, wanted: HostPort) -> NodeSet:
        return union(self._nodes.get(use, 0) for use in _clashing(wanted))

    def users(self, wanted: HostPort, node: str) -> list[str]:
        return sorted({key for use in _clashing(wanted) for key in self._users.get((use, node), ())})


def _clashing(wanted: HostPort) -> Iterator[_Use]:
    for address in (None,) if wanted.address == ANY_ADDRESS else (wanted.address, ANY_ADDRESS):
        yield wanted.port, wanted.protocol, address
