import gzip
import json
from collections import Counter
from pathlib import Path

import pytest

from tests.differential.jobs.verdicts import judge

RECORDINGS = Path(__file__).parents[1] / "recordings" / "volcano-jobs"


@pytest.mark.parametrize(
    ("plugin", "with_a_set", "hopeless", "started_by_chance"),
    [
        # In scene 18, a smaller set works unless a master pod of 1 CPU is put on the only node of 16.
        ("proportion", 170, 99, 1),
        ("capacity", 171, 96, 0),
        ("hierarchy", 170, 105, 0),
    ],
)
def test_the_real_volcano_did_what_each_waiting_job_is_told(plugin, with_a_set, hopeless, started_by_chance):
    scenes = json.loads(gzip.decompress((RECORDINGS / f"{plugin}.json.gz").read_bytes()))

    counts, refuted = zip(*map(judge, scenes), strict=True)

    total = sum(counts, Counter())
    assert [sentence for each in refuted for sentence in each] == []
    assert (total["with a set"], total["can ever start: False"]) == (with_a_set, hopeless)
    assert total["smaller sets that started it"] == started_by_chance
