from collections.abc import Iterator

from schedrift.manifests.fields import Field
from schedrift.manifests.submission import Context, PodSet, Shape
from schedrift.model import GroupKind, Problem

_AUTOSCALER = {"limits": {"cpu": "500m", "memory": "512Mi"}}
_AWAITS_THE_HEAD = {"limits": {"cpu": "200m", "memory": "256Mi"}}
_SUBMITTER = {
    "name": "ray-job-submitter",
    "resources": {"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}},
}


def _pod_sets(spec: Field, *sidecars: object) -> Iterator[PodSet]:
    head = PodSet("head", 1, spec.at("headGroupSpec", "template"))
    if spec.at("enableInTreeAutoscaling").read(bool, False):
        resources = spec.at("autoscalerOptions", "resources").value or _AUTOSCALER
        sidecars += ({"name": "autoscaler", "resources": resources},)
    own = [container.value for container in head.template.at("spec", "containers").items()]
    yield head.with_value(("spec", "containers"), [*own, *sidecars]) if own else head
    for group in spec.at("workerGroupSpecs").items():
        replicas, least = group.at("replicas"), group.at("minReplicas").number(0)
        wanted = max(replicas.number(0), least)
        wanted = (
            0
            if group.at("suspend").read(bool, False)
            else min(wanted, group.at("maxReplicas").number(wanted))
        )
        count = wanted * max(group.at("numOfHosts").number(1), 1)
        yield PodSet(
            group.at("groupName").text().lower(),
            count,
            group.at("template"),
            replicas,
            added_init=_AWAITS_THE_HEAD,
        )


def _cluster(document: Field, _: Context) -> Shape:
    return Shape(
        pod_sets=[*_pod_sets(document.at("spec"))], is_gang=True, suspend=document.at("spec", "suspend")
    )


def _job(document: Field, _: Context) -> Shape:
    spec = document.at("spec")
    if spec.at("clusterSelector").value:
        raise Problem("it runs on a RayCluster that exists, and so has no pods to forecast")
    mode = spec.at("submissionMode").text("K8sJobMode")
    pod_sets = [*_pod_sets(spec.at("rayClusterSpec"), *[_SUBMITTER] * (mode == "SidecarMode"))]
    if mode == "K8sJobMode":
        stated = spec.at("submitterPodTemplate")
        template = stated or stated._replace(value={"spec": {"containers": [_SUBMITTER]}})
        pod_sets.append(PodSet("submitter", 1, template, is_late=True))
    return Shape(pod_sets=pod_sets, is_gang=True, suspend=spec.at("suspend"))


KINDS = {GroupKind("ray.io", "RayCluster"): _cluster, GroupKind("ray.io", "RayJob"): _job}
