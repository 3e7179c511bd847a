import re

import pytest

from tests.tour import tour


@pytest.mark.usefixtures("own_plane")
def test_the_readmes_tour_ends_healed(plane, capfd):
    assert tour(plane) == 0
    assert re.search(r"pod_ghost.*new-job is now on gpu-1.*No findings", capfd.readouterr().out, re.DOTALL)
