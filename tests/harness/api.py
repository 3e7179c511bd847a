"""A small Kubernetes client over plain dicts. It is safe to share between threads."""

import json
from urllib.parse import urlencode

import urllib3

from tests.harness.waiting import eventually

_API_VERSIONS = {
    "Job": "batch.volcano.sh/v1alpha1",
    "Lease": "coordination.k8s.io/v1",
    "NodeClaim": "karpenter.sh/v1",
    "NodePool": "karpenter.sh/v1",
    "PodGroup": "scheduling.volcano.sh/v1beta1",
    "PriorityClass": "scheduling.k8s.io/v1",
    "Queue": "scheduling.volcano.sh/v1beta1",
    "StorageClass": "storage.k8s.io/v1",
}

# A kept connection may have died with the server. An answer, even 429, is never retried.
_RETRIES = urllib3.Retry(2, connect=0, respect_retry_after_header=False)


class ApiError(Exception):
    def __init__(self, status, message):
        super().__init__(f"{status}: {message}")
        self.status = status


class Api:
    """Methods take an object, or anything with its kind and name, and return what the server stored."""

    def __init__(self, url, token, ca_file):
        self._pool = urllib3.connection_from_url(
            url, ca_certs=str(ca_file), maxsize=16, timeout=120, retries=_RETRIES
        )
        self._token = token
        self._resources = {}

    def create(self, obj):
        """Creates the object, and then sets its status, which the server ignores on most kinds."""
        created = self.request("POST", self._collection(obj), obj)
        if "status" in obj and obj["kind"] != "Node":
            return self.set_status(created, obj["status"])
        return created

    def create_as_text(self, obj, text):
        """For JSON that Python can neither write nor read, so the answer is dropped."""
        self.request("POST", self._collection(obj), text.encode(), raw=True)

    def create_all(self, *objects):
        return [self.create(obj) for obj in objects]

    def ensure(self, obj):
        """Creates the object unless one of that name exists."""
        return self.create(obj) if not self.exists(obj) else self.get(obj)

    def get(self, obj):
        return self.request("GET", self.path(obj))

    def exists(self, obj):
        try:
            return bool(self.get(obj))
        except ApiError as error:
            if error.status != 404:
                raise
            return False

    def list(self, kind, api_version=None, **query):
        """Across namespaces. Items carry their kind, as kubectl's do."""
        of_kind = {"apiVersion": api_version or _API_VERSIONS.get(kind, "v1"), "kind": kind}
        path = f"{_prefix(of_kind['apiVersion'])}/{self._resource(of_kind)['name']}"
        return [of_kind | item for item in self.request("GET", path, **query)["items"]]

    def patch(self, obj, changes):
        """A merge patch: None removes a key, and lists are replaced whole."""
        return self.request("PATCH", self.path(obj), changes)

    def label(self, obj, labels):
        return self.patch(obj, {"metadata": {"labels": labels}})

    def set_status(self, obj, status):
        return self.request("PATCH", f"{self.path(obj)}/status", {"status": status})

    def bind(self, pod, node_name):
        binding = {"metadata": {"name": pod["metadata"]["name"]}, "target": {"name": node_name}}
        return self.request("POST", f"{self.path(pod)}/binding", binding)

    def delete(self, obj, grace=0):
        """With a grace period a bound pod stays terminating, since no kubelet ever finishes it."""
        return self.request("DELETE", self.path(obj), gracePeriodSeconds=grace)

    def node_of(self, pod):
        return self.get(pod)["spec"].get("nodeName")

    def refusal_of(self, pod):
        """Why the scheduler says that it cannot place the pod; None until it has said so."""
        conditions = self.get(pod)["status"].get("conditions", [])
        refusals = (c for c in conditions if (c["type"], c["status"]) == ("PodScheduled", "False"))
        return next((refusal.get("message") for refusal in refusals), None)

    def install(self, *crds):
        """Creates CustomResourceDefinitions and waits until their kinds are served."""
        for crd in crds:
            self.ensure(crd)
        for crd in crds:
            eventually(lambda crd=crd: self._serves(crd["spec"]), what=crd["metadata"]["name"])

    def path(self, obj):
        return f"{self._collection(obj)}/{obj['metadata']['name']}"

    def request(self, method, path, body=None, *, raw=False, **query):
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        try:
            response = self._pool.urlopen(
                method,
                f"{path}?{urlencode(query, doseq=True)}" if query else path,
                body=body if body is None or isinstance(body, bytes) else json.dumps(body),
                headers={"Authorization": f"Bearer {self._token}", "Content-Type": content_type},
            )
        except urllib3.exceptions.HTTPError as error:
            raise ConnectionError(str(error)) from None
        if response.status >= 400:
            raise ApiError(response.status, f"{method} {path}: {response.data.decode()}")
        return (
            response.json()
            if "json" in response.headers["Content-Type"] and not raw
            else response.data.decode()
        )

    def _collection(self, obj):
        resource = self._resource(obj)
        namespace = obj["metadata"].get("namespace", "default")
        scope = f"/namespaces/{namespace}" if resource["namespaced"] else ""
        return f"{_prefix(obj['apiVersion'])}{scope}/{resource['name']}"

    def _resource(self, obj):
        api_version, kind = obj["apiVersion"], obj["kind"]
        if (api_version, kind) not in self._resources:
            for resource in self.request("GET", _prefix(api_version))["resources"]:
                if "/" not in resource["name"]:
                    self._resources[api_version, resource["kind"]] = resource
        return self._resources[api_version, kind]

    def _serves(self, spec):
        version = next(version["name"] for version in spec["versions"] if version["storage"])
        try:
            self.list(spec["names"]["kind"], f"{spec['group']}/{version}")
        except (ApiError, KeyError):
            return False
        return True


def _prefix(api_version):
    return "/api/v1" if api_version == "v1" else f"/apis/{api_version}"
