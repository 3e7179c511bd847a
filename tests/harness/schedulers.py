"""Real schedulers. Each is ready when its constructor returns, and is killed with its control plane."""

import json
import os
import signal

from tests.harness import crds, objects, programs
from tests.harness.child import Child
from tests.harness.network import LOOPBACK, fetch, free_port


class _Scheduler(Child):
    def __init__(self, plane, name, command, **options):
        super().__init__(command, plane.new_path(name, ".log"), **options)
        plane.cleanup.callback(self.kill)
        self.plane = plane

    @property
    def args(self):
        return self.command[1:]

    def restart(self):
        """A new process with the same flags, port and log file."""
        self.kill()
        self.start()
        self.wait_until_ready()


class KubeScheduler(_Scheduler):
    """`config` is merged into its KubeSchedulerConfiguration: extenders, profiles and so on."""

    def __init__(
        self,
        plane,
        *,
        kubeconfig=None,
        version=None,
        leader_elect=False,
        json_log=False,
        config=None,
        flags=(),
        isolated=False,
    ):
        self.version = version or plane.version
        self.port = free_port()
        self.url = f"https://{LOOPBACK}:{self.port}"
        settings = {
            "apiVersion": f"kubescheduler.config.k8s.io/{_config_version(self.version)}",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {
                "kubeconfig": str(kubeconfig or plane.kubeconfig),
                "qps": 1000,
                "burst": 1000,
            },
            "leaderElection": {
                "leaderElect": leader_elect,
                "leaseDuration": "6s",
                "renewDeadline": "5s",
                "retryPeriod": "500ms",
            },
        }
        config_file = plane.new_path("kube-scheduler", ".json")
        config_file.write_text(json.dumps(settings | self._without_plain_http() | (config or {})))
        command = [
            programs.kube_scheduler(self.version),
            f"--config={config_file}",
            f"--bind-address={LOOPBACK}",
            f"--secure-port={self.port}",
            f"--tls-cert-file={plane.serving.cert}",
            f"--tls-private-key-file={plane.serving.key}",
            f"--authentication-kubeconfig={plane.kubeconfig}",
            f"--authorization-kubeconfig={plane.kubeconfig}",
            "--authentication-skip-lookup",
            *(["--port=0"] if programs.minor(self.version) < 23 else []),
            *(["--logging-format=json"] if json_log else []),
            *flags,
        ]
        super().__init__(plane, "kube-scheduler", command, isolated=isolated)
        self.wait_until_ready()

    def get(self, path):
        return fetch(
            self.url + path,
            token=self.plane.tokens["admin"],
            tls=self.plane.authority.client_context(),
            timeout=300,
        )

    def dump(self):
        """Signals it, and returns what it logs up to the start of the queue."""
        with self.log_file.open(errors="replace") as log:
            start = log.seek(0, os.SEEK_END)
            self.send(signal.SIGUSR2)

            def logged():
                log.seek(start)
                cache, queue_follows, _ = log.read().partition("Dump of scheduling queue")
                return queue_follows and cache

            return self.wait_for(logged, "its dump")

    def wait_until_ready(self):
        # Only /readyz waits for the informers, and older versions lack it.
        path = "/readyz" if programs.minor(self.version) >= 31 else "/healthz"
        self.wait_for(lambda: self.get(path).status == 200, path, timeout=600)

    def _without_plain_http(self):
        """Old versions also serve plain HTTP, on one fixed port of every interface."""
        if programs.minor(self.version) >= 23:
            return {}
        address = f"{LOOPBACK}:{free_port()}"
        return {"healthzBindAddress": address, "metricsBindAddress": address}


def _config_version(version):
    introduced = {25: "v1", 23: "v1beta3", 19: "v1beta1", 0: "v1alpha2"}
    return next(name for minor, name in introduced.items() if programs.minor(version) >= minor)


class Volcano(_Scheduler):
    """Needs VOLCANO_BINARY and VOLCANO_CRDS (a folder)."""

    def __init__(self, plane, *, kubeconfig=None, flags=(), isolated=False):
        binary = programs.external("VOLCANO_BINARY")
        plane.api.install(*crds.in_folder(programs.external("VOLCANO_CRDS")))
        home = plane.new_path("volcano")
        self.dump_dir = home / "dumps"
        self.dump_dir.mkdir(parents=True)
        # A process is recognised by its name before it is signalled.
        (home / "vc-scheduler").symlink_to(binary)
        command = [
            home / "vc-scheduler",
            f"--kubeconfig={kubeconfig or plane.kubeconfig}",
            f"--cache-dump-dir={self.dump_dir}",
            "--leader-elect=false",
            "-v=2",
            *flags,
        ]
        self._log_start = 0
        super().__init__(plane, "volcano", command, env={"DEBUG_SOCKET_DIR": home}, isolated=isolated)
        self.wait_until_ready()
        # Volcano's controller would open the queue; nothing is placed until it is.
        plane.api.set_status(objects.queue("default"), {"state": "Open"})

    def wait_until_ready(self):
        self.wait_for(lambda: "completes Initialization" in self.log[self._log_start :], "its start", 600)
        self._log_start = len(self.log)


class Karpenter(_Scheduler):
    """Karpenter with its kwok provider. Needs KARPENTER_BINARY and KARPENTER_CRDS (a folder).

    Its two read-only ports listen on every interface: it has no flag for the address.
    """

    def __init__(self, plane, *, kubeconfig=None, flags=()):
        binary = programs.external("KARPENTER_BINARY")
        plane.api.install(*crds.in_folder(programs.external("KARPENTER_CRDS")))
        plane.api.ensure(objects.resource("karpenter.kwok.sh/v1alpha1", "KWOKNodeClass", "default"))
        plane.api.ensure(_node_pool())
        self.port = free_port()
        self.url = f"http://{LOOPBACK}:{self.port}"
        command = [
            binary,
            f"--metrics-port={self.port}",
            f"--health-probe-port={free_port()}",
            "--disable-leader-election",
            *flags,
        ]
        super().__init__(plane, "karpenter", command, env={"KUBECONFIG": kubeconfig or plane.kubeconfig})
        self.wait_until_ready()

    def get(self, path):
        return fetch(self.url + path)

    def wait_until_ready(self):
        self.wait_for(lambda: "karpenter_cluster_state_synced 1" in self.get("/metrics").text, "its sync")


def _node_pool():
    template = {
        "nodeClassRef": {"group": "karpenter.kwok.sh", "kind": "KWOKNodeClass", "name": "default"},
        "requirements": [{"key": "kubernetes.io/os", "operator": "In", "values": ["linux"]}],
    }
    spec = {
        "template": {"metadata": {"labels": {"pool": "auto"}}, "spec": template},
        "disruption": {"consolidateAfter": "Never"},
    }
    return objects.resource("karpenter.sh/v1", "NodePool", "default", spec=spec)
