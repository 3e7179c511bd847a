"""A cluster of one real node: containerd, a kubelet, the controllers, and kube-scheduler as a static pod."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.e2e import images
from tests.e2e.isolation import API_ADDRESS, HOST, HOST_ADDRESS
from tests.e2e.manual import ROOT, commands
from tests.harness import objects, programs
from tests.harness.certificates import Authority
from tests.harness.control_plane import ControlPlane
from tests.harness.controllers import start_controllers
from tests.harness.network import LOOPBACK
from tests.harness.proxy import Proxy
from tests.harness.waiting import eventually

SCHEDULER_CONFIG = Path("/etc/kubernetes/scheduler.json")
_SOCKET = "/run/containerd/containerd.sock"
_CONTAINERD = f"""
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{images.PAUSE}"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
conf_dir = "/etc/cni/e2e"
"""
_BRIDGE = {
    "type": "bridge",
    "bridge": "pods",
    "isDefaultGateway": True,
    "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"},
}


class Node(ControlPlane):
    """Only kube-scheduler sees the API server through `proxy`."""

    # With no lifecycle controller, nodes that have no kubelet keep their pods.
    disabled_admission = "TaintNodesByCondition"

    def __init__(self, directory):
        flags = ["--bind-address=0.0.0.0", f"--advertise-address={HOST_ADDRESS}"]
        (directory / "clients").mkdir()
        clients = Authority(directory / "clients")
        flags.append(f"--client-ca-file={clients.file}")
        super().__init__(directory, flags=flags, port=443)
        self.serving = self.authority.issue(addresses=[API_ADDRESS])
        # As with kubeadm, the operator has a client certificate and no token.
        pair = clients.issue("operator")
        login = self.write_kubeconfig(
            user={"client-certificate": str(pair.cert), "client-key": str(pair.key)}
        )
        tools = (
            programs.kubectl().parent,
            programs.helm().parent,
            Path(sys.executable).parent,
            os.environ["PATH"],
        )
        own = {"KUBECONFIG": login, "HOME": directory, "SCHEDRIFT_CAPTURE_DIR": directory}
        self.environment = (
            os.environ | {name: str(each) for name, each in own.items()} | {"PATH": ":".join(map(str, tools))}
        )

    def start(self):
        anywhere = {"nonResourceURLs": ["*"], "verbs": ["*"]}
        self.api.create_all(*objects.grant("operator", objects.rule("*", "*", "*"), anywhere))
        signing = (
            f"--root-ca-file={self.authority.file}",
            f"--service-account-private-key-file={self.serving.key}",
        )
        start_controllers(self, "*,-node-lifecycle-controller,-taint-eviction-controller", signing)
        self._start_containerd()
        self.proxy = Proxy(self)
        self._add_kube_scheduler()
        self._start_kubelet()
        # RKE2 and k3s give the label this value, and kubeadm an empty one.
        self.api.label(objects.node(HOST), {"node-role.kubernetes.io/control-plane": "true"})
        return self

    def load(self, name, program, entrypoint, arguments=()):
        archive = images.write_archive(
            self.new_path("image", ".tar"), name, program, entrypoint=entrypoint, arguments=arguments
        )
        self.import_image(archive)
        archive.unlink()
        return name

    def shell(self, script):
        done = subprocess.run(
            ["bash", "-c", script], cwd=ROOT, env=self.environment, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{script}\n{done.stdout}{done.stderr}"
        return done.stdout

    def follow(self, *where):
        """Runs a block of the manual."""
        return self.shell(commands(*where))

    def pods(self, namespace, selector=""):
        found = self.api.request("GET", f"/api/v1/namespaces/{namespace}/pods", labelSelector=selector)[
            "items"
        ]
        return [each for each in found if "deletionTimestamp" not in each["metadata"]]

    def import_image(self, archive):
        subprocess.run(
            [programs.system("ctr"), "-n=k8s.io", "images", "import", archive],
            check=True,
            capture_output=True,
        )

    def _start_containerd(self):
        _write(
            Path("/etc/cni/e2e/pods.conflist"), {"cniVersion": "0.4.0", "name": "pods", "plugins": [_BRIDGE]}
        )
        (config := self.new_path("containerd", ".toml")).write_text(_CONTAINERD)
        containerd = self.spawn("containerd", [programs.system("containerd"), f"--config={config}"])
        containerd.wait_for(Path(_SOCKET).exists, "its socket")
        self.load(images.PAUSE, None, "/bin/sleep", ["infinity"])
        self.import_image(Path(os.environ["E2E_IMAGES"], "schedrift.tar"))

    def _add_kube_scheduler(self):
        """The pod is as kubeadm makes it, but for a second profile."""
        kubeconfig = SCHEDULER_CONFIG.with_name("scheduler.conf")
        _write(kubeconfig, json.loads(self.proxy.kubeconfig.read_text()))
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(kubeconfig)},
            "profiles": [{"schedulerName": "default-scheduler"}, {"schedulerName": "second-profile"}],
        }
        _write(SCHEDULER_CONFIG, config)
        container = {
            "name": "kube-scheduler",
            "image": self.load(
                "localhost/kube-scheduler:test", programs.kube_scheduler(), "/bin/kube-scheduler"
            ),
            "command": [
                "kube-scheduler",
                f"--config={SCHEDULER_CONFIG}",
                f"--bind-address={LOOPBACK}",
                *(f"--{each}-kubeconfig={kubeconfig}" for each in ("authentication", "authorization")),
            ],
            "volumeMounts": [{"name": "config", "mountPath": "/etc/kubernetes", "readOnly": True}],
        }
        spec = {
            "hostNetwork": True,
            "containers": [container],
            "volumes": [{"name": "config", "hostPath": {"path": "/etc/kubernetes"}}],
        }
        labels = {"component": "kube-scheduler", "tier": "control-plane"}
        pod = objects.resource(
            "v1", "Pod", "kube-scheduler", namespace="kube-system", labels=labels, spec=spec
        )
        _write(Path("/etc/kubernetes/manifests/kube-scheduler.json"), pod)

    def _start_kubelet(self):
        config = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "featureGates": {"KubeletInUserNamespace": True},
            "containerRuntimeEndpoint": f"unix://{_SOCKET}",
            "staticPodPath": "/etc/kubernetes/manifests",
            "cgroupDriver": "cgroupfs",
            "failSwapOn": False,
            "makeIPTablesUtilChains": False,
            "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
            "authorization": {"mode": "AlwaysAllow"},
            "evictionHard": {"memory.available": "1Mi"},
            "imageGCHighThresholdPercent": 100,
        }
        _write(path := self.new_path("kubelet", ".json"), config)
        command = [
            programs.kubelet(),
            f"--config={path}",
            f"--kubeconfig={self.kubeconfig}",
            f"--node-ip={HOST_ADDRESS}",
        ]
        kubelet = self.spawn("kubelet", command)
        kubelet.wait_for(
            lambda: [*map(is_ready, self.pods("kube-system"))] == [True], "kube-scheduler's pod", 180
        )
        eventually(lambda: self.proxy.requests["watch", "pods"])


def is_ready(pod):
    return any(
        (each["type"], each["status"]) == ("Ready", "True") for each in pod["status"].get("conditions", ())
    )


def _write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
