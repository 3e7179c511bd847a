from typing import NamedTuple


class Wanted(NamedTuple):
    """What a question is about. With no name, this is all that waits."""

    name: str | None
    namespace: str | None = None
    is_job: bool = False
    # Work in any other namespace is treated as if it did not exist.
    namespaces: frozenset[str] | None = None

    def may_see(self, namespace: str) -> bool:
        return self.namespaces is None or namespace in self.namespaces

    def is_called(self, namespace: str, name: str) -> bool:
        is_near = self.namespace in (None, namespace)
        is_meant = self.name == f"{namespace}/{name}" or (is_near and self.name in (None, name))
        return is_meant and self.may_see(namespace)
