"""Runs the whole test suite of the release against today's code. Arguments go to pytest."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.released.checkout import unpack

with tempfile.TemporaryDirectory() as folder:
    shutil.rmtree(unpack(Path(folder)) / "exporter")
    # Those tests hold the release's own manual against the product.
    sys.exit(
        subprocess.call(
            [sys.executable, "-m", "pytest", "--ignore=tests/test_docs.py", *sys.argv[1:]], cwd=folder
        )
    )
