from collections.abc import Collection, Iterable, Iterator

from schedrift.cluster.api import Api
from schedrift.framework import Registry


class TrustedNamespaces(Collection[str]):
    """Where pods may be taken for schedulers.

    A distribution's own namespace counts only on that distribution, since elsewhere a tenant could have it.
    """

    def __init__(self, registry: Registry, stated: Iterable[str], api: Api | None) -> None:
        own = [api.namespace] if api and api.in_cluster else []
        self._always, self._api = dict.fromkeys((*registry.namespaces, *stated, *own)), api
        self._by_group = [item for system in registry.integrations for item in system.distributions.items()]

    def __iter__(self) -> Iterator[str]:
        yield from self._always
        yield from (
            namespace for group, namespace in self._by_group if not self._api or group in self._api.groups
        )

    def __contains__(self, namespace: object) -> bool:
        return any(trusted == namespace for trusted in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)
