"""Which version of each resource the API server serves."""

from collections.abc import Mapping, Set
from typing import TypeVar

from schedrift.cluster.api import Api
from schedrift.cluster.api_resources import ApiResource
from schedrift.cluster.decode.wire import Wire

R = TypeVar("R", bound=ApiResource)


class _Entry(Wire):
    """An API group, a version of one, or a resource."""

    name: str = ""
    version: str = ""
    versions: tuple["_Entry", ...] = ()


class _Listing(Wire):
    groups: tuple[_Entry, ...] = ()
    resources: tuple[_Entry, ...] = ()


async def served_groups(api: Api) -> Mapping[str, Set[str]]:
    """The versions of each API group."""
    groups = (await api.get("/apis", _Listing)).groups
    return {"": {"v1"}} | {group.name: {entry.version for entry in group.versions} for group in groups}


async def at_served_version(api: Api, resource: R, served: Set[str]) -> R | None:
    """A group can serve a version that only its other resources have, so several candidates are looked up."""
    candidates = [resource.at(version) for version in resource.versions if version in served]
    for candidate in candidates[:-1]:
        if await _is_listed(api, candidate):
            return candidate
    return candidates[-1] if candidates else None


async def is_served(api: Api, resource: ApiResource, served: Set[str]) -> bool:
    """Whether any of its group's versions has the resource, even one that we cannot read."""
    return any([await _is_listed(api, resource.at(version)) for version in sorted(served)])


async def _is_listed(api: Api, resource: ApiResource) -> bool:
    return resource.plural in {entry.name for entry in (await api.get(resource.root, _Listing)).resources}
