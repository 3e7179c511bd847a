"""The page at `/`: one bounded document that needs nothing but itself."""

from urllib.parse import quote

from schedrift.audit.result import Audit
from schedrift.outputs.body import Body
from schedrift.outputs.page.links import Links
from schedrift.outputs.page.listing import list_findings, list_jobs, list_queues, list_waiting
from schedrift.outputs.page.node_map import Mentions, map_nodes
from schedrift.outputs.page.rendering import rendered
from schedrift.outputs.page.verdict import judge


def render(audit: Audit, metrics_path: str) -> Body:
    verdict, findings = judge(audit), list_findings(audit.findings)
    jobs = audit.waiting_jobs
    named = {
        key
        for job in jobs
        for key in (job.job, *(one for blocker in job.blockers for one in blocker.holders))
    }
    named.update(pod.pod for pod in audit.waiting)
    return rendered(
        "page.html",
        links=Links(".", {*audit.nodes}, audit.queue_names, named.__contains__),
        audit=audit,
        verdict=verdict,
        findings=findings,
        jobs=list_jobs(audit.waiting_jobs),
        queues=list_queues(audit.queues),
        waiting=list_waiting(audit.waiting),
        nodes=map_nodes(audit, findings, is_complete=verdict.is_complete),
        mentions=Mentions(audit),
        metrics_link=f".{quote(metrics_path)}",
    )
