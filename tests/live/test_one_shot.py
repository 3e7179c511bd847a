"""`audit` and `explain` against a live cluster."""

import json
import re

import pytest

from tests.harness.exporter import run
from tests.harness.network import LOOPBACK, free_port
from tests.harness.objects import grant, pod, rule
from tests.live.observer import summary, until
from tests.live.scenes import READ_NODES_AND_PODS, delete_unseen, signalling_kube_scheduler


def test_audit_exits_0_when_clean_and_1_on_a_confirmed_drift(plane, api, proxy, batch, scheduler):
    audit = ["audit", f"--kubeconfig={plane.kubeconfig}", "--grace=1s", *signalling_kube_scheduler(scheduler)]
    clean = run(*audit)
    assert clean.returncode == 0, clean.stderr

    delete_unseen(api, proxy, batch)
    drifted = run(*audit, "-o", "json")

    assert drifted.returncode == 1, drifted.stderr
    (finding,) = json.loads(drifted.stdout)["findings"]
    assert (finding["kind"], finding["pod"], finding["node"]) == ("pod_ghost", "default/batch", "n1")
    assert finding["confirmed"] is True


def test_a_saved_dump_against_the_live_cluster_is_not_confirmed(plane, api, batch, scheduler):
    scheduler.dump()
    api.delete(batch)
    audit = ["audit", f"--kubeconfig={plane.kubeconfig}", f"--kube-scheduler={scheduler.log_file}"]

    report = json.loads(run(*audit, "-o", "json").stdout)
    table = run(*audit)

    assert summary(report) == [("warning", "pod_ghost", "default/batch")]
    assert report["findings"][0]["confirmed"] is False
    assert "Could not confirm" in table.stdout
    assert re.search(r"saved \w+ ago", table.stdout)


def test_explain_says_what_a_waiting_pod_lacks(plane, api, batch):
    api.create(pod("second", cpu=3))

    result = run("explain", "default/second", f"--kubeconfig={plane.kubeconfig}", "-o", "json")

    (verdict,) = json.loads(result.stdout)
    assert (verdict["verdict"], verdict["fits"]) == ("unschedulable", [])
    assert [refusal["reason"] for refusal in verdict["refused"]["n1"]] == ["resources"]


@pytest.mark.parametrize(("allowed", "missing"), [("nodes", "pods"), ("pods", "nodes")])
def test_a_missing_right_gives_exit_2_and_is_named(plane, api, allowed, missing):
    api.create_all(*grant("alice", rule("get list watch", allowed)))
    until_alice_may_list(plane, allowed)

    message = the_one_error(run("audit", f"--kubeconfig={plane.write_kubeconfig(plane.tokens['alice'])}"))

    assert f'cannot list resource "{missing}"' in message


def test_a_right_that_only_some_checks_need_is_a_note(plane, api, batch):
    api.create_all(*grant("alice", READ_NODES_AND_PODS))
    until_alice_may_list(plane, "pods")

    result = run("audit", f"--kubeconfig={plane.write_kubeconfig(plane.tokens['alice'])}", "-o", "json")

    assert result.returncode == 0, result.stderr
    assert "persistentvolumeclaims" in " ".join(json.loads(result.stdout)["notes"])


def test_an_unreachable_server_gives_exit_2_and_is_named(plane):
    address = f"{LOOPBACK}:{free_port()}"

    result = run("audit", f"--kubeconfig={plane.write_kubeconfig(server=f'https://{address}')}")

    assert address in the_one_error(result)


def test_a_rejected_token_gives_exit_2(plane):
    message = the_one_error(run("audit", f"--kubeconfig={plane.write_kubeconfig('not-a-known-token')}"))

    assert "401 Unauthorized" in message
    assert "not-a-known-token" not in message


def until_alice_may_list(plane, resource):
    attributes = {"verb": "list", "resource": resource}
    review = {"spec": {"user": "alice", "resourceAttributes": attributes}}
    path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    until(lambda: plane.api.request("POST", path, review)["status"]["allowed"])


def the_one_error(result):
    assert (result.returncode, result.stdout) == (2, ""), result.stderr
    (message,) = result.stderr.splitlines()
    return message
