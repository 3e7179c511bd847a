"""A real etcd and kube-apiserver. No kubelet and no controller runs, so objects stay as they are posted."""

import base64
import contextlib
import itertools
import json
import secrets
import subprocess

from tests.harness import objects, programs
from tests.harness.api import Api, ApiError
from tests.harness.certificates import Authority
from tests.harness.child import Child
from tests.harness.network import LOOPBACK, fetch, free_port

# All but the admin start with no rights: see `objects.grant`.
USERS = ("admin", "alice", "bob", "carol")


class ControlPlane:
    """A context manager. Whatever is started against it is stopped with it."""

    # Each of these waits for a controller that does not run here.
    disabled_admission = "ServiceAccount,TaintNodesByCondition"

    def __init__(
        self, directory, *, version=programs.KUBERNETES, flags=(), audit_log=False, data_dir=None, port=None
    ):
        directory.mkdir(parents=True, exist_ok=True)
        self.directory = directory
        self.version = version
        self.cleanup = contextlib.ExitStack()
        self.port = port or free_port()
        self.url = f"https://{LOOPBACK}:{self.port}"
        self.tokens = {user: secrets.token_hex(16) for user in USERS}
        self.authority = Authority(directory)
        self.serving = self.authority.issue()
        self.api = self.client(self.tokens["admin"])
        self._serial = itertools.count(1)
        self.etcd_url = f"http://{LOOPBACK}:{free_port()}"
        self._data_dir = data_dir or directory / "etcd"
        self._audit_file = directory / "audit.log"
        self._flags = [*(self._audit_flags() if audit_log else ()), *flags]
        self.kubeconfig = self.write_kubeconfig()

    def __enter__(self):
        try:
            self._start_etcd()
            self.server = self.spawn("kube-apiserver", self._server_command())
            self._wait_until_ready()
        except BaseException:
            self.cleanup.close()
            raise
        return self

    def __exit__(self, *_):
        self.cleanup.close()

    def new_path(self, name, suffix=""):
        return self.directory / f"{name}-{next(self._serial)}{suffix}"

    def spawn(self, name, command, **options):
        child = Child(command, self.new_path(name, ".log"), **options)
        self.cleanup.callback(child.kill)
        return child

    def client(self, token):
        return Api(self.url, token, self.authority.file)

    def write_kubeconfig(self, token=None, *, server=None, user=None, namespace=None):
        """The admin's by default. `user` replaces the whole credentials entry, say with an exec plugin."""
        ca_data = base64.b64encode(self.authority.file.read_bytes()).decode()
        cluster = {"server": server or self.url, "certificate-authority-data": ca_data}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [
                {"name": "test", "context": {"cluster": "test", "user": "test", "namespace": namespace}}
            ],
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": user or {"token": token or self.tokens["admin"]}}],
        }
        path = self.new_path("kubeconfig")
        path.write_text(json.dumps(config))
        return path

    def pod_environment(self, user, folder):
        """What the kubelet gives a pod. The token of that user is mounted in `folder`."""
        folder.mkdir()
        (folder / "ca.crt").write_bytes(self.authority.file.read_bytes())
        (folder / "namespace").write_text("monitoring")
        (folder / "token").write_text(self.tokens[user])
        return {
            "KUBECONFIG": "",
            "HOME": folder.parent,
            "KUBERNETES_SERVICE_HOST": LOOPBACK,
            "KUBERNETES_SERVICE_PORT": self.port,
            "SCHEDRIFT_SERVICE_ACCOUNT_DIR": folder,
        }

    def service_account_token(self, name, namespace="default"):
        account = self.api.ensure(objects.resource("v1", "ServiceAccount", name, namespace=namespace))
        return self.api.request("POST", f"{self.api.path(account)}/token", {"spec": {}})["status"]["token"]

    def rotate_token(self, name, namespace="default"):
        """A new token for a new account of that name. The server forgets the old ones within 10 s."""
        self.api.delete(objects.resource("v1", "ServiceAccount", name, namespace=namespace))
        return self.service_account_token(name, namespace)

    def save(self, path, kinds=("Node", "Pod", "Namespace", "PersistentVolumeClaim", "PersistentVolume")):
        return objects.save(path, [item for kind in kinds for item in self.api.list(kind)])

    def stop_server(self):
        # A graceful stop would wait a minute for open watches.
        self.server.kill()

    def start_server(self):
        self.server.start()
        self._wait_until_ready()

    def restart_server(self):
        self.stop_server()
        self.start_server()

    def compact(self):
        """Drops etcd's history. The server's watch cache forgets its own only at a restart."""
        status = json.loads(self._etcdctl("endpoint", "status", "--write-out=json"))
        self._etcdctl("compact", "--physical", str(status[0]["Status"]["header"]["revision"]))

    def audit_events(self, username):
        """The answered requests of one user. Needs `audit_log=True`."""
        whole_lines = self._audit_file.read_text().split("\n")[:-1]
        return [event for event in map(json.loads, whole_lines) if event["user"].get("username") == username]

    def _start_etcd(self):
        peer_url = f"http://{LOOPBACK}:{free_port()}"
        command = [
            programs.etcd(),
            f"--data-dir={self._data_dir}",
            f"--listen-client-urls={self.etcd_url}",
            f"--advertise-client-urls={self.etcd_url}",
            f"--listen-peer-urls={peer_url}",
            f"--initial-advertise-peer-urls={peer_url}",
            f"--initial-cluster=default={peer_url}",
            f"--quota-backend-bytes={8 << 30}",
            "--unsafe-no-fsync",
            "--log-level=warn",
        ]
        self.etcd = self.spawn("etcd", command)
        self.etcd.wait_for(lambda: fetch(f"{self.etcd_url}/health").status == 200, "health")

    def _etcdctl(self, *arguments):
        command = [programs.etcd().with_name("etcdctl"), f"--endpoints={self.etcd_url}", *arguments]
        return subprocess.run(command, check=True, capture_output=True).stdout

    def _server_command(self):
        token_file = self.directory / "tokens.csv"
        token_file.write_text(
            "".join(
                f"{token},{user},{user},{'system:masters' if user == 'admin' else 'testers'}\n"
                for user, token in self.tokens.items()
            )
        )
        return [
            programs.kube_apiserver(self.version),
            f"--etcd-servers={self.etcd_url}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={self.port}",
            *(["--insecure-port=0"] if programs.minor(self.version) < 20 else []),
            f"--tls-cert-file={self.serving.cert}",
            f"--tls-private-key-file={self.serving.key}",
            f"--token-auth-file={token_file}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=schedrift-tests",
            f"--service-account-key-file={self.serving.key}",
            f"--service-account-signing-key-file={self.serving.key}",
            "--service-cluster-ip-range=10.96.0.0/24",
            "--allow-privileged",
            # With these, it can pass requests on to an aggregated API.
            f"--proxy-client-cert-file={self.serving.cert}",
            f"--proxy-client-key-file={self.serving.key}",
            f"--requestheader-client-ca-file={self.authority.file}",
            "--requestheader-username-headers=X-Remote-User",
            "--requestheader-group-headers=X-Remote-Group",
            "--endpoint-reconciler-type=none",
            "--kubelet-preferred-address-types=InternalIP",
            f"--disable-admission-plugins={self.disabled_admission}",
            *self._flags,
        ]

    def _audit_flags(self):
        policy = self.directory / "audit-policy.json"
        rules = [{"level": "Metadata", "omitStages": ["RequestReceived"]}]
        policy.write_text(json.dumps({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules}))
        return [f"--audit-policy-file={policy}", f"--audit-log-path={self._audit_file}"]

    def _wait_until_ready(self):
        # A server over a large existing store needs minutes.
        self.server.wait_for(self._is_ready, "readiness", timeout=600)

    def _is_ready(self):
        try:
            self.api.request("GET", "/readyz")
        except ApiError:
            return False
        return all(self.api.exists(objects.namespace(name)) for name in ("default", "kube-system"))
