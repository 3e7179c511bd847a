from datetime import datetime

from msgspec import field

from schedrift.cluster.decode.wire import Metadata, Wire, seconds
from schedrift.model import Event, share
from schedrift.model.words import in_pieces

_LONGEST_MESSAGE = 900


class _Reference(Wire):
    api_version: str = ""
    kind: str = ""
    namespace: str = ""
    name: str = ""
    uid: str = ""


class _Series(Wire):
    last_observed_time: datetime | None = None


class EventObject(Wire):
    metadata: Metadata
    involved_object: _Reference = field(default_factory=_Reference)
    related: _Reference | None = None
    message: str = ""
    last_timestamp: datetime | None = None
    event_time: datetime | None = None
    series: _Series | None = None

    def value(self) -> Event:
        """It is taken to be about its own namespace, so that no tenant can speak for another."""
        about, related, namespace = self.involved_object, self.related, self.metadata.namespace
        repeated = self.series.last_observed_time if self.series else None
        latest = repeated or self.last_timestamp or self.event_time or self.metadata.creation_timestamp
        return Event(
            share(about.api_version.rpartition("/")[0]),
            share(about.kind),
            f"{namespace}/{about.name}",
            about.uid,
            seconds(latest) or 0,
            share(in_pieces(self.message, _LONGEST_MESSAGE)),
            f"{related.namespace}/{related.name}" if related else "",
        )
