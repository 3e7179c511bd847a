"""Does a kubelet's part: runs an installed workload's own arguments, files and service account."""

import base64
import ssl

from tests.harness import objects
from tests.live.stand_ins.endpoints import own_address


class Pods:
    def __init__(self, plane, kubelet, schedrift):
        self._plane = plane
        self._kubelet = kubelet
        self._schedrift = schedrift
        self._accounts = set()

    def run(self, kind, namespace, name, replace=None, **client):
        """`replace` maps words of its arguments that cannot hold outside a container to those that do."""
        workload = self._plane.api.get(objects.resource("apps/v1", kind, name, namespace=namespace))
        template = workload["spec"]["template"]
        spec, (container,) = template["spec"], template["spec"]["containers"]
        arguments = [word for word in container["args"] if not word.startswith("--web.listen-address")]
        address, probe = own_address(), container["readinessProbe"]["httpGet"]
        if probe["scheme"] == "HTTPS":
            client.setdefault("tls", ssl._create_unverified_context())
        for old, new in (self._mount(spec, namespace) | (replace or {})).items():
            arguments = [argument.replace(old, new) for argument in arguments]

        account = spec["serviceAccountName"]
        self._accounts.add(f"system:serviceaccount:{namespace}:{account}")
        token = self._plane.service_account_token(account, namespace)
        kubeconfig = self._plane.write_kubeconfig(token, namespace=namespace)
        process = self._schedrift(
            *arguments,
            f"--kubeconfig={kubeconfig}",
            env={"NODE_NAME": self._kubelet.node_name},
            until=probe["path"],
            address=address,
            **client,
        )

        # The Pod is how the exporter finds a relay.
        container["args"].append(f"--web.listen-address={address}:{process.port}")
        del container["resources"]
        status = {"phase": "Running", "podIP": address, "conditions": [{"type": "Ready", "status": "True"}]}
        pod = objects.resource("v1", "Pod", name, namespace=namespace, labels=template["metadata"]["labels"])
        self._plane.api.create(pod | {"spec": spec | {"nodeName": self._kubelet.node_name}, "status": status})
        return process

    def requests(self):
        """Each account's (verb, path, status), from the API server's own audit log."""
        return {
            account.rpartition(":")[2]: {
                (event["verb"], event["requestURI"].partition("?")[0], event["responseStatus"]["code"])
                for event in self._plane.audit_events(account)
            }
            for account in self._accounts
        }

    def _mount(self, spec, namespace):
        """Writes out each Secret and ConfigMap. Returns the folder that stands for each mount path."""
        volumes = {volume["name"]: volume for volume in spec["volumes"]}
        folders = {}
        for mount in spec["containers"][0]["volumeMounts"]:
            folder = self._plane.new_path(mount["name"])
            folder.mkdir()
            folders[mount["mountPath"]] = str(folder)
            if source := volumes[mount["name"]].get("secret"):
                secret = objects.resource("v1", "Secret", source["secretName"], namespace=namespace)
                for key, value in self._plane.api.get(secret)["data"].items():
                    (folder / key).write_bytes(base64.b64decode(value))
            if source := volumes[mount["name"]].get("configMap"):
                config = objects.resource("v1", "ConfigMap", source["name"], namespace=namespace)
                for key, text in self._plane.api.get(config)["data"].items():
                    (folder / key).write_text(text)
        return folders
