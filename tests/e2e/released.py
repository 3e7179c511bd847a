"""The release from which CHANGELOG.md upgrades, taken from this repository's history."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.e2e import images
from tests.e2e.manual import ROOT, commands

COMMIT = "9b3db34"


def build(scratch, archives):
    """Leaves its files and its image among the archives, unless the clone is too shallow to have it."""
    files = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, capture_output=True)
    if files.returncode == 0:
        (folder := archives / "released").mkdir(exist_ok=True)
        subprocess.run(["tar", "-x", "-C", folder], input=files.stdout, check=True)
        images.build_schedrift(scratch, archives / "released.tar", folder)


def follow(node, heading):
    """Runs a block of that release's manual, in its own files. No port is forwarded."""
    archives = Path(os.environ["E2E_IMAGES"])
    if not (archives / "released.tar").exists():
        pytest.skip(f"needs the commit {COMMIT}")
    node.import_image(archives / "released.tar")
    script = commands(heading, root=archives / "released").partition("kubectl -n schedrift port-forward")[0]
    node.shell(f"cd {archives / 'released'}\n{script.replace('--wait', '--wait --set interval=2s')}")
