"""/api/v1/explain: what `schedrift explain` prints."""

import io
from collections.abc import Mapping

from schedrift.audit.auditor import Peek
from schedrift.explain.wanted import Wanted
from schedrift.model import Problem
from schedrift.model.words import duration
from schedrift.outputs.body import Body
from schedrift.outputs.document import reply_json
from schedrift.outputs.explanation_text import print_reply
from schedrift.outputs.questions import age, reply_to
from schedrift.outputs.terminal import new_console, say

_MOST_SUBJECTS = 1000
# The JSON names every node for every pod.
_MOST_PAIRS = 200_000


def explained(query: Mapping[str, str], peek: Peek) -> Body:
    wanted = Wanted(query.get("pod") or None, query.get("namespace") or None, query.get("job") == "true")
    reply, is_text = reply_to(wanted, peek), query.get("format") == "text"
    most = (
        _MOST_SUBJECTS if is_text else min(_MOST_SUBJECTS, _MOST_PAIRS // (len(peek.cluster.nodes) + 1) + 1)
    )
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
    seconds = age(reply, peek)
    if not is_text:
        return Body.of("".join(reply_json(reply)).encode(), "application/json", {"Age": str(seconds)})
    console = new_console(file=(text := io.StringIO()))
    print_reply(reply, console)
    if seconds:
        say(console, f"This is the cluster as it was audited {duration(seconds)} ago.")
    return Body.of(text.getvalue().encode(), "text/plain; charset=utf-8")
