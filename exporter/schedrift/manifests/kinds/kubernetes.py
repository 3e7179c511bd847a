from dataclasses import replace

from schedrift.manifests.fields import Field
from schedrift.manifests.submission import Context, PodSet, Shape
from schedrift.model import GroupKind, kinds

_MAIN = "main"


def job_pod_set(spec: Field, name: str = _MAIN) -> PodSet:
    count = spec.at("parallelism").number(1)
    return PodSet(
        name, min(count, spec.at("completions").number(count)), spec.at("template"), spec.at("parallelism")
    )


def _pod(document: Field, _: Context) -> Shape:
    return Shape(pod_sets=[PodSet(_MAIN, 1, document)], has_pods_at_once=True)


def _job(document: Field, _: Context) -> Shape:
    spec, name = document.at("spec"), document.at("metadata", "name").text()
    labels = {"job-name": name, "batch.kubernetes.io/job-name": name}
    return Shape(pod_sets=[replace(job_pod_set(spec), labels=labels)], suspend=spec.at("suspend"))


def _deployment(document: Field, _: Context) -> Shape:
    replicas, pod_set = document.at("spec", "replicas"), PodSet(_MAIN, 1, document.at("spec", "template"))
    return Shape(pod_sets=[pod_set], copies=replicas.number(1), replicas=replicas, has_pods_at_once=True)


def _stateful_set(document: Field, _: Context) -> Shape:
    replicas = document.at("spec", "replicas")
    pod_set = PodSet(_MAIN, replicas.number(1), document.at("spec", "template"), replicas)
    return Shape(pod_sets=[pod_set], has_pods_at_once=True)


KINDS = {
    kinds.POD: _pod,
    kinds.JOB: _job,
    GroupKind("apps", "Deployment"): _deployment,
    GroupKind("apps", "StatefulSet"): _stateful_set,
}
