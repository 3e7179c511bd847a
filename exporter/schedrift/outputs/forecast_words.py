"""The sentences about a forecast that the terminal and the page share."""

from collections.abc import Iterator

from schedrift.model import JobState, Prospect
from schedrift.model.forecast import Forecast
from schedrift.model.resources import describe_all
from schedrift.model.words import count
from schedrift.outputs import job_words

_VERDICTS = {
    Prospect.STARTS: "would start",
    Prospect.PREEMPTS: "would preempt other work",
    Prospect.WAITS: "would wait",
    Prospect.NEVER: "would never start",
    Prospect.UNKNOWN: "may or may not start",
}


def verdict(forecast: Forecast) -> str:
    job, placed = forecast.record, forecast.placed_pods
    lead = "would be admitted, but " * (job.state is JobState.ADMITTED and not job.outcome.is_good)
    part = f", with {placed:,} of its {count(job.waiting_pods, 'pod')} placed at once"
    return lead + _VERDICTS[job.outcome] + part * (0 < placed < job.waiting_pods)


def identity(forecast: Forecast) -> str:
    job = forecast.record
    queue = f" in queue {job.queue}" if job.queue else ""
    asked = describe_all(job.requests) or "no resources"
    return f"It asks for {asked}{queue}, for {count(job.waiting_pods, 'pod')}."


def advice(forecast: Forecast) -> Iterator[tuple[str, str]]:
    if change := forecast.manifest_change:
        yield "In the manifest", f"{change.message}, and it {_VERDICTS[change.outcome]}"
    if forecast.record.outcome is not Prospect.STARTS:
        yield from job_words.advice(forecast.record)
