"""An earlier release, taken from this repository's history."""

import subprocess
from pathlib import Path

import pytest

RELEASE = "b1f1e2e"


def unpack(folder):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs the commit {RELEASE}, which a shallow clone lacks")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder
