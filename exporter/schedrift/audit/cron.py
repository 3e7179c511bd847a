"""The times of a crontab line, in UTC."""

import re
from datetime import UTC, datetime

_DAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat", "sun")
_DAY_RANGE = re.compile(r"(?:\*|([0-7])(?:-([0-7]))?)(?:/([1-7]))?")


class CronSchedule:
    def __init__(self, line: str) -> None:
        """Raises a `ValueError` that says what is wrong with the line."""
        from apscheduler.triggers.cron import CronTrigger  # It is slow to import, and few runs need it.

        if len(fields := line.split()) != 5:
            raise ValueError("Give the five fields of a crontab line, such as '0 3 * * *'.")
        minute, hour, day, month, weekday = fields
        named = ",".join(map(_day_names, weekday.lower().split(",")))
        # Where a line restricts both kinds of day, cron takes either, and APScheduler would need both.
        is_either = not (day.startswith("*") or weekday.startswith("*"))
        self._triggers = [
            CronTrigger(minute=minute, hour=hour, day=day, month=month, day_of_week=weekday, timezone=UTC)
            for day, weekday in (((day, "*"), ("*", named)) if is_either else ((day, named),))
        ]
        if self.after(0) == float("inf"):
            raise ValueError("It names no day that exists.")

    def after(self, time: float) -> float:
        start = datetime.fromtimestamp(int(time) + 1, UTC)
        times = (trigger.get_next_fire_time(None, start) for trigger in self._triggers)
        return min((float(time.timestamp()) for time in times if time), default=float("inf"))


def _day_names(part: str) -> str:
    """Cron's week starts on Sunday, and APScheduler's on Monday."""
    numbered = re.sub("|".join(_DAYS), lambda name: str(_DAYS.index(name[0])), part.replace("-sun", "-7"))
    if not (found := _DAY_RANGE.fullmatch(numbered)):
        raise ValueError(f"{part!r} is not a day of the week.")
    first = int(found[1] or 0)
    last = int(found[2] or (found[1] if found[1] and not found[3] else 6))
    return ",".join(_DAYS[first : last + 1 : int(found[3] or 1)])
