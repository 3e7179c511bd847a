"""The real Kueue, and its objects."""

import base64
import json
import os
import shutil
import ssl

import yaml

from tests.harness import crds, objects, programs
from tests.harness.child import Child
from tests.harness.exporter import Scrape
from tests.harness.network import LOOPBACK, fetch, free_port
from tests.harness.waiting import eventually

GROUP = "kueue.x-k8s.io"
# Kueue 0.14 needs v1beta1.
VERSION = os.environ.get("KUEUE_API_VERSION", "v1beta2")
API = f"{GROUP}/{VERSION}"
# The visibility server of 0.14 cannot be kept to loopback, so it is turned off.
HAS_VISIBILITY = VERSION != "v1beta1"
QUEUE_LABEL, PRIORITY_LABEL = f"{GROUP}/queue-name", f"{GROUP}/priority-class"
GROUP_LABEL = f"{GROUP}/pod-group-name"


class Kueue(Child):
    """Needs KUEUE_BINARY, statically linked, and KUEUE_CONFIG, the folder config/components of its source.

    It gets a root folder of its own, since it reads certificates at fixed paths.
    """

    def __init__(self, plane, *, kubeconfig=None, leader_elect=False, config=None):
        binary, self._source = programs.external("KUEUE_BINARY"), programs.external("KUEUE_CONFIG")
        self.plane, root = plane, plane.new_path("kueue")
        self._health, self._metrics, self._webhook, self._visibility = (free_port() for _ in range(4))
        self.url = f"https://{LOOPBACK}:{self._metrics}"
        plane.api.install(*crds.in_folder(self._source / "crd/bases"))
        plane.api.ensure(objects.namespace("kueue-system"))
        for folder in ("visibility", "certs", "etc/kueue/metrics/certs"):
            (root / folder).mkdir(parents=True)
            shutil.copy(plane.serving.cert, root / folder / "tls.crt")
            shutil.copy(plane.serving.key, root / folder / "tls.key")
        shutil.copy(binary, root / "kueue")
        shutil.copy(kubeconfig or plane.kubeconfig, root / "kubeconfig")
        (root / "config").write_text(json.dumps(self._configuration(leader_elect) | (config or {})))
        as_root = ["--map-root-user"] if os.geteuid() else []
        command = [programs.system("unshare"), *as_root, f"--root={root}", "/kueue", "--config=/config"]
        command += ["--kubeconfig=/kubeconfig", "--zap-log-level=1"]
        super().__init__(command, plane.new_path("kueue", ".log"))
        plane.cleanup.callback(shutil.rmtree, root)
        plane.cleanup.callback(self.kill)
        self.wait_for(lambda: fetch(f"http://{LOOPBACK}:{self._health}/readyz").status == 200, "readiness")

    def serve_webhooks(self):
        """Jobs and pods need these. A bare Workload does not."""
        for configuration in yaml.safe_load_all((self._source / "webhook/manifests.yaml").read_text()):
            names = ("mjob.kb.io", "mpod.kb.io", "mworkload.kb.io", "vworkload.kb.io", "vjob.kb.io")
            configuration["webhooks"] = [each for each in configuration["webhooks"] if each["name"] in names]
            for hook in configuration["webhooks"]:
                hook["clientConfig"] = {
                    "url": f"https://{LOOPBACK}:{self._webhook}{hook['clientConfig']['service']['path']}",
                    "caBundle": base64.b64encode(self.plane.authority.file.read_bytes()).decode(),
                }
            self.plane.api.patch(
                self.plane.api.ensure(configuration), {"webhooks": configuration["webhooks"]}
            )
        trial = job("trial", "none", cpu=1)
        path = self.plane.api.path(trial).rpartition("/")[0]
        eventually(lambda: self.plane.api.request("POST", path, trial, dryRun="All")["spec"]["suspend"])

    def serve_visibility(self):
        api, spec = self.plane.api, {"type": "ExternalName", "externalName": "localhost"}
        api.ensure(objects.resource("v1", "Service", "visibility", namespace="kueue-system", spec=spec))
        spec = {
            "group": f"visibility.{GROUP}",
            "version": VERSION,
            "service": {"namespace": "kueue-system", "name": "visibility", "port": self._visibility},
            "insecureSkipTLSVerify": True,
            "groupPriorityMinimum": 100,
            "versionPriority": 100,
        }
        service = objects.resource(
            "apiregistration.k8s.io/v1", "APIService", f"{VERSION}.{spec['group']}", spec=spec
        )
        api.patch(api.ensure(service), {"spec": spec})
        eventually(lambda: has_condition(api.get(service), "Available"))

    def scrape(self):
        tls = ssl.create_default_context(cafile=self.plane.authority.file)
        return Scrape(fetch(f"{self.url}/metrics", token=self.plane.tokens["admin"], tls=tls).text)

    def _configuration(self, leader_elect):
        election = {"leaseDuration": "6s", "renewDeadline": "5s", "retryPeriod": "500ms"}
        visibility = {"visibilityServer": {"bindAddress": LOOPBACK, "bindPort": self._visibility}}
        return {
            "apiVersion": f"config.{API}",
            "kind": "Configuration",
            "health": {"healthProbeBindAddress": f"{LOOPBACK}:{self._health}"},
            "metrics": {"bindAddress": f"{LOOPBACK}:{self._metrics}"},
            "webhook": {"host": LOOPBACK, "port": self._webhook, "certDir": "/certs"},
            **(visibility if HAS_VISIBILITY else {"featureGates": {"VisibilityOnDemand": False}}),
            "leaderElection": {"leaderElect": leader_elect, "resourceNamespace": "kueue-system", **election},
            "internalCertManagement": {"enable": False},
            "integrations": {"frameworks": ["batch/job", "pod"]},
        }


def flavor(name, **spec):
    return objects.resource(API, "ResourceFlavor", name, spec=spec)


def topology(name, *levels):
    return objects.resource(API, "Topology", name, spec={"levels": [{"nodeLabel": each} for each in levels]})


def quota(nominal, *, borrow=None, lend=None):
    limits = {"nominalQuota": nominal, "borrowingLimit": borrow, "lendingLimit": lend}
    return {name: str(amount) for name, amount in limits.items() if amount is not None}


def resource_group(**by_flavor):
    """Each flavor has a dict of resources, each with a number or a `quota`."""
    flavors = [
        {
            "name": name,
            "resources": [
                {"name": resource, **(each if isinstance(each, dict) else quota(each))}
                for resource, each in resources.items()
            ],
        }
        for name, resources in by_flavor.items()
    ]
    return {"coveredResources": [each["name"] for each in flavors[0]["resources"]], "flavors": flavors}


def cohort(name, *groups, **spec):
    return objects.resource(API, "Cohort", name, spec={"resourceGroups": list(groups), **spec})


def queues(name, *groups, namespace="default", strict=False, **spec):
    """A ClusterQueue, and a LocalQueue of the same name."""
    strategy = "StrictFIFO" if strict else "BestEffortFIFO"
    spec = {"namespaceSelector": {}, "resourceGroups": list(groups), "queueingStrategy": strategy, **spec}
    local = objects.resource(API, "LocalQueue", name, namespace=namespace, spec={"clusterQueue": name})
    return objects.resource(API, "ClusterQueue", name, spec=spec), local


def pod_set(name="main", count=1, *, fields=None, **pod):
    """`pod` holds the keywords of `objects.pod`, and `fields` more of the pod set's own."""
    spec = objects.pod(name, **{"cpu": None, "restartPolicy": "Never", **pod})["spec"]
    return {"name": name, "count": count, "template": {"spec": spec}, **(fields or {})}


def workload(name, queue, *pod_sets, namespace="default", priority=0, **pod):
    spec = {"queueName": queue, "priority": priority, "podSets": list(pod_sets) or [pod_set(**pod)]}
    return objects.resource(API, "Workload", name, namespace=namespace, spec=spec)


def job(name, queue, *, namespace="default", labels=None, **pod):
    spec = {"template": pod_set(**pod)["template"]}
    labels = {QUEUE_LABEL: queue} | (labels or {})
    return objects.resource("batch/v1", "Job", name, namespace=namespace, labels=labels, spec=spec)


def pod_group(name, queue, size, *, labels=None, **pod):
    labels = {QUEUE_LABEL: queue, GROUP_LABEL: name} | (labels or {})
    total = {f"{GROUP}/pod-group-total-count": str(size)}
    return [objects.pod(f"{name}-{index}", labels=labels, annotations=total, **pod) for index in range(size)]


def priority_class(name, value):
    return objects.resource(API, "WorkloadPriorityClass", name, value=value)


def has_condition(found, name):
    conditions = found.get("status", {}).get("conditions", ())
    return any((each["type"], each["status"]) == (name, "True") for each in conditions)


def workloads_by_owner(api):
    found = api.list("Workload", API)
    return {each["metadata"].get("ownerReferences", [each["metadata"]])[0]["name"]: each for each in found}


def admitted(api):
    """The names of the owners of the admitted Workloads, or their own names."""
    workloads = workloads_by_owner(api).items()
    return {
        name
        for name, each in workloads
        if has_condition(each, "Admitted") and not has_condition(each, "Finished")
    }
