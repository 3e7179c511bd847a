"""The routes that answer with what a command prints."""

import io
from collections.abc import Callable
from functools import partial

from rich.console import Console

from schedrift.explain.wanted import Wanted
from schedrift.model import Problem
from schedrift.model.words import duration
from schedrift.outputs import document
from schedrift.outputs.body import Body
from schedrift.outputs.explanation_text import print_forecasts, print_reply
from schedrift.outputs.question import Question
from schedrift.outputs.queue_text import print_queues
from schedrift.outputs.terminal import new_console, say

_MOST_SUBJECTS = 1000
# The JSON names every node for every pod.
_MOST_PAIRS = 200_000
_JSON, _TEXT = "application/json", "text/plain; charset=utf-8"


def explained(question: Question) -> Body:
    query, nodes = question.parameters, question.peek.cluster.nodes
    wanted = Wanted(query.get("pod") or None, query.get("namespace") or None, query.get("job") == "true")
    reply, is_text = question.reply(wanted), query.get("format") == "text"
    most = _MOST_SUBJECTS if is_text else min(_MOST_SUBJECTS, _MOST_PAIRS // (len(nodes) + 1) + 1)
    if len(reply.pods) > most:
        raise Problem(
            f"{len(reply.pods):,} pods are pending, and the exporter explains {most:,} at a time: "
            "name a pod or a namespace"
        )
    if len(reply.jobs) > _MOST_SUBJECTS and (is_text or reply.is_about_jobs):
        raise Problem(
            f"{len(reply.jobs):,} jobs wait, and the exporter explains {_MOST_SUBJECTS:,} at a time: "
            "name a job or a namespace"
        )
    seconds = question.age(reply.work.cluster)
    if is_text:
        return Body.of(_printed(partial(print_reply, reply), seconds).encode(), _TEXT)
    return Body.of("".join(document.reply_json(reply)).encode(), _JSON, {"Age": str(seconds)})


def forecast(question: Question) -> Body:
    """With `format=both`, the text comes beside the records, which give a command its exit code."""
    forecasts, seconds = question.forecasts(), question.age(question.cluster)
    records, form = [*map(document.forecast_document, forecasts)], question.parameters.get("format")
    text = _printed(partial(print_forecasts, forecasts), seconds) if form in ("text", "both") else ""
    if form == "text":
        return Body.of(text.encode(), _TEXT)
    content = document.dumps({"records": records, "text": text} if form == "both" else records)
    return Body.of(content, _JSON, {"Age": str(seconds)})


def queues(question: Question) -> Body:
    reports, seconds = (
        question.queues(question.parameters.get("name") or None),
        question.age(question.cluster),
    )
    if question.parameters.get("format") == "text":
        return Body.of(_printed(partial(print_queues, reports), seconds).encode(), _TEXT)
    return Body.of(document.dumps([*map(document.queue_document, reports)]), _JSON, {"Age": str(seconds)})


def _printed(print_to: Callable[[Console], None], age: int) -> str:
    console = new_console(file=(text := io.StringIO()))
    print_to(console)
    if age:
        say(console, f"This is the cluster as it was audited {duration(age)} ago.")
    return text.getvalue()
