"""During an upgrade, a relay and an exporter of different releases meet."""

import pytest

from tests.harness.objects import node, pod
from tests.harness.schedulers import KubeScheduler
from tests.live.observer import DRIFT, until
from tests.live.scenes import delete_unseen, signalling_kube_scheduler, signalling_volcano
from tests.live.stand_ins.volcano import FakeVolcano


@pytest.mark.parametrize("old_half", ["relay", "serve"])
def test_each_works_with_the_other_half_of_today(
    old_half, plane, api, proxy, schedrift, released_code, tmp_path
):
    (token := tmp_path / "token").write_text("4f9d2c7a")
    _, batch = api.create_all(node("n1", labels={"train": "true"}), pod("batch", cpu=3, node="n1"))
    scheduler, volcano = (
        KubeScheduler(plane, kubeconfig=proxy.kubeconfig),
        FakeVolcano(plane, scope="train:true"),
    )

    def start(command, *flags):
        return schedrift(command, *flags, env=released_code if command == old_half else None)

    relays = {
        "kube-scheduler": start("relay", f"--web.token-file={token}", *signalling_kube_scheduler(scheduler)),
        "volcano": start("relay", f"--web.token-file={token}", *signalling_volcano(volcano)),
    }
    delete_unseen(api, proxy, batch)
    api.label(node("n1"), {"train": None})
    haste = (
        "--interval=300ms",
        "--grace=1s",
        f"--relay.token-file={token}",
        f"--kubeconfig={plane.kubeconfig}",
    )
    exporter = start("serve", *haste, *(f"--{system}={relay.url}" for system, relay in relays.items()))

    def drift():
        return {
            name: exporter.scrape().nonzero("kind", DRIFT, scheduler=name)
            for name in ("default-scheduler", "volcano")
        }

    until(
        drift, {"default-scheduler": {"pod_ghost": 1}, "volcano": {"node_deselected_idle": 1, "pod_ghost": 1}}
    )
