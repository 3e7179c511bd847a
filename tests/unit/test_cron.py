from datetime import UTC, datetime

import pytest

from schedrift.audit.cron import CronSchedule
from schedrift.audit.timing import Timing

SATURDAY_NOON = datetime(2026, 12, 26, 12, tzinfo=UTC).timestamp()
HOUR = 3600


@pytest.mark.parametrize(
    ("line", "hours"),
    [
        ("0 3 * * *", 15),
        ("0 12 * * *", 24),
        ("*/30 * * * *", 0.5),
        ("0 0 * * 0", 12),
        ("0 0 * * 7", 12),
        ("0 0 * * 1-5", 36),
        ("0 0 * * FRI-SUN", 12),
        ("0 0 1 * *", 132),
        ("0 0 1 * mon", 36),
    ],
)
def test_the_next_routine_dump_is_when_cron_would_run(line, hours):
    assert Timing(dump_schedule=CronSchedule(line)).until_routine_dump(SATURDAY_NOON) == hours * HOUR


@pytest.mark.parametrize("line", ["", "@daily", "61 * * * *", "0 0 30 2 *", "0 0 * * 8", "0 0 * * 5-1"])
def test_a_line_that_cron_would_never_run_is_refused(line):
    with pytest.raises(ValueError, match=r"."):
        CronSchedule(line)
