"""Runs the whole test suite of the release against today's code. Arguments go to pytest."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.released.checkout import unpack

# These hold the release's own manual and its exact list of series against the product, or a wrong result.
OUTDATED = (
    "tests/test_docs.py",
    "tests/offline/test_server.py::test_the_routes_over_a_recording",
    "tests/offline/test_waiting.py::test_what_volcano_wrote_on_a_pod_tells_why_it_waits[a failed",
)

with tempfile.TemporaryDirectory() as folder:
    shutil.rmtree(unpack(Path(folder)) / "exporter")
    skipped = [f"--deselect={test}" for test in OUTDATED]
    sys.exit(subprocess.call([sys.executable, "-m", "pytest", *skipped, *sys.argv[1:]], cwd=folder))
