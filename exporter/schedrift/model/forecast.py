"""What would happen to a job that has not been submitted."""

from typing import Any

from schedrift.model.job import Prospect, WaitingJob
from schedrift.model.resources import Resources
from schedrift.model.values import Value


class ForecastPodSet(Value, frozen=True):
    name: str
    count: int
    # This is what one pod asks for, once the API server has admitted it.
    requests: Resources


class ManifestEdit(Value, frozen=True):
    path: tuple[str | int, ...]
    # None removes the field.
    value: Any


class ManifestChange(Value, frozen=True):
    message: str
    edits: tuple[ManifestEdit, ...]
    # The job then has this outcome.
    outcome: Prospect


class Forecast(Value, frozen=True):
    record: WaitingJob
    pod_sets: tuple[ForecastPodSet, ...]
    # So many of its pods would get a node at once.
    placed_pods: int
    manifest_change: ManifestChange | None
