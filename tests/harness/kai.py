"""The real KAI Scheduler and its binder, and their objects. Tests make the PodGroups themselves."""

from tests.harness import crds, objects, programs
from tests.harness.child import Child
from tests.harness.network import LOOPBACK, free_port

GROUP, NAME, POOL = "scheduling.run.ai", "kai-scheduler", "kai.scheduler/node-pool"


class Kai(Child):
    """Needs KAI_BINARY and KAI_CRDS (a folder)."""

    def __init__(self, plane, *, kubeconfig=None, flags=()):
        binary = programs.external("KAI_BINARY")
        plane.api.install(*crds.in_folder(programs.external("KAI_CRDS")))
        plane.api.ensure(objects.namespace(NAME))
        self.port = free_port()
        self.url = f"http://{LOOPBACK}:{self.port}"
        command = [binary, f"--plugin-server-port={self.port}", f"--listen-address={LOOPBACK}:{free_port()}"]
        command += ["--qps=500", "--v=3", *flags]
        environment = {"KUBECONFIG": kubeconfig or plane.kubeconfig}
        super().__init__(command, plane.new_path("kai", ".log"), env=environment)
        plane.cleanup.callback(self.kill)
        self.wait_for(lambda: "get-snapshot" in self.log or "leader lease" in self.log, "its start")


def start_binder(plane):
    """Needs KAI_BINDER_BINARY."""
    command = [programs.external("KAI_BINDER_BINARY"), "--qps=500", "--metrics-bind-address=0"]
    command += [f"--health-probe-bind-address={LOOPBACK}:{free_port()}"]
    return plane.spawn("kai-binder", command, env={"KUBECONFIG": plane.kubeconfig})


def queue(name, parent=None, *, limit=-1, quota=-1, labels=None):
    """The bounds are of GPUs."""
    unbounded = {"limit": -1, "quota": -1, "overQuotaWeight": 1}
    resources = {"cpu": unbounded, "memory": unbounded, "gpu": unbounded | {"limit": limit, "quota": quota}}
    spec = {"resources": resources} | ({"parentQueue": parent} if parent else {})
    return objects.resource(f"{GROUP}/v2", "Queue", name, labels=labels, spec=spec)


def gang(name, queue, size=1, *, group=None, group_labels=None, namespace="default", **pod):
    """A PodGroup and its pods. `group` holds more of the PodGroup's spec."""
    spec = {"minMember": size, "queue": queue, **(group or {})}
    annotations = {"pod-group-name": name} | pod.pop("annotations", {})
    return [
        objects.resource(
            f"{GROUP}/v2alpha2", "PodGroup", name, namespace=namespace, labels=group_labels, spec=spec
        ),
        *(
            objects.pod(f"{name}-{each}", scheduler=NAME, namespace=namespace, annotations=annotations, **pod)
            for each in range(size)
        ),
    ]


def bind_request(pod, node, **fields):
    spec = {"podName": pod, "selectedNode": node}
    return objects.resource(f"{GROUP}/v1alpha2", "BindRequest", pod, namespace="default", spec=spec, **fields)
