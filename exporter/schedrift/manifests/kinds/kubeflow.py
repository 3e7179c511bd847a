from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from msgspec import field

from schedrift.cluster.api_resources import CustomResource
from schedrift.cluster.decode.wire import Metadata, Wire
from schedrift.manifests.fields import Field
from schedrift.manifests.kinds.jobset import replicated_pod_set
from schedrift.manifests.submission import Context, PodSet, Reader, Shape, require_name
from schedrift.model import GroupKind

_TRAINER = "trainer.kubeflow.org"
_AWAITS_THE_MASTER = {
    "requests": {"cpu": "50m", "memory": "10Mi"},
    "limits": {"cpu": "100m", "memory": "20Mi"},
}
# These parts of a runtime can hold secrets, and scheduling reads none of them.
_UNREAD = ("env", "envFrom", "command", "args", "image", "volumeMounts")


class _RuntimeObject(Wire):
    metadata: Metadata
    spec: dict[str, Any] = field(default_factory=dict)

    def value(self) -> dict[str, Any]:
        return {key: _stripped(value) for key, value in self.spec.items()}


def _stripped(value: object) -> object:
    if isinstance(value, dict):
        return {key: _stripped(item) for key, item in value.items() if key not in _UNREAD}
    return [*map(_stripped, value)] if isinstance(value, list) else value


_OF_CLUSTER, _OF_NAMESPACE = RUNTIMES = tuple(
    CustomResource(_TRAINER, kind, f"{kind.lower()}s", ("v1alpha1",), wire=_RuntimeObject)
    for kind in ("ClusterTrainingRuntime", "TrainingRuntime")
)


def _replicated(specs: str, roles: Sequence[str], document: Field, _: Context) -> Shape:
    policy, name = document.at("spec", "runPolicy"), document.at("metadata", "name").text()
    gang, by_role = (
        policy.at("schedulingPolicy"),
        {role.lower(): document.at("spec", specs, role) for role in roles},
    )
    pod_sets = [
        PodSet(
            role,
            spec.at("replicas").number(1),
            spec.at("template"),
            spec.at("replicas"),
            {"training.kubeflow.org/job-name": name, "training.kubeflow.org/replica-type": role},
            added_init=_AWAITS_THE_MASTER if role == "worker" and by_role.get("master") else None,
        )
        for role, spec in by_role.items()
        if spec
    ]
    return Shape(
        pod_sets=pod_sets,
        is_gang=True,
        minimum=gang.at("minAvailable"),
        queue=gang.at("queue"),
        priority_class=gang.at("priorityClass"),
        suspend=policy.at("suspend"),
    )


def _train_job(document: Field, context: Context) -> Shape:
    spec, name = document.at("spec"), document.at("metadata", "name").text()
    runtime, pod_sets = _runtime(document, context), []
    for job in runtime.at("template", "spec", "replicatedJobs").items():
        pod_set = replace(replicated_pod_set(job, name), replicas=Field(None))
        if job.at("template").label(f"{_TRAINER}/trainjob-ancestor-step").text() == "trainer":
            pod_set = _as_trainer(pod_set, spec.at("trainer"), runtime)
        pod_sets.append(_patched(pod_set, spec))
    return Shape(pod_sets=pod_sets, is_gang=bool(runtime.at("podGroupPolicy")), suspend=spec.at("suspend"))


def _runtime(document: Field, context: Context) -> Field:
    reference, namespace = document.at("spec", "runtimeRef"), document.at("metadata", "namespace").text()
    resource = _OF_NAMESPACE if reference.at("kind").text() == _OF_NAMESPACE.kind else _OF_CLUSTER
    prefix, runtimes = f"{namespace}/" * (resource is _OF_NAMESPACE), resource.objects(context.cluster)
    named = {key.removeprefix(prefix): one for key, one in (runtimes or {}).items() if key.startswith(prefix)}
    require_name(reference.at("name"), resource.kind, None if runtimes is None else named)
    return Field(named.get(reference.at("name").text()), (f"the {resource.kind}", "spec"))


def _as_trainer(pod_set: PodSet, trainer: Field, runtime: Field) -> PodSet:
    nodes, resources = trainer.at("numNodes"), trainer.at("resourcesPerNode")
    for index, container in enumerate(pod_set.template.at("spec", "containers").items()):
        if resources and container.at("name").text() == "node":
            pod_set = pod_set.with_value(("spec", "containers", index, "resources"), resources.value)
    return replace(pod_set, count=nodes.number(runtime.at("mlPolicy", "numNodes").number(1)), replicas=nodes)


def _patched(pod_set: PodSet, spec: Field) -> PodSet:
    for patch in spec.at("runtimePatches").items():
        for job in patch.at("trainingRuntimeSpec", "template", "spec", "replicatedJobs").items():
            stated = job.at("template", "spec", "template", "spec")
            for name in ("nodeSelector", "affinity", "tolerations", "schedulingGates"):
                if job.at("name").text() == pod_set.name and (value := stated.at(name).value):
                    own = pod_set.template.at("spec", name).value
                    is_merged = isinstance(own, dict) and isinstance(value, dict)
                    pod_set = pod_set.with_value(("spec", name), own | value if is_merged else value)
    return pod_set


KINDS: dict[GroupKind, Reader] = {
    GroupKind("kubeflow.org", "PyTorchJob"): partial(
        _replicated, "pytorchReplicaSpecs", ("Master", "Worker")
    ),
    GroupKind("kubeflow.org", "MPIJob"): partial(_replicated, "mpiReplicaSpecs", ("Launcher", "Worker")),
    GroupKind(_TRAINER, "TrainJob"): _train_job,
}
