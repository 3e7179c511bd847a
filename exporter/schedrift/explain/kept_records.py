"""The records of a long backlog's jobs, each kept until something that it was worked out from changes."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping

from schedrift.model import Ref, WaitingJob
from schedrift.scheduling import AnyPolicy, Unit

# The keys are the inputs of an arena. Each record comes with the inputs of its own job.
Records = Mapping[Hashable, Mapping[Ref, tuple[object, WaitingJob]]]


class KeptRecords:
    """Only a job that is blocked by itself, and evicts nothing, has a record that others do not change."""

    def __init__(self, earlier: Records) -> None:
        self.known: dict[Unit, WaitingJob] = {}
        self.records = defaultdict[Hashable, dict[Ref, tuple[object, WaitingJob]]](dict)
        self._earlier = earlier
        self._places: dict[Unit, tuple[dict[Ref, tuple[object, WaitingJob]], object]] = {}

    def recall(self, policy: AnyPolicy, asked: Collection[Ref]) -> None:
        for shared, own_inputs in policy.inputs():
            earlier, later = self._earlier.get(shared, {}), self.records[shared]
            for job, own in own_inputs.items():
                self._places[job] = later, own
                if (kept := earlier.get(job.ref)) and kept[0] == own and job.ref not in asked:
                    self.known[job] = kept[1]

    def keep(self, job: Unit, record: WaitingJob) -> None:
        if place := self._places.get(job):
            place[0][job.ref] = place[1], record
