from collections import Counter, defaultdict
from collections.abc import Iterator

from schedrift.fit.node_index import NodeIndex, NodeSet, union
from schedrift.model import ANY_ADDRESS, HostPort, Pod

# A port, its protocol, and an address. None stands for a use on any one address.
_Use = tuple[int, str, str | None]


class _Users:
    """The placed pods that have one list of host ports, which can be over a thousand long."""

    def __init__(self) -> None:
        self.nodes: NodeSet = 0
        self.by_node: dict[str, Counter[str]] = defaultdict(Counter)


class UsedPorts:
    """The host ports of placed pods."""

    def __init__(self, nodes: NodeIndex) -> None:
        self._index = nodes
        self._by_ports: dict[tuple[HostPort, ...], _Users] = {}
        self._by_use: dict[_Use, list[_Users]] = defaultdict(list)
        self._taken: dict[HostPort, NodeSet] = {}

    def change(self, pod: Pod, step: int) -> None:
        if not (ports := pod.spec.host_ports):
            return
        if (users := self._by_ports.get(ports)) is None:
            users = self._by_ports[ports] = _Users()
            uses = {(port.port, port.protocol, where) for port in ports for where in (port.address, None)}
            for use in uses:
                self._by_use[use].append(users)
        self._taken.clear()
        keys, bit = users.by_node[pod.node], self._index.named([pod.node])
        keys[pod.key] += step
        if not keys[pod.key]:
            del keys[pod.key]
        users.nodes = users.nodes | bit if keys else users.nodes & ~bit

    def taken_on(self, wanted: HostPort) -> NodeSet:
        if wanted not in self._taken:
            self._taken[wanted] = union(users.nodes for users in self._clashing(wanted))
        return self._taken[wanted]

    def users(self, wanted: HostPort, node: str) -> list[str]:
        return sorted({key for users in self._clashing(wanted) for key in users.by_node.get(node, ())})

    def _clashing(self, wanted: HostPort) -> Iterator[_Users]:
        for address in (None,) if wanted.address == ANY_ADDRESS else (wanted.address, ANY_ADDRESS):
            yield from self._by_use.get((wanted.port, wanted.protocol, address), ())
