"""The Lease that lets one replica heal at a time, and keeps what must outlast a restart."""

import secrets
import socket
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any

import msgspec

from schedrift.cluster.api import Api, Refused
from schedrift.cluster.api_resources import LEASES, ApiResource
from schedrift.cluster.decode.wire import Metadata, Wire
from schedrift.healing.fence import FinishFence
from schedrift.healing.objects import Found, LiveObjects
from schedrift.healing.stand_ins import RemoveStandIn
from schedrift.healing.writes import Action, Write, unmark
from schedrift.model import Problem
from schedrift.text.nesting import decode_json

NAME = "schedrift-heal"
_STATE, _RESUME = "schedrift/state", "schedrift/resume"


class UnderWay(msgspec.Struct):
    """A write that may have left something. Whoever next holds the Lease takes that back."""

    action: Action
    resource: tuple[str, str, str, tuple[str, ...]]
    key: str

    @classmethod
    def of(cls, write: Write) -> "UnderWay":
        resource = write.resource
        return cls(
            write.action, (resource.group, resource.kind, resource.plural, resource.versions), write.key
        )

    async def undo(self, api: Api) -> None:
        resource = ApiResource(*self.resource)
        if self.action is Action.TOUCH:
            await unmark(api, resource, self.key)
        else:
            await (
                FinishFence(self.key) if self.action is Action.FENCE else RemoveStandIn(resource, self.key)
            ).run(api)


class Pause(msgspec.Struct):
    since: int
    last_try: int


class State(msgspec.Struct, omit_defaults=True):
    """Times are by the API server's clock, which all replicas share."""

    # This counts the writes in each minute of the last hour.
    writes: dict[int, int] = {}
    # By scheduler, the writes for so many findings in a row have not helped.
    unhelpful: dict[str, int] = {}
    paused: dict[str, Pause] = {}
    under_way: UnderWay | None = None


class _Spec(Wire):
    holder_identity: str = ""
    lease_duration_seconds: int = 0
    renew_time: datetime | None = None


class _Lease(Wire):
    metadata: Metadata
    spec: _Spec = msgspec.field(default_factory=_Spec)


class HealLease:
    def __init__(self, api: Api, namespace: str, seconds: int) -> None:
        self.key, self.state = f"{namespace}/{NAME}", State()
        self._api, self._seconds, self._version = api, seconds, ""
        self._identity = f"{socket.gethostname()}_{secrets.token_hex(4)}"

    async def take(self) -> bool:
        """Reads the state, and returns whether this replica now holds the Lease."""
        if (content := await self._api.find(LEASES.path(self.key))) is None:
            lease = {"metadata": {"name": NAME, "labels": {"app.kubernetes.io/managed-by": "schedrift"}}}
            await self._api.write("create", LEASES.path(self.key).rpartition("/")[0], lease)
            return await self.take()
        found = decode_json(content, _Lease)
        metadata, spec, self._version = found.metadata, found.spec, found.metadata.resource_version
        try:
            self.state = msgspec.json.decode(metadata.whole_annotation(_STATE) or "{}", type=State)
        except ValueError:
            raise Problem(f"the annotation {_STATE} of the Lease {self.key} is damaged: delete it") from None
        if metadata.annotation(_RESUME):
            self.state.paused, self.state.unhelpful = {}, {}
        ends = spec.renew_time.timestamp() + spec.lease_duration_seconds if spec.renew_time else 0
        if spec.holder_identity != self._identity and ends >= (self._api.now or 0):
            return False
        try:
            await self.save()
        except Refused as refused:
            if refused.status != HTTPStatus.CONFLICT:
                raise
            return False
        return True

    async def save(self) -> None:
        """Renews the Lease too. It fails if anyone else has written since we read."""
        now = datetime.fromtimestamp(self._api.now or 0, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        annotations = {_STATE: msgspec.json.encode(self.state).decode(), _RESUME: None}
        patch = {
            "metadata": {"resourceVersion": self._version, "annotations": annotations},
            "spec": {
                "holderIdentity": self._identity,
                "leaseDurationSeconds": self._seconds,
                "renewTime": now,
            },
        }
        self._version = (await self._api.write("patch", LEASES.path(self.key), patch))["metadata"][
            "resourceVersion"
        ]

    async def write_event(self, reason: str, message: str, *, is_warning: bool = False) -> None:
        """It is about the Lease, so that the right to write Events in one namespace is enough."""
        namespace, now = (
            self.key.partition("/")[0],
            datetime.fromtimestamp(self._api.now or 0, UTC).isoformat(),
        )
        about = {
            "apiVersion": f"{LEASES.group}/v1",
            "kind": LEASES.kind,
            "namespace": namespace,
            "name": NAME,
        }
        event: dict[str, Any] = {
            "metadata": {"generateName": f"{NAME}."},
            "involvedObject": about,
            "type": "Warning" if is_warning else "Normal",
            "reason": reason,
            "message": message[:1000],
            "source": {"component": "schedrift"},
            **dict.fromkeys(("firstTimestamp", "lastTimestamp"), now),
        }
        await self._api.write("create", f"/api/v1/namespaces/{namespace}/events", event)


async def resume(api: Api, namespace: str) -> list[str]:
    """Asks each exporter that heals to end its pauses, and returns the keys of their Leases."""
    found = await LiveObjects(api).list(LEASES, Found, namespace, fieldSelector=f"metadata.name={NAME}")
    for lease in found:
        await api.write(
            "patch", LEASES.path(lease.metadata.key), {"metadata": {"annotations": {_RESUME: "true"}}}
        )
    return [lease.metadata.key for lease in found]
