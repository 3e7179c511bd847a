"""What the real `kubectl cluster-info dump` writes."""

import subprocess

import pytest

from tests.harness import programs
from tests.harness.objects import node, pod
from tests.offline.kit.cli import audit


@pytest.mark.parametrize("form", ["json", "yaml"])
def test_it_is_read_as_a_stream_and_as_a_folder(plane, api, kubelet, tmp_path, form):
    talker = plane.spawn(
        "talker", ["sh", "-c", """printf '{"kind": "Node"\\n---\\nno line break'; exec sleep 600"""]
    )
    kubelet.host(talker, "talker", namespace="default", labels={}, args=())
    api.create_all(node("n", cpu=4), pod("full", cpu=4, node="n"), pod("p", cpu=1))

    def dump(*flags):
        command = [
            programs.kubectl(),
            f"--kubeconfig={plane.kubeconfig}",
            "cluster-info",
            "dump",
            f"-o={form}",
        ]
        return subprocess.run(
            [*command, f"--cache-dir={plane.directory}", *flags], check=True, capture_output=True
        ).stdout

    dump("-A", f"--output-directory={tmp_path}/dump")
    whole, partial = dump("-A"), audit(dump())

    assert b"no line break" in whole
    assert audit(whole).waiting == audit(tmp_path / "dump").waiting == partial.waiting == {"p": "resources"}
    assert ("--all-namespaces" in audit(whole).notes, "--all-namespaces" in partial.notes) == (False, True)
