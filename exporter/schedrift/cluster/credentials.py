"""Where the API server is and who we are to it: a kubeconfig as kubectl reads it, or our own account."""

import json
import os
import ssl
import subprocess
import time
from base64 import b64encode
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from schedrift.model import Problem

_REREAD_SECONDS = 60
_PLUGIN_SECONDS = 60


@dataclass(frozen=True)
class Identity:
    server: str
    tls: ssl.SSLContext
    authorization: str = ""
    server_name: str | None = None
    proxy: str | None = None
    namespace: str = "default"
    # The credentials must be read again at this time of the wall clock.
    renew_at: float = 0


class Credentials:
    def __init__(self, kubeconfig: Path | None = None, context: str | None = None) -> None:
        paths = str(kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
        self._paths = [path for each in paths if each and (path := Path(each).expanduser()).is_file()]
        self._context = context
        self._contexts: dict[object, ssl.SSLContext] = {}
        self.in_cluster = not (self._paths or kubeconfig or context) and bool(
            os.environ.get("KUBERNETES_SERVICE_HOST")
        )
        if kubeconfig and not self._paths:
            raise Problem(f"the kubeconfig {kubeconfig} does not exist")
        if not (self._paths or self.in_cluster):
            raise Problem("found no kubeconfig and no service account: give --kubeconfig or --cluster-file")

    def load(self) -> Identity:
        """This can run a credential plugin, so it belongs in a thread."""
        try:
            return self._from_account() if self.in_cluster else self._from_kubeconfig()
        except Problem:
            raise
        except Exception as error:  # For a malformed file, the client can raise anything.
            source = "our service account" if self.in_cluster else f"the kubeconfig {self._paths[0]}"
            # A YAML error goes on to quote the file, which holds secrets.
            raise Problem(f"cannot use {source}: {(str(error) or repr(error)).splitlines()[0]}") from None

    def _from_account(self) -> Identity:
        folder = Path(
            os.environ.get("SCHEDRIFT_SERVICE_ACCOUNT_DIR", "/var/run/secrets/kubernetes.io/serviceaccount")
        )
        namespace = folder / "namespace"
        host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT", 443)
        return Identity(
            f"https://{authority(host, port)}",
            self._tls(str(folder / "ca.crt")),
            f"Bearer {(folder / 'token').read_text().strip()}",
            namespace=namespace.read_text().strip() if namespace.exists() else "default",
            renew_at=time.time() + _REREAD_SECONDS,
        )

    def _from_kubeconfig(self) -> Identity:
        # This import costs 40 MB, which an exporter in a cluster need not pay.
        from kubernetes.config.kube_config import KubeConfigLoader, KubeConfigMerger

        merger = KubeConfigMerger(os.pathsep.join(map(str, self._paths)))
        # kubectl takes the first file's context. Once taken it is kept, so that we never change clusters.
        named = (config.get("current-context") for config in merger.config_files.values())
        self._context = self._context or next(filter(None, named), None)
        context = merger.config["contexts"].get_with_name(self._context)["context"].value
        cluster = merger.config["clusters"].get_with_name(context["cluster"])["cluster"].value
        user = merger.config["users"].get_with_name(context.get("user"), safe=True)

        renew_at = time.time() + _REREAD_SECONDS
        # The client would run a plugin with no time limit, and carry on without it if it failed.
        if user and (plugin := user.value["user"].pop("exec", None)):
            status = _run_plugin(plugin, cluster, Path(user.path).parent)
            user.value["user"] |= _as_user(status)
            expiry = status.get("expirationTimestamp")
            renew_at = datetime.fromisoformat(expiry).timestamp() - 5 if expiry else float("inf")

        found = SimpleNamespace(api_key={}, ssl_ca_cert=None, cert_file=None, key_file=None, verify_ssl=True)
        persist = merger.save_changes if user and "auth-provider" in user["user"] else None
        KubeConfigLoader(merger.config, self._context, config_persister=persist).load_and_set(found)
        return Identity(
            found.host,
            self._tls(found.ssl_ca_cert, found.cert_file, found.key_file, verify=found.verify_ssl),
            found.api_key.get("BearerToken", "").strip(),
            cluster.get("tls-server-name"),
            cluster.get("proxy-url"),
            context.get("namespace") or "default",
            renew_at,
        )

    def _tls(
        self, ca: str | None, cert: str | None = None, key: str | None = None, *, verify: bool = True
    ) -> ssl.SSLContext:
        """Returns the same object while the files are the same, so that connections are kept."""
        contents = (verify, *(Path(file).read_bytes() for file in (ca, cert, key) if file))
        if contents not in self._contexts:
            tls = client_tls(ca, verify=verify)
            if cert:
                tls.load_cert_chain(cert, key)
            self._contexts = {contents: tls}
        return self._contexts[contents]


def client_tls(ca_file: str | Path | None, *, verify: bool = True) -> ssl.SSLContext:
    tls = ssl.create_default_context(cafile=ca_file) if verify else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # Python 3.13 would refuse the authorities of older clusters, which kubectl accepts.
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if not verify:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    return tls


def authority(host: str, port: object) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _run_plugin(plugin: dict[str, Any], cluster: dict[str, Any], folder: Path) -> dict[str, Any]:
    command = plugin["command"]
    spec = {"interactive": False} | ({"cluster": cluster} if plugin.get("provideClusterInfo") else {})
    request = {"apiVersion": plugin.get("apiVersion"), "kind": "ExecCredential", "spec": spec}
    variables = {each["name"]: each["value"] for each in plugin.get("env") or ()}
    try:
        done = subprocess.run(
            [folder / command if os.sep in command else command, *(plugin.get("args") or ())],
            env=os.environ | variables | {"KUBERNETES_EXEC_INFO": json.dumps(request)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PLUGIN_SECONDS,
            check=True,
        )
        status: dict[str, Any] = json.loads(done.stdout)["status"]
    except subprocess.CalledProcessError as error:
        raise Problem(
            f"the credential plugin {command} failed: {error.stderr.decode(errors='replace').strip()}"
        ) from None
    except subprocess.TimeoutExpired:
        raise Problem(f"the credential plugin {command} gave no answer in {_PLUGIN_SECONDS} s") from None
    except OSError as error:
        raise Problem(f"cannot run the credential plugin {command}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError):
        raise Problem(f"the credential plugin {command} did not print an ExecCredential") from None
    return status


def _as_user(status: dict[str, Any]) -> dict[str, str]:
    if "token" in status:
        return {"token": status["token"]}
    pairs = (("client-certificate-data", "clientCertificateData"), ("client-key-data", "clientKeyData"))
    return {field: b64encode(status[name].encode()).decode() for field, name in pairs}
