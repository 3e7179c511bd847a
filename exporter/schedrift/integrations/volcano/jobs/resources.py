"""What else decides a PodGroup's fate: its Volcano Job, and ResourceQuotas."""

import msgspec

from schedrift.cluster.api_resources import CustomResource
from schedrift.cluster.decode.pod_template import PodTemplate
from schedrift.cluster.decode.quantities import exact
from schedrift.cluster.decode.wire import Metadata, Quantities, Wire
from schedrift.integrations.volcano.forgery import TASK_KEY
from schedrift.integrations.volcano.resources import GROUP, in_thousandths
from schedrift.integrations.volcano.shared_gpus import CONVENTIONS
from schedrift.model import FrozenMap, Labels, PodSpec, Value, shared_labels


class Task(Value, frozen=True):
    name: str
    replicas: int
    labels: Labels
    spec: PodSpec
    # The controller creates its pods only once pods of these tasks run.
    awaits: tuple[str, ...] = ()


class VolcanoJob(Value, frozen=True):
    # Only a job that may be without pods keeps its tasks.
    tasks: tuple[Task, ...] = ()


class ResourceQuota(Value, frozen=True):
    # These are in thousandths.
    hard: FrozenMap[int]
    used: FrozenMap[int]
    # The API server then counts only some pods, though Volcano's plugin counts all.
    is_scoped: bool = False


class _DependsOn(Wire):
    name: tuple[str, ...] = ()


class _Task(Wire):
    name: str = ""
    replicas: int = 0
    min_available: int = 0
    depends_on: _DependsOn = msgspec.field(default_factory=_DependsOn)
    template: msgspec.Raw = msgspec.Raw(b"{}")


class _JobSpec(Wire):
    scheduler_name: str = ""
    queue: str = ""
    tasks: list[_Task] | None = None


class _State(Wire):
    phase: str = ""


class _JobStatus(Wire):
    state: _State = msgspec.field(default_factory=_State)


class JobObject(Wire):
    metadata: Metadata
    spec: _JobSpec = msgspec.field(default_factory=_JobSpec)
    status: _JobStatus = msgspec.field(default_factory=_JobStatus)

    def value(self) -> VolcanoJob:
        if self.status.state.phase not in ("", "Pending", "Restarting"):
            return VolcanoJob()
        return VolcanoJob(tuple(self._task(task) for task in self.spec.tasks or () if task.replicas > 0))

    def _task(self, task: _Task) -> Task:
        metadata, template = self.metadata, PodTemplate.decode(task.template)
        # Volcano's controller adds these labels.
        labels = template.labels | {
            TASK_KEY: task.name,
            "volcano.sh/job-name": metadata.name,
            "volcano.sh/job-namespace": metadata.namespace,
            "volcano.sh/queue-name": self.spec.queue,
        }
        spec = template.pod_spec(metadata.namespace, self.spec.scheduler_name or "volcano", CONVENTIONS)
        with_minimum = {other.name for other in self.spec.tasks or () if other.min_available > 0}
        awaits = task.depends_on.name if with_minimum.issuperset(task.depends_on.name) else ()
        return Task(task.name, task.replicas, shared_labels(labels), spec, awaits)


class _QuotaSpec(Wire):
    scopes: list[str] | None = None
    scope_selector: msgspec.Raw = msgspec.Raw()


class _QuotaStatus(Wire):
    hard: Quantities | None = None
    used: Quantities | None = None


class QuotaObject(Wire):
    metadata: Metadata
    spec: _QuotaSpec = msgspec.field(default_factory=_QuotaSpec)
    status: _QuotaStatus = msgspec.field(default_factory=_QuotaStatus)

    def value(self) -> ResourceQuota:
        hard, used = (in_thousandths(exact(amounts)) for amounts in (self.status.hard, self.status.used))
        return ResourceQuota(hard, used, bool(self.spec.scopes or self.spec.scope_selector))


JOBS = CustomResource("batch.volcano.sh", "Job", "jobs", ("v1alpha1",), wire=JobObject)
QUOTAS = CustomResource("", "ResourceQuota", "resourcequotas", wire=QuotaObject).only_beside(GROUP)
