"""Credentials expire while an exporter runs. It must take up new ones without a restart."""

import json

import pytest

from tests.harness.api import ApiError
from tests.harness.exporter import run
from tests.harness.objects import grant, node, rule
from tests.live.observer import until

PLUGIN_API = "client.authentication.k8s.io/v1"
CREDENTIAL = json.dumps({"apiVersion": PLUGIN_API, "kind": "ExecCredential", "status": {"token": "%s"}})
SLOWLY = {"SCHEDRIFT_INTERVAL": "1s"}


class Account:
    """A service account whose current token is in `token_file`."""

    def __init__(self, plane, proxy, token_file):
        self._plane, self._proxy, self.token_file = plane, proxy, token_file
        reader = "system:serviceaccount:default:reader"
        plane.api.create_all(*grant(reader, rule("get list watch", "*", group="*"), name="reader"))
        token_file.write_text(plane.service_account_token("reader"))

    def rotate(self):
        """Returns once the old token is refused, and the watches that it opened have ended."""
        old = self._plane.client(self.token_file.read_text())
        self.token_file.write_text(self._plane.rotate_token("reader"))
        until(lambda: _is_refused(old))
        self._proxy.expire_watches()


def test_every_kind_of_credentials_is_renewed(plane, api, proxy, serve, account_dir, in_cluster, tmp_path):
    """In one test, since the API server takes ten seconds to forget a token."""
    api.create(node("before"))
    account = Account(plane, proxy, account_dir / "token")
    users = {
        "token file": {"tokenFile": str(account.token_file)},
        "exec plugin": exec_plugin(tmp_path, f"printf '{CREDENTIAL}' \"$(cat {account.token_file})\""),
    }
    exporters = {
        kind: serve(kubeconfig=plane.write_kubeconfig(server=proxy.url, user=user), env=SLOWLY)
        for kind, user in users.items()
    }
    through_proxy = {"KUBERNETES_SERVICE_PORT": proxy.url.rpartition(":")[2]}
    exporters["service account"] = serve(kubeconfig=None, env=in_cluster | through_proxy | SLOWLY)

    account.rotate()
    api.create(node("after"))

    until(
        lambda: {kind: (each.up("cluster"), each.objects("nodes")) for kind, each in exporters.items()},
        {"token file": (1, 2), "exec plugin": (1, 2), "service account": (1, 2)},
    )
    assert [kind for kind, each in exporters.items() if account.token_file.read_text() in each.log] == []


def test_a_failing_exec_plugin_gives_exit_2_and_is_quoted(plane, tmp_path):
    user = exec_plugin(tmp_path, "echo 'Your session has expired.' >&2; exit 1")

    result = run("audit", f"--kubeconfig={plane.write_kubeconfig(user=user)}")

    assert result.returncode == 2
    assert "Your session has expired." in result.stderr


@pytest.mark.parametrize(("flags", "exit_code"), [([], 2), (["--context=admin"], 0)])
def test_context_picks_the_user(plane, batch, flags, exit_code):
    kubeconfig = plane.write_kubeconfig(plane.tokens["bob"])
    config = json.loads(kubeconfig.read_text())
    config["users"].append({"name": "admin", "user": {"token": plane.tokens["admin"]}})
    config["contexts"].append({"name": "admin", "context": {"cluster": "test", "user": "admin"}})
    kubeconfig.write_text(json.dumps(config))

    assert run("audit", *flags, env={"KUBECONFIG": kubeconfig}).returncode == exit_code


def exec_plugin(folder, script):
    plugin = folder / "plugin"
    plugin.write_text(f"#!/bin/sh\n{script}\n")
    plugin.chmod(0o755)
    return {"exec": {"apiVersion": PLUGIN_API, "command": str(plugin), "interactiveMode": "Never"}}


def _is_refused(client):
    try:
        client.request("GET", "/api")
    except ApiError as error:
        return error.status == 401
    return False
