"""A relay alone holds the right to signal. Exporters only read from it."""

import ssl

import pytest

from tests.harness.exporter import run
from tests.harness.network import fetch
from tests.harness.objects import container, grant, node, pod, rule
from tests.harness.schedulers import KubeScheduler
from tests.live.observer import DRIFT, until
from tests.live.scenes import delete_unseen, host_relay, signalling_volcano
from tests.live.stand_ins.endpoints import Endpoint, own_address
from tests.live.stand_ins.volcano import FakeVolcano

TOKEN = "4f9d2c7a1b8e4f60a3d5"
REPORT = "/api/v1/report"
READ_LEASES = rule("get", "leases", "coordination.k8s.io")


@pytest.fixture
def token_file(tmp_path):
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    return tmp_path / "token"


@pytest.fixture
def relay(launch, token_file):
    return lambda *flags, **options: launch(
        "relay", f"--web.token-file={token_file}", *flags, token=TOKEN, **options
    )


def test_only_the_token_gets_a_report_and_it_holds_no_secret(plane, api, batch, relay):
    api.create(pod("keeper", node="n1", containers=[container(env=[{"name": "KEY", "value": "hunter2"}])]))
    volcano = FakeVolcano(plane)
    sidecar = relay(*signalling_volcano(volcano))

    assert [fetch(sidecar.url + REPORT, token=token).status for token in (None, "guess")] == [401, 401]
    assert volcano.signals == []

    report = until(lambda: (reply := sidecar.get(REPORT)).status == 200 and reply.text)
    assert "default/keeper" in report
    assert "hunter2" not in report


def test_a_relay_does_not_start_without_a_token(plane):
    result = run("relay", "--web.listen-address=127.0.0.1:0", *signalling_volcano(FakeVolcano(plane)))

    assert result.returncode == 2
    assert "--web.token-file" in result.stderr


def test_a_relay_whose_token_file_is_missing_stays_up_and_admits_nobody(plane, batch, relay, token_file):
    token_file.unlink()
    sidecar = relay(*signalling_volcano(FakeVolcano(plane)), "--grace=5s")

    assert [fetch(sidecar.url + REPORT, token=token).status for token in (None, "", TOKEN)] == [401] * 3
    assert "a relay ignores the flags for timing" in sidecar.log

    token_file.write_text(TOKEN)
    until(lambda: sidecar.get(REPORT).status, 200)


def test_a_relay_that_is_starting_is_not_advised(plane, api, kubelet):
    kubelet.host_volcano(None, args=["--leader-elect=false"])
    api.set_status(
        host_relay(kubelet, 1), {"phase": "Pending", "containerStatuses": None, "podIP": None, "podIPs": None}
    )

    said = run("audit", f"--kubeconfig={plane.kubeconfig}").stdout

    assert "Its relay volcano-system/relay is starting." in " ".join(said.split())


def test_auto_finds_the_relay_that_alone_may_exec(
    plane, api, kubelet, batch, relay, token_file, account_dir, serve_in_cluster
):
    volcano = FakeVolcano(plane, isolated=True)
    kubelet.elect(kubelet.host_volcano(volcano), "volcano")
    may_exec = rule("get list", "pods"), rule("get create", "pods/exec"), rule("get", "pods/log"), READ_LEASES
    api.create_all(*grant("bob", *may_exec, namespace="volcano-system"))
    api.create_all(*grant("alice", rule("get list watch", "nodes pods"), READ_LEASES))
    as_bob = f"--kubeconfig={plane.write_kubeconfig(plane.tokens['bob'])}"
    holder = relay("--volcano=exec", as_bob, address=own_address(), tls=ssl._create_unverified_context())
    host_off_loopback(api, kubelet, holder.port)
    volcano.catch_up()
    (account_dir / "token").write_text(plane.tokens["alice"])
    exporter = serve_in_cluster(f"--relay.token-file={token_file}").wait_until_clean("volcano")

    api.delete(batch)
    until(exporter.drift, {"pod_ghost": 1})
    holder.stop()
    until(lambda: exporter.up("volcano"), 0)

    assert exporter.course(DRIFT, kind="pod_ghost") == [0, 1]


@pytest.mark.parametrize(
    ("has_tls", "complaint"),
    [(False, "If it is an older relay, upgrade it"), (True, "is no relay that holds the token")],
)
def test_an_older_or_unverified_relay_is_down_and_is_asked_nothing(
    plane, api, kubelet, token_file, serve_in_cluster, has_tls, complaint
):
    found = Endpoint(plane, {}, address=own_address(), tls=has_tls)
    kubelet.host_volcano(None, args=["--leader-elect=false"])
    host_off_loopback(api, kubelet, found.port)

    exporter = serve_in_cluster(f"--relay.token-file={token_file}", "--volcano.insecure")

    until(lambda: exporter.up("volcano"), 0)
    assert complaint in exporter.get("/api/v1/audit").text
    assert found.paths == []


def host_off_loopback(api, kubelet, port):
    api.set_status(host_relay(kubelet, port), {"podIP": own_address(), "podIPs": [{"ip": own_address()}]})


def test_a_sidecar_passes_on_the_scope_of_the_process_that_it_finds(
    plane, api, batch, sandbox, relay, token_file, serve
):
    api.label(node("n1"), {"train": "true"})
    FakeVolcano(plane, scope="train:true", within=sandbox)
    sidecar = relay("--volcano=process:vc-scheduler", within=sandbox)
    api.label(node("n1"), {"train": None})

    exporter = serve(f"--volcano={sidecar.url}", f"--volcano.token-file={token_file}")

    until(exporter.drift, {"node_deselected_idle": 1})


def test_a_relay_reads_the_dump_of_kube_scheduler_from_pods_log(
    plane, api, proxy, kubelet, batch, relay, token_file, serve
):
    scheduler = KubeScheduler(plane, kubeconfig=proxy.kubeconfig)
    kubelet.host_kube_scheduler(scheduler)
    api.create_all(*grant("bob", rule("get list", "pods"), rule("get", "pods/log"), namespace="kube-system"))
    on_the_node = relay(
        f"--kube-scheduler=process:{scheduler.pid}",
        f"--kubeconfig={plane.write_kubeconfig(plane.tokens['bob'])}",
        env={"NODE_NAME": "control-plane"},
        address=own_address(),
        tls=ssl._create_unverified_context(),
    )
    delete_unseen(api, proxy, batch)

    exporter = serve(f"--kube-scheduler={on_the_node.url}", f"--kube-scheduler.token-file={token_file}")

    until(exporter.drift, {"pod_ghost": 1})
    assert exporter.vias() == {"default-scheduler": "log"}


def test_two_exporters_cause_no_more_dumps_than_one(plane, batch, relay, token_file, serve):
    volcano = FakeVolcano(plane)
    sidecar = relay(*signalling_volcano(volcano))
    flags = f"--volcano={sidecar.url}", f"--volcano.token-file={token_file}", "--dump-interval=1h"

    serve(*flags).wait_until_clean("volcano")
    serve(*flags).wait_until_clean("volcano").wait_for_audits(5)

    assert volcano.signals == ["SIGUSR1"]
