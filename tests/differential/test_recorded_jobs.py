import gzip
import json
from collections import Counter
from pathlib import Path

import pytest

from tests.differential.forecast import verdicts as forecast_verdicts
from tests.differential.jobs.verdicts import judge
from tests.differential.preemption import verdicts as preemption_verdicts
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
    counts, refuted = zip(*map(verdicts.judge, recorded("queue-jobs", system)), strict=True)

    total = sum(counts, Counter())
    assert [sentence for each in refuted for sentence in each] == []
    assert (total["sets tried"], total["hopeless jobs tried"]) == (sets, hopeless)


def recorded(folder, system):
    return json.loads(gzip.decompress((RECORDINGS.with_name(folder) / f"{system}.json.gz").read_bytes()))


@pytest.mark.parametrize(
    ("system", "preemptors", "sets"),
    [("kueue", 8, 9), ("volcano", 2, 4), ("kube-scheduler", 12, 7), ("kai", 5, 3)],
)
def test_the_real_schedulers_preempted_as_each_job_is_told(system, preemptors, sets):
    counts, refuted = zip(*map(preemption_verdicts.judge, recorded("preemption", system)), strict=True)

    total = sum(counts, Counter())
    assert [sentence for each in refuted for sentence in each] == []
    assert (total["arrivals with possible True"], total["sets tried"]) == (preemptors, sets)


@pytest.mark.parametrize(("system", "manifests"), [("kueue", 80), ("volcano", 89), ("kube-scheduler", 80)])
def test_each_manifest_fared_as_it_is_forecast(system, manifests):
    counts, refuted = zip(*map(forecast_verdicts.judge, recorded("forecast", system)), strict=True)

    total = sum(counts, Counter())
    assert [sentence for each in refuted for sentence in each] == []
    assert total["manifests"] == manifests
    assert total["forecast as unknown"] <= 1
