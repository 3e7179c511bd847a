"""Volcano's jobs in each state, as lists of objects for a saved cluster."""

from tests.harness.objects import GPU, node, pod, pod_group, resource, volcano_job, volcano_pod
from tests.offline.kit.shapes import at, bystander, meta, refused, status

NOT_READY = "pod group is not ready, 1 Pending, 1 minAvailable; Pending: 1 Unschedulable"


def gpu_nodes(number, gpus=8, **keywords):
    return [*(node(f"n{n}", cpu=64, gpus=gpus, **keywords) for n in range(number)), bystander()]


def running(name, gpus, *on, queue="a", namespace="default"):
    """It has one pod on each of those nodes."""
    pods = (
        volcano_pod(f"{name}-{n}", name, cpu=1, gpus=gpus, node=host, namespace=namespace)
        for n, host in enumerate(on)
    )
    return [_group(name, len(on), gpus, "Running", queue, namespace), *pods]


def queued(name, gpus, size=1, *, queue="a", namespace="default", since="09:00:00"):
    """It is not admitted, and so its owner has made no pods."""
    return [meta(_group(name, size, gpus, "Pending", queue, namespace), creationTimestamp=at(since))]


def admitted(name, gpus, size=1, *, queue="a", namespace="default", since="09:00:00", **rules):
    """Its pods wait. `rules` are keywords for each of them."""
    group = meta(_group(name, size, gpus, "Inqueue", queue, namespace), creationTimestamp=at(since))
    pods = (
        volcano_pod(f"{name}-{n}", name, cpu=1, gpus=gpus, namespace=namespace, **rules) for n in range(size)
    )
    return [group, *(refused(each, NOT_READY) for each in pods)]


def submitted(name, gpus, size=1, *, queue="a", **rules):
    """A Volcano Job, and the PodGroup that its controller makes for it."""
    owner = {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "name": name, "controller": True}
    task = "worker", size, pod("", cpu=1, gpus=gpus, scheduler="volcano", **rules)
    (group,) = queued(f"{name}-0a1b", gpus, size, queue=queue)
    return [volcano_job(name, task, queue=queue), meta(group, ownerReferences=[owner | {"uid": "0a1b"}])]


def quota(hard, used, namespace="default"):
    """The amounts are of GPUs."""
    hard, used = ({f"requests.{GPU}": str(amount)} for amount in (hard, used))
    state = {"hard": hard, "used": used}
    return resource("v1", "ResourceQuota", "team", namespace=namespace, spec={"hard": hard}, status=state)


def _group(name, size, gpus, phase, queue, namespace):
    least = {"cpu": str(size), GPU: str(size * gpus), f"requests.{GPU}": str(size * gpus)}
    group = pod_group(name, min_member=size, queue=queue, namespace=namespace, minResources=least)
    return status(group, phase=phase)
