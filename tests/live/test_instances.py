"""Instances other than the usual one, and several of them."""

import yaml

from tests.harness.objects import node, pod
from tests.harness.schedulers import KubeScheduler
from tests.live.observer import DRIFT, until
from tests.live.scenes import signalling_kube_scheduler
from tests.live.stand_ins.volcano import FakeVolcano


def test_each_instance_is_held_to_its_own_scope(plane, api, serve, tmp_path):
    api.create_all(
        *(node(f"{pool}-{index}", labels={"pool": pool}) for pool in ("gpu", "cpu") for index in (1, 2))
    )
    volcanoes = {pool: FakeVolcano(plane, scope=f"pool:{pool}") for pool in ("gpu", "cpu")}
    instances = [
        {"system": "volcano", "name": name, "source": f"process:{each.pid}"}
        for name, each in volcanoes.items()
    ]
    (tmp_path / "config.yaml").write_text(yaml.safe_dump({"schedulers": instances}))
    exporter = serve(f"--config={tmp_path / 'config.yaml'}").wait_until_clean("gpu").wait_until_clean("cpu")

    api.label(node("gpu-1"), {"pool": "cpu"})

    until(lambda: exporter.drift(scheduler="gpu"), {"node_deselected_idle": 1})
    until(lambda: exporter.drift(scheduler="cpu"), {"node_missing": 1})
    volcanoes["gpu"].kill()
    until(lambda: (exporter.up("gpu"), exporter.up("cpu")), (0, 1))
    assert exporter.course(DRIFT, scheduler="gpu", kind="node_missing") == [0]


def test_a_second_kube_scheduler_answers_only_for_its_own_profiles(plane, api, proxy, batch, serve):
    profiles = [{"schedulerName": "packing"}, {"schedulerName": "spreading"}]
    scheduler = KubeScheduler(plane, kubeconfig=proxy.kubeconfig, config={"profiles": profiles})
    api.create(pod("not-its-own", cpu=100))
    exporter = serve(*signalling_kube_scheduler(scheduler)).wait_until_clean("packing")

    proxy.lose_events()
    api.create(pod("unheard-of", cpu=100, scheduler="spreading"))

    until(exporter.findings, [("warning", "queue_missing", "default/unheard-of")])
    assert exporter.course(DRIFT, scheduler="packing", kind="queue_missing") == [0, 1]
