"""One amount for each node, stored as bit planes so that it can be compared for all nodes at once."""

from collections.abc import Mapping

from schedrift.fit.node_index import NodeSet


class FreeResourceIndex:
    def __init__(self, nodes_by_amount: Mapping[int, NodeSet]) -> None:
        # Plane n holds the nodes whose amount has bit n set.
        self._planes: list[NodeSet] = []
        for amount, nodes in nodes_by_amount.items():
            self.change(nodes, 0, amount)

    def change(self, nodes: NodeSet, old: int, new: int) -> None:
        """A negative amount counts as none."""
        flipped = max(old, 0) ^ max(new, 0)
        self._planes += [0] * (flipped.bit_length() - len(self._planes))
        for bit in range(flipped.bit_length()):
            if flipped >> bit & 1:
                self._planes[bit] ^= nodes

    def below(self, amount: int, among: NodeSet) -> NodeSet:
        if amount >> len(self._planes):
            return among
        smaller, equal_so_far = 0, among
        for bit in reversed(range(len(self._planes))):
            ones = equal_so_far & self._planes[bit]
            if amount >> bit & 1:
                smaller |= equal_so_far ^ ones
                equal_so_far = ones
            else:
                equal_so_far ^= ones
            if not equal_so_far:
                break
        return smaller

    def total(self, among: NodeSet) -> int:
        return sum((plane & among).bit_count() << bit for bit, plane in enumerate(self._planes))

    def most(self, among: NodeSet) -> int:
        nodes = self.largest(among)
        return self.total(nodes & -nodes)

    def largest(self, among: NodeSet) -> NodeSet:
        for plane in reversed(self._planes):
            among = among & plane or among
        return among
