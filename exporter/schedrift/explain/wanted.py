from typing import NamedTuple


class Wanted(NamedTuple):
    """What a question is about. With no name, this is all that waits."""

    name: str | None
    namespace: str | None = None
    is_job: bool = False

    def is_called(self, namespace: str, name: str) -> bool:
        is_near = self.namespace in (None, namespace)
        return self.name == f"{namespace}/{name}" or (is_near and self.name in (None, name))
