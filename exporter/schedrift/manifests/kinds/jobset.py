from dataclasses import replace

from schedrift.manifests.fields import Field
from schedrift.manifests.kinds.kubernetes import job_pod_set
from schedrift.manifests.submission import Context, PodSet, Shape
from schedrift.model import GroupKind

_LABEL = "jobset.sigs.k8s.io/"


def replicated_pod_set(job: Field, owner: str) -> PodSet:
    name, jobs = job.at("name").text(), job.at("replicas")
    one, copies = job_pod_set(job.at("template", "spec"), name), jobs.number(1)
    return replace(
        one,
        count=copies * one.count,
        replicas=jobs if copies > 1 else one.replicas,
        labels={f"{_LABEL}jobset-name": owner, f"{_LABEL}replicatedjob-name": name},
        is_late=bool(job.at("dependsOn").value),
    )


def _job_set(document: Field, _: Context) -> Shape:
    spec, name = document.at("spec"), document.at("metadata", "name").text()
    pod_sets = [replicated_pod_set(job, name) for job in spec.at("replicatedJobs").items()]
    return Shape(pod_sets=pod_sets, suspend=spec.at("suspend"))


KINDS = {GroupKind("jobset.x-k8s.io", "JobSet"): _job_set}
