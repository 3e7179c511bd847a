from datetime import datetime

import msgspec

from schedrift.cluster.decode.wire import Condition, Metadata, Wire, seconds
from schedrift.model import BatchJob


class _Spec(Wire):
    suspend: bool = False
    parallelism: int = 1
    active_deadline_seconds: int | None = None
    template: msgspec.Raw = msgspec.Raw(b"{}")


class _Status(Wire):
    conditions: tuple[Condition, ...] = ()
    start_time: datetime | None = None


class JobObject(Wire):
    metadata: Metadata
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: _Status = msgspec.field(default_factory=_Status)

    @property
    def stands_alone(self) -> bool:
        """It is not over, and no larger job would make it again."""
        is_over = any(one.type in ("Complete", "Failed") for one in self.status.conditions)
        return not (is_over or self.metadata.deleting) and self.metadata.controller.kind in ("", "CronJob")

    def value(self) -> str | BatchJob:
        """Of most Jobs, nothing but the UID is kept."""
        uid, deadline = self.metadata.uid, self.spec.active_deadline_seconds
        if deadline is None or not self.stands_alone:
            return uid
        return BatchJob(uid, deadline=deadline, started=seconds(self.status.start_time))
