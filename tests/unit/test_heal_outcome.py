"""What `heal` advises for a finding that still stands after its write."""

import pytest

from schedrift.audit.result import Audit, SourceStatus
from schedrift.healing.outcome import judged
from schedrift.healing.step import Step
from schedrift.healing.writes import Action
from schedrift.model import Finding, Kind, Via
from schedrift.outputs.heal_report import steps_document


@pytest.mark.parametrize(
    ("error", "advice"), [(None, "Restart it."), ("no answer", "Audit again once it can.")]
)
def test_a_restart_is_advised_only_if_the_scheduler_could_be_read(error, advice):
    ghost = Finding.of_node(Kind.NODE_GHOST, "s", "n1", message="It is cached.", remedy="Restart it.")
    audit = Audit((SourceStatus("s", "s", Via.PROBE, error),), findings=(ghost,))

    (step,) = steps_document(judged([Step(ghost, Action.STAND_IN, is_written=True)], audit))

    assert (step["healed"], step["remedy"].endswith(advice)) == (False, True)
