"""The Volcano Job of a PodGroup, whose templates tell of the pods that do not exist yet."""

import msgspec

from schedrift.cluster.api_resources import CustomResource
from schedrift.cluster.decode.pod_template import PodTemplate
from schedrift.cluster.decode.wire import Metadata, Wire
from schedrift.integrations.volcano.forgery import TASK_KEY
from schedrift.integrations.volcano.shared_gpus import CONVENTIONS
from schedrift.model import Labels, PodSpec, Value, shared_labels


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


JOBS = CustomResource("batch.volcano.sh", "Job", "jobs", ("v1alpha1",), wire=JobObject)
