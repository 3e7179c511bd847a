import os

import pytest


@pytest.fixture(autouse=True, scope="package")
def _plain_environment():
    """No cluster and no setting of the developer's, and a terminal too wide to wrap a sentence."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("SCHEDRIFT_", "KUBERNETES_")) or name in ("FORCE_COLOR", "NO_COLOR"):
                patch.delenv(name)
        patch.setenv("KUBECONFIG", os.devnull)
        patch.setenv("COLUMNS", "400")
        yield
