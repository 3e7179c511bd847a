"""Where the API server is and who we are to it: a kubeconfig as kubectl reads it, or our own account."""

import os
import ssl
import time
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from urllib.parse import quote, urlsplit

from schedrift.cluster.credential_plugin import cluster_info, run_plugin
from schedrift.cluster.proxies import SOCKS, is_loopback, proxy_for
from schedrift.model import Problem

_REREAD_SECONDS = 60
_FIXED_CREDENTIALS = ("token", "tokenFile", "username", "client-certificate", "client-certificate-data")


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
    # These go with every request.
    headers: tuple[tuple[str, str], ...] = ()


class Credentials:
    def __init__(self, kubeconfig: Path | None = None, context: str | None = None) -> None:
        paths = str(kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
        self._paths = [path for stated in paths if stated and (path := Path(stated).expanduser()).is_file()]
        self._context = context
        self._contexts: dict[object, ssl.SSLContext] = {}
        is_named = self._paths or kubeconfig or context
        self.in_cluster = not is_named and bool(os.environ.get("KUBERNETES_SERVICE_HOST"))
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
        usual_folder = "/var/run/secrets/kubernetes.io/serviceaccount"
        folder = Path(os.environ.get("SCHEDRIFT_SERVICE_ACCOUNT_DIR", usual_folder))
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
        entry = merger.config["clusters"].get_with_name(context["cluster"])
        cluster = _drop_unset(entry["cluster"].value)
        named_user = merger.config["users"].get_with_name(context.get("user"), safe=True)
        user = _drop_unset((named_user.value["user"] if named_user else None) or {})
        _settle_precedence(user)

        renew_at = time.time() + _REREAD_SECONDS
        if plugin := user.pop("exec", None):
            info = cluster_info(cluster, Path(entry.path).parent)
            credentials, renew_at = run_plugin(plugin, info, Path(named_user.path).parent)
            user |= credentials

        found = SimpleNamespace(api_key={}, ssl_ca_cert=None, cert_file=None, key_file=None, verify_ssl=True)
        persist = merger.save_changes if "auth-provider" in user else None
        # With no base, a relative path starts at the file that holds it, as in kubectl.
        loader = KubeConfigLoader(
            merger.config, self._context, config_base_path=None, config_persister=persist
        )
        loader.load_and_set(found)
        server = found.host if "://" in found.host else f"https://{found.host}"
        proxy = proxy_for(server, cluster.get("proxy-url"), os.environ)
        if "tls-server-name" in cluster and (proxy or "").startswith(SOCKS):
            raise Problem("the kubeconfig's tls-server-name is not supported through a SOCKS proxy")
        return Identity(
            server,
            self._tls(found.ssl_ca_cert, found.cert_file, found.key_file, verify=found.verify_ssl),
            "" if is_exposed(server, proxy) else found.api_key.get("BearerToken", "").strip(),
            cluster.get("tls-server-name"),
            proxy,
            context.get("namespace") or "default",
            renew_at,
            _impersonation(user)
            + (("Accept-Encoding", "identity"),) * bool(cluster.get("disable-compression")),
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


def is_exposed(server: str, proxy: str | None = None) -> bool:
    """kubectl sends no credentials without TLS. We send them only where they stay on this machine."""
    url = urlsplit(server)
    return url.scheme != "https" and (bool(proxy) or not is_loopback(url.hostname or ""))


def _drop_unset(fields: dict[str, Any]) -> dict[str, Any]:
    """kubectl takes these for absent. The client would refuse them, and quote the secrets beside them."""
    for name in [name for name, value in fields.items() if value in (None, "")]:
        del fields[name]
    return fields


def _settle_precedence(user: dict[str, Any]) -> None:
    """As in kubectl, a token's file wins over the token, and fixed credentials over a plugin."""
    if user.get("tokenFile"):
        user.pop("token", None)
    if any(user.get(name) for name in _FIXED_CREDENTIALS):
        user.pop("exec", None)
    if (provider := (user.get("auth-provider") or {"name": "oidc"})["name"]) != "oidc":
        raise Problem(f"the kubeconfig's auth-provider {provider} is not supported: use an exec plugin")


def _impersonation(user: dict[str, Any]) -> tuple[tuple[str, str], ...]:
    extras = (user.get("as-user-extra") or {}).items()
    headers = [
        *(("Impersonate-Uid", uid) for uid in filter(None, [user.get("as-uid")])),
        *(("Impersonate-Group", group) for group in user.get("as-groups") or ()),
        *((f"Impersonate-Extra-{quote(key, safe='')}", value) for key, values in extras for value in values),
    ]
    if headers and not user.get("as"):
        raise Problem("the kubeconfig has as-groups, as-uid or as-user-extra, but no `as`")
    return (("Impersonate-User", user["as"]), *headers) if user.get("as") else ()
