import gzip
import json
from collections import Counter
from pathlib import Path

import pytest

from tests.differential.jobs.verdicts import judge
from tests.differential.queues import verdicts

RECORDINGS = Path(__file__).parents[1] / "recordings" / "volcano-jobs"


@pytest.mark.parametrize(
    ("plugin", "with_a_set", "hopeless", "smaller_sets"),
    [
        # In scene 18, a smaller set works unless a master pod of 1 CPU is put on the only node of 16.
        # The other two smaller sets end fewer jobs, but more GPUs.
        ("proportion", 171, 99, 2),
        ("capacity", 170, 96, 0),
        ("hierarchy", 170, 105, 1),
    ],
)
def test_the_real_volcano_did_what_each_waiting_job_is_told(plugin, with_a_set, hopeless, smaller_sets):
    scenes = json.loads(gzip.decompress((RECORDINGS / f"{plugin}.json.gz").read_bytes()))

    counts, refuted = zip(*map(judge, scenes), strict=True)

    total = sum(counts, Counter())
    assert [sentence for each in refuted for sentence in each] == []
    assert (total["with a set"], total["can ever start: False"]) == (with_a_set, hopeless)
    assert total["smaller sets that started it"] == smaller_sets


@pytest.mark.parametrize(("system", "sets", "hopeless"), [("kueue", 110, 57), ("kai", 44, 51)])
def test_the_real_kueue_and_kai_did_what_a_job_is_told(system, sets, hopeless):
    scenes = json.loads(
        gzip.decompress((RECORDINGS.with_name("queue-jobs") / f"{system}.json.gz").read_bytes())
    )

    counts, refuted = zip(*map(verdicts.judge, scenes), strict=True)

    total = sum(counts, Counter())
    assert [sentence for each in refuted for sentence in each] == []
    assert (total["sets tried"], total["hopeless jobs tried"]) == (sets, hopeless)
