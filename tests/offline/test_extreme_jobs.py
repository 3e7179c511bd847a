"""A tenant's extreme Workloads, PodGroups and BindRequests hide no drift of Kueue or KAI."""

import copy
import json
import random
import re

import pytest

from tests.harness.kai import bind_request
from tests.live.extremes import make_extreme
from tests.offline.kit.cli import audit
from tests.offline.kit.recordings import RECORDINGS

_TIME = re.compile(r"\d\d:\d\d:\d\dZ")
_TENANTS_KINDS = ("Workload", "LocalQueue", "PodGroup", "BindRequest")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("folder", "sources", "drift"),
    [("kueue/0.19", {}, "quota_orphan"), ("kai/0.17", {"kai": "snapshot.zip"}, "pod_ghost")],
)
def test_the_drift_is_still_found(folder, sources, drift, seed):
    scene, dice = RECORDINGS / folder / "drifted", random.Random(seed)
    objects = [
        *json.loads((scene / "cluster.json").read_text())["items"],
        bind_request("half-gang", "node-b"),
    ]
    usual = [each for each in objects if each["kind"] in _TENANTS_KINDS]
    for serial in range(100):
        extreme = copy.deepcopy(original := dice.choice(usual))
        make_extreme(extreme, dice)
        # The API server checks the form of a time.
        if _TIME.findall(json.dumps(extreme)) != _TIME.findall(json.dumps(original)):
            continue
        extreme["metadata"] |= {"name": f"x{serial}", "uid": f"x{serial}", "ownerReferences": []}
        objects.append(extreme)

    found = audit(objects, **{name: scene / file for name, file in sources.items()}).json["findings"]

    assert [each["kind"] for each in found].count(drift) == 1
