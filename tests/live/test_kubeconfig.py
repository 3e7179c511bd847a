"""A kubeconfig means what it means to kubectl, which is asked each time."""

import json
import socket
import socketserver
import subprocess
import sys
import threading
from contextlib import suppress

import pytest

from schedrift.cluster.api import Api
from schedrift.cluster.credentials import Credentials
from schedrift.cluster.proxies import proxy_for
from schedrift.model import Problem
from tests.harness import programs
from tests.harness.exporter import run
from tests.harness.network import LOOPBACK
from tests.live.test_credentials import CREDENTIAL, exec_plugin

REVIEW = "/apis/authentication.k8s.io/v1/selfsubjectreviews"


def changed(plane, user=None, **cluster):
    path = plane.write_kubeconfig(user=user)
    config = json.loads(path.read_text())
    config["clusters"][0]["cluster"] |= cluster
    path.write_text(json.dumps(config))
    return path


def kubectl(plane, kubeconfig, *arguments):
    command = [programs.kubectl(), f"--kubeconfig={kubeconfig}", f"--cache-dir={plane.directory}", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def kubectls_user(plane, kubeconfig):
    return json.loads(kubectl(plane, kubeconfig, "auth", "whoami", "-o=json").stdout)["status"]["userInfo"]


async def our_user(kubeconfig):
    async with Api.connect(Credentials(kubeconfig)) as api:
        return (await api.write("create", REVIEW, {}))["status"]["userInfo"]


async def test_it_acts_as_whom_kubectl_acts_as(plane, tmp_path, monkeypatch):
    (tmp_path / ".netrc").write_text("default login someone password secret\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    (token_file := tmp_path / "token").write_text(plane.tokens["bob"])
    plugin, admin = (
        exec_plugin(tmp_path, f"printf '{CREDENTIAL}' {plane.tokens['carol']}"),
        {"token": plane.tokens["admin"]},
    )
    impersonating = {
        "as": "dora",
        "as-uid": "7",
        "as-groups": ["a", "b"],
        "as-user-extra": {"example.com/team": ["x", "y"]},
    }
    users = {
        "dora": admin | impersonating,
        "bob": admin | {"tokenFile": str(token_file)},
        "admin": admin | plugin,
        "carol": plugin,
    }

    for name, user in users.items():
        expected = kubectls_user(plane, kubeconfig := changed(plane, user))
        assert (await our_user(kubeconfig), expected["username"]) == (expected, name)


async def test_a_plugin_is_told_what_kubectl_tells_it(plane, tmp_path):
    told = tmp_path / "told"
    user = exec_plugin(
        tmp_path, f"echo \"$KUBERNETES_EXEC_INFO\" > {told}; printf '{CREDENTIAL}' {plane.tokens['bob']}"
    )
    user["exec"]["provideClusterInfo"] = True
    extensions = [
        {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}},
        {"name": "other", "extension": {}},
    ]
    cluster = {
        "certificate-authority-data": None,
        "certificate-authority": "ca.crt",
        "tls-server-name": "localhost",
    }
    kubeconfig = changed(plane, user, extensions=extensions, **cluster)

    kubectls_user(plane, kubeconfig)
    expected = json.loads(told.read_text())
    await our_user(kubeconfig)

    assert json.loads(told.read_text()) == expected
    assert expected["spec"]["cluster"]["config"] == {"audience": "a"}


class Tunnel(socketserver.StreamRequestHandler):
    """An HTTP and SOCKS 5 proxy that leads to the test's API server alone, whatever it is asked for."""

    rbufsize = 0

    def handle(self):
        read = self.rfile.read
        if read(1) == b"\x05":
            read(read(1)[0])
            self.wfile.write(b"\x05\x00")
            read(4)
            self.server.asked.add(read(read(1)[0]).decode())
            read(2)
            self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        else:
            self.server.asked.add(self.rfile.readline().split()[1].decode().rpartition(":")[0])
            while self.rfile.readline().strip():
                pass
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        with socket.create_connection((LOOPBACK, self.server.upstream)) as upstream:
            threading.Thread(target=_copy, args=(upstream, self.request), daemon=True).start()
            _copy(self.request, upstream)


def _copy(source, target):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
        target.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize(
    ("scheme", "cluster"),
    [
        ("http", {"tls-server-name": "localhost"}),
        ("socks5", {"insecure-skip-tls-verify": True, "certificate-authority-data": None}),
    ],
)
async def test_it_goes_through_the_kubeconfigs_proxy(plane, scheme, cluster):
    with socketserver.ThreadingTCPServer((LOOPBACK, 0), Tunnel) as proxy:
        proxy.daemon_threads, proxy.upstream, proxy.asked = True, plane.port, set()
        threading.Thread(target=proxy.serve_forever, args=(0.05,), daemon=True).start()
        cluster |= {"proxy-url": f"{scheme}://{LOOPBACK}:{proxy.server_address[1]}"}
        kubeconfig = changed(plane, server=f"https://api.localhost:{plane.port}", **cluster)

        assert await our_user(kubeconfig) == kubectls_user(plane, kubeconfig)
        proxy.shutdown()
    assert proxy.asked == {"api.localhost"}
    assert "cannot reach" in run("audit", f"--kubeconfig={kubeconfig}").stderr


@pytest.mark.parametrize(
    ("server", "cluster", "authorization"),
    [
        ("https://api.example", {}, "Bearer secret"),
        ("http://api.example", {}, ""),
        ("http://localhost:8001", {}, "Bearer secret"),
        ("http://localhost:8001", {"proxy-url": "http://proxy.example"}, ""),
    ],
)
def test_no_credentials_leave_the_machine_without_tls(plane, server, cluster, authorization):
    kubeconfig = changed(plane, {"token": "secret"}, server=server, **cluster)

    assert Credentials(kubeconfig).load().authorization == authorization


def test_a_server_name_through_a_socks_proxy_is_refused_by_name(plane):
    cluster = {"tls-server-name": "localhost", "proxy-url": f"socks5://{LOOPBACK}:1"}

    with pytest.raises(Problem, match="tls-server-name"):
        Credentials(changed(plane, **cluster)).load()


# This runs in a network namespace of its own, where no request can reach anything.
ASK_KUBECTL = """
import json, subprocess, sys
for server, variables in json.load(sys.stdin):
    command = [sys.argv[1], "--kubeconfig=/dev/null", f"--server={server}", "--token=none", "get", "--raw=/"]
    print("proxyconnect" in subprocess.run(command, env=variables, capture_output=True, text=True).stderr)
"""
PROXY = "http://127.0.0.1:3128"
SERVERS = (
    "https://10.1.2.3:6443",
    "https://api.corp.example",
    "https://[fd00::1]",
    "https://127.0.0.2",
    "https://localhost",
)
EXCLUSIONS = (
    "",
    "*",
    "10.0.0.0/8, fd00::/8",
    "10.1.2.3:443,corp.example",
    "10.1.2.3:6443,.api.corp.example,fd00::1",
)
MORE_EXCLUSIONS = ("*.corp.example:443", "orp.example,10.1.2.0/31", "API.corp.example:80,[fd00::1]:443")


def test_the_variables_choose_a_proxy_as_they_do_for_kubectl():
    cases = [
        (server, {"HTTPS_PROXY": PROXY, "NO_PROXY": each})
        for server in SERVERS[:3]
        for each in EXCLUSIONS + MORE_EXCLUSIONS
    ]
    cases += ((server, {"https_proxy": PROXY.removeprefix("http://")}) for server in SERVERS)
    cases += (
        (SERVERS[0], each)
        for each in ({"HTTP_PROXY": PROXY}, {"HTTPS_PROXY": PROXY, "NO_PROXY": "x", "no_proxy": "*"})
    )
    command = [
        programs.system("unshare"),
        "--net",
        "--map-root-user",
        sys.executable,
        "-c",
        ASK_KUBECTL,
        programs.kubectl(),
    ]

    done = subprocess.run(command, input=json.dumps(cases), capture_output=True, text=True, check=True)

    theirs = dict(zip(map(str, cases), done.stdout.split(), strict=True))
    assert {str(each): str(proxy_for(each[0], None, each[1]) == PROXY) for each in cases} == theirs
    assert set(theirs.values()) == {"True", "False"}


@pytest.mark.parametrize(
    ("user", "cluster", "named"),
    [
        ({"as-groups": ["a"]}, {}, "as-groups"),
        ({"auth-provider": {"name": "gcp"}}, {}, "auth-provider gcp"),
        (
            {
                "exec": {
                    "apiVersion": "client.authentication.k8s.io/v1",
                    "command": "true",
                    "interactiveMode": "Always",
                }
            },
            {},
            "interactiveMode",
        ),
        ({"token": "a"}, {"proxy-url": f"socks4://{LOOPBACK}:1"}, "proxy-url"),
    ],
)
def test_what_kubectl_refuses_without_a_terminal_is_refused_by_name(plane, user, cluster, named):
    kubeconfig = changed(plane, user, **cluster)

    assert kubectl(plane, kubeconfig, "get", "--raw=/api").returncode == 1
    with pytest.raises(Problem, match=named):
        Credentials(kubeconfig).load()
