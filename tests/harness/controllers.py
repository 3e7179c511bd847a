"""Real controller managers, and workloads for them to run."""

from tests.harness import objects, programs

# With no kubelets, the node lifecycle controller would call every node unreachable.
_CONTROLLERS = "daemonset,garbagecollector,podgc,replicaset,statefulset"


def start_controllers(plane, controllers=_CONTROLLERS, flags=()):
    command = [
        programs.kube_controller_manager(plane.version),
        f"--kubeconfig={plane.kubeconfig}",
        f"--controllers={controllers}",
        "--leader-elect=false",
        "--secure-port=0",
        "--kube-api-qps=200",
        "--kube-api-burst=200",
        *flags,
    ]
    return plane.spawn("kube-controller-manager", command)


def start_volcano_controller(plane, controllers="+job-controller"):
    """It makes the PodGroup and the pods of each Volcano Job. Needs VOLCANO_CONTROLLER_BINARY."""
    command = [
        programs.external("VOLCANO_CONTROLLER_BINARY"),
        f"--kubeconfig={plane.kubeconfig}",
        f"--controllers={controllers}",
        "--leader-elect=false",
        "--kube-api-qps=1000",
        "--kube-api-burst=1000",
    ]
    return plane.spawn("vc-controller-manager", command)


def workload(kind, name, *, pod=None, **spec):
    """A StatefulSet, DaemonSet or ReplicaSet. `pod` holds the keywords of `objects.pod`."""
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": objects.pod(name, **(pod or {}))["spec"]}
    spec = {"selector": {"matchLabels": labels}, "template": template, **spec}
    return objects.resource("apps/v1", kind, name, namespace="default", spec=spec)
