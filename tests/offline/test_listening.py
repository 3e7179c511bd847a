"""Where a server listens, and what it does with a token off loopback."""

import http.client
import socket
import ssl
from types import SimpleNamespace

import pytest

from tests.harness.certificates import Authority
from tests.harness.child import Child
from tests.harness.exporter import SCHEDRIFT
from tests.harness.exporter import run as run_process
from tests.harness.network import LOOPBACK, fetch, free_port
from tests.harness.objects import node, pod
from tests.live.stand_ins.endpoints import Endpoint, own_address
from tests.offline.kit.cli import file_flags, run

ROUTES = "/healthz", "/readyz", "/metrics", "/", "/api/v1/audit", "/api/v1/explain", "/nodes/n1"
UNVERIFIED = ssl._create_unverified_context()


@pytest.fixture
def files(tmp_path):
    return file_flags(tmp_path, cluster=[node("n1"), pod("p", node="n1")])


@pytest.fixture
def token_file(tmp_path):
    (tmp_path / "token").write_text("first")
    return tmp_path / "token"


def statuses(url, **client):
    return [fetch(url + route, **client).status for route in ROUTES]


def test_by_default_it_listens_on_loopback_alone(files, cleanup, tmp_path):
    try:
        socket.create_server((LOOPBACK, 19684)).close()
    except OSError:
        pytest.skip("the default port is taken")
    server = Child([*SCHEDRIFT, "serve", *files], tmp_path / "log")
    cleanup.callback(server.kill)

    server.wait_for(lambda: "listening on" in server.log, "its port")

    assert [tuple(held.laddr) for held in server.process.net_connections()] == [("127.0.0.1", 19684)]


def test_off_loopback_the_page_takes_a_choice(schedrift, files):
    unchosen = schedrift("serve", *files, address=own_address(), until="/readyz")
    open_to_all = schedrift("serve", *files, "--web.auth=none", address=own_address(), until="/readyz")

    assert statuses(unchosen.url) == [200] * 3 + [403] * 4
    assert statuses(open_to_all.url) == [200] * 7


def test_off_loopback_a_token_brings_a_certificate_that_its_holders_verify(schedrift, files, token_file):
    flags = f"--web.token-file={token_file}", "--web.port-forward"
    exporter = schedrift("serve", *files, *flags, address=own_address(), tls=UNVERIFIED, until="/readyz")
    (stale := token_file.with_name("stale")).write_text("first")

    def audit(shown):
        return run("audit", f"--server={exporter.url}", f"--server.token-file={shown}")

    assert statuses(exporter.url, tls=UNVERIFIED) == [200] * 2 + [401] * 5
    assert statuses(f"http://{LOOPBACK}:{exporter.port}") == [200] * 2 + [401] * 5
    with pytest.raises((OSError, http.client.HTTPException)):
        fetch(exporter.url.replace("https", "http"))
    assert audit(stale).code == 0

    token_file.write_text("second")

    assert "certificate verify failed" in audit(stale).complaint
    assert audit(token_file).code == 0


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--server={plain}", "--server.token-file={token}"], "is sent no token in the clear"),
        (["--server={unknown}", "--server.token-file={token}"], "certificate verify failed"),
        (["--karpenter={plain}", "--karpenter.token-file={token}"], "does not speak TLS"),
        (["--volcano={plain}", "--relay.token-file={token}"], "If it is an older relay, upgrade it"),
        (["--volcano={unknown}", "--volcano.token-file={token}"], "is no relay that holds the token"),
        (["--volcano={unknown}", "--volcano.insecure", "--relay.token-file={token}"], "cannot verify"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_no_token_goes_in_the_clear_or_to_a_stranger(flags, complaint, files, token_file, cleanup, tmp_path):
    host = SimpleNamespace(cleanup=cleanup, serving=Authority(tmp_path).issue())
    plain, unknown = Endpoint(host, {}, address=own_address()), Endpoint(host, {}, tls=True)
    given = [flag.format(plain=plain.url, unknown=unknown.url, token=token_file) for flag in flags]

    assert complaint in run("audit", *given, *([] if "--server" in given[0] else files)).complaint
    assert (plain.paths, unknown.paths) == ([], [])


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("serve --web.auth=token", "needs --web.token-file"),
        ("serve --web.auth=none --web.token-file={token}", "not both"),
        ("serve --web.auth=kubernetes --kubeconfig=absent", "the kubeconfig absent does not exist"),
        ("relay --volcano=exec --web.auth=kubernetes --web.token-file={token}", "takes no other --web.auth"),
        ("secrets --token-secret=token", "not of the form NAMESPACE/NAME"),
    ],
)
def test_choices_that_cannot_hold_are_refused(words, complaint, files, token_file):
    words = words.format(token=token_file).split()
    listening = [*files, f"--web.listen-address={LOOPBACK}:{free_port()}"] if words[0] == "serve" else []

    assert complaint in run_process(*words, *listening).stderr
