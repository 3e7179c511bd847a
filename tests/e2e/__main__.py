"""Builds the image, and runs this folder's tests on a node of their own. Arguments go to pytest."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.e2e import images, isolation, released
from tests.harness import programs


def outside():
    if why := isolation.obstacle():
        print(f"Skipped: {why}.")
        return int(os.environ.get("REQUIRE_PROGRAMS") == "1")
    # The node has no network to fetch these from.
    for fetch in (programs.etcd, programs.kubelet, programs.kubectl, programs.helm):
        fetch()
    with tempfile.TemporaryDirectory(prefix="schedrift-e2e-") as scratch, isolation.child_cgroups() as enter:
        archives = Path(os.environ.get("E2E_IMAGES") or scratch)
        if not (archives / "schedrift.tar").exists():
            archives.mkdir(exist_ok=True)
            images.build_schedrift(Path(scratch), archives / "schedrift.tar")
        if not (archives / "released.tar").exists():
            released.build(Path(scratch), archives)
        environment = os.environ | {"E2E_SCRATCH": scratch, "E2E_IMAGES": str(archives), "TMPDIR": scratch}
        command = [*isolation.UNSHARE, sys.executable, "-m", "tests.e2e", *sys.argv[1:]]
        return subprocess.call(command, env=environment, preexec_fn=enter)


def inside():
    isolation.furnish(Path(os.environ["E2E_SCRATCH"]))
    tests = subprocess.Popen([sys.executable, "-m", "pytest", str(Path(__file__).parent), *sys.argv[1:]])
    # As the first process, this one must also reap those that containerd leaves to it.
    while (ended := os.wait())[0] != tests.pid:
        pass
    return os.waitstatus_to_exitcode(ended[1])


if __name__ == "__main__":
    sys.exit(inside() if "E2E_SCRATCH" in os.environ else outside())
