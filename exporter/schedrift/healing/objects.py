"""The objects that a write depends on, as they are now."""

from collections.abc import Mapping, Sequence, Set
from datetime import datetime
from typing import Any, Protocol, TypeVar

from msgspec import field, json

from schedrift.audit.result import Audit
from schedrift.cluster.api import Api
from schedrift.cluster.api_resources import NODES, ApiResource
from schedrift.cluster.decode.wire import Metadata, Page, Wire
from schedrift.cluster.served_versions import at_served_version, served_groups
from schedrift.model import Kind
from schedrift.text.nesting import decode_json

T = TypeVar("T")
R = TypeVar("R", bound=ApiResource)


class _Metadata(Metadata):
    generate_name: str = ""
    finalizers: tuple[str, ...] = ()


class _Ordinals(Wire):
    start: int = 0


class _Spec(Wire):
    """The fields that we read of a Pod, a Node, a StatefulSet or a Lease."""

    node_name: str = ""
    scheduler_name: str = ""
    unschedulable: bool = False
    taints: tuple[dict[str, Any], ...] = ()
    replicas: int = 1
    ordinals: _Ordinals = field(default_factory=_Ordinals)
    renew_time: datetime | None = None


class _Status(Wire):
    phase: str = ""


class Found(Wire):
    metadata: _Metadata
    spec: _Spec = field(default_factory=_Spec)
    status: _Status = field(default_factory=_Status)

    @property
    def labels(self) -> dict[str, str]:
        return self.metadata.labels or {}

    @property
    def is_finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")


def as_found(answer: Mapping[str, Any]) -> Found:
    return decode_json(json.encode(answer), Found)


class Objects(Protocol):
    @property
    def now(self) -> int | None: ...

    async def find(self, resource: ApiResource, key: str) -> Found | None: ...

    async def list(
        self, resource: ApiResource, shape: type[T], namespace: str = "", **query: Any
    ) -> Sequence[T]: ...

    async def served(self, resource: R) -> R:
        """The resource at a version that the cluster serves."""


class LiveObjects:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._versions: Mapping[str, Set[str]] = {}

    @property
    def now(self) -> int | None:
        return self._api.now

    async def find(self, resource: ApiResource, key: str) -> Found | None:
        content = await self._api.find(resource.path(key))
        return None if content is None else decode_json(content, Found)

    async def list(
        self, resource: ApiResource, shape: type[T], namespace: str = "", **query: Any
    ) -> Sequence[T]:
        path, found = resource.path(f"{namespace}/"), list[T]()
        while True:
            page = await self._api.get(path, Page, "list", limit=200, **query)
            found += (decode_json(bytes(item), shape) for item in page.items or ())
            if not page.metadata.next_page:
                return found
            query["continue"] = page.metadata.next_page

    async def served(self, resource: R) -> R:
        self._versions = self._versions or await served_groups(self._api)
        versions = self._versions.get(resource.group, set())
        return await at_served_version(self._api, resource, versions) or resource


class AuditedObjects:
    """The objects as the findings describe them, for a plan that is made with no cluster at hand."""

    now = None

    def __init__(self, audit: Audit) -> None:
        self._found: dict[tuple[str, str], Found] = {}
        for finding in audit.findings:
            if finding.node and finding.kind not in (Kind.NODE_GHOST, Kind.NODE_GONE):
                self._found[NODES.kind, finding.node] = Found(_Metadata(finding.node))
            if finding.object_kind != NODES.kind and finding.live is not None:
                live = finding.live if isinstance(finding.live, dict) else {}
                spec = _Spec(node_name=live.get("node", finding.node) or "")
                status = _Status("Succeeded" if live.get("finished") else "")
                metadata = _Metadata(finding.object, uid=finding.uid)
                self._found[finding.object_kind, finding.object] = Found(metadata, spec, status)

    async def find(self, resource: ApiResource, key: str) -> Found | None:
        return self._found.get((resource.kind, key))

    async def list(
        self, resource: ApiResource, shape: type[T], namespace: str = "", **query: Any
    ) -> Sequence[T]:
        return ()

    async def served(self, resource: R) -> R:
        return resource
