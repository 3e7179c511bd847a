import subprocess
import sys

import pytest

from tests.released.checkout import unpack


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    return unpack(tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="session")
def released_code(release):
    """With this environment, `python -m schedrift` runs the release."""
    env = {"PYTHONPATH": str(release / "exporter")}
    where = subprocess.check_output(
        [sys.executable, "-c", "import schedrift; print(schedrift.__file__)"], env=env, text=True
    )
    assert where.startswith(str(release))
    return env
