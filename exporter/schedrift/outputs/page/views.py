"""The pages of one job, pod or node, each at a URL that can be sent to someone."""

from collections.abc import Callable
from http import HTTPStatus
from shlex import join
from typing import Any

from schedrift.audit.auditor import Peek
from schedrift.audit.result import Audit
from schedrift.explain.questions import Reply
from schedrift.explain.wanted import Wanted
from schedrift.model import Problem, total_requests
from schedrift.outputs import pod_words, preemption_words
from schedrift.outputs.body import Body
from schedrift.outputs.page.rendering import rendered
from schedrift.outputs.questions import reply_to

_MOST_ROWS = 300
_MOST_FINDINGS = _MOST_JOBS = 10


def job(key: str, audit: Audit, peek: Peek) -> Body:
    def values(reply: Reply) -> dict[str, Any]:
        return {"jobs": reply.jobs[:_MOST_JOBS], "command": join(["schedrift", "explain", "--job", key])}

    return _view("job.html", Wanted(key, is_job=True), values, audit, peek)


def pod(key: str, audit: Audit, peek: Peek) -> Body:
    def values(reply: Reply) -> dict[str, Any]:
        if (explanation := next(reply.explanations(), None)) is None:
            raise Problem(next(map(preemption_words.preempted, reply.preempted), f"there is no pod {key}"))
        groups = {"fits": explanation.fits, "unknown": explanation.unsure} | explanation.by_first_reason()
        return {
            "jobs": [explanation.job] if explanation.job else [],
            "command": join(["schedrift", "explain", key]),
            "explanation": explanation,
            "verdict": pod_words.verdict(explanation),
            "advice": [*pod_words.advice(explanation)],
            "nodes_by_reason": {reason: nodes for reason, nodes in groups.items() if nodes},
        }

    return _view("pod.html", Wanted(key), values, audit, peek)


def node(name: str, audit: Audit, peek: Peek) -> Body:
    cluster = peek.cluster
    shared = {"root": "..", "name": name, "audit": audit, "as_of": cluster.now}
    if name not in cluster.nodes:
        return _not_found(f"there is no node {name}", shared)
    pods = [pod for pod in cluster.pods.values() if pod.node == name and pod.uses_room]
    return rendered(
        "node.html",
        node=cluster.nodes[name],
        requested=total_requests(pods),
        pods=sorted(pods, key=lambda pod: pod.key)[:_MOST_ROWS],
        pod_count=len(pods),
        findings=[finding for finding in audit.findings if finding.node == name][:_MOST_FINDINGS],
        **shared,
    )


def _view(
    template: str, wanted: Wanted, values: Callable[[Reply], dict[str, Any]], audit: Audit, peek: Peek
) -> Body:
    shared = {"root": "../..", "name": wanted.name, "audit": audit}
    try:
        own = values(reply := reply_to(wanted, peek))
    except Problem as problem:
        return _not_found(str(problem), shared | {"as_of": peek.cluster.now})
    keys = {wanted.name, *(key for job in own["jobs"] for key in (job.job, *job.pods))}
    findings = [
        finding for finding in audit.findings if finding.object in keys or not keys.isdisjoint(finding.blocks)
    ]
    return rendered(
        template,
        waiting_jobs={ref.key for ref in reply.work.jobs},
        queues={queue.name: queue for queue in reply.work.queues},
        findings=findings[:_MOST_FINDINGS],
        as_of=reply.work.cluster.now,
        **own,
        **shared,
    )


def _not_found(why: str, values: dict[str, Any]) -> Body:
    """A link in a ticket is often opened after the wait has ended."""
    return rendered("not_found.html", why=why, **values)._replace(status=HTTPStatus.NOT_FOUND)
