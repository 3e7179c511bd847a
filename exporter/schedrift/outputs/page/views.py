"""The pages of one job, pod, node, queue or manifest. All but the last are at a URL that can be sent on."""

from http import HTTPStatus
from shlex import join
from typing import Any

from schedrift.explain.holdings import Holdings
from schedrift.explain.sight import OTHERS
from schedrift.explain.wanted import Wanted
from schedrift.model import Cluster, Problem, total_requests
from schedrift.outputs import preemption_words
from schedrift.outputs.body import Body
from schedrift.outputs.page.links import Links
from schedrift.outputs.page.plain_words import given_name
from schedrift.outputs.page.rendering import rendered
from schedrift.outputs.question import Question

_MOST_ROWS = 300
_MOST_FINDINGS = _MOST_JOBS = 10


def work(question: Question, *, is_job: bool) -> Body:
    """A link in a ticket is often opened after the wait has ended, so work that runs has a view too."""
    key, cluster = question.parameters["key"], question.peek.cluster
    is_lone_pod = is_job and key in cluster.pods and cluster.pods[key].is_pending
    try:
        return _waiting(question, Wanted(key, is_job=is_job))
    except Problem as problem:
        if is_lone_pod and question.sight.shows(key):
            return work(question, is_job=False)
        wanted = Wanted(key, is_job=is_job, namespaces=question.namespaces)
        if not (found := Holdings(cluster, question.peek.schedulers).running(wanted)):
            return _not_found(question, 2, key, str(problem))
    holder, pods = found
    placed = sorted((pod for pod in pods if pod.uses_room), key=lambda pod: pod.key)
    return _view(
        question, "running.html", 2, key, holder=holder, pods=placed[:_MOST_ROWS], pod_count=len(placed)
    )


def _waiting(question: Question, wanted: Wanted) -> Body:
    reply, key = question.reply(wanted), wanted.name or ""
    answer = next(reply.answers(), None)
    if not (answer or reply.jobs):
        raise Problem(preemption_words.preempted(reply.preempted[0]))
    jobs = [*filter(None, [answer.job])] if answer else reply.jobs[:_MOST_JOBS]
    keys = {key, *(one for job in jobs for one in (job.job, *job.pods))}
    findings = (
        one for one in question.audit.findings if one.object in keys or not keys.isdisjoint(one.blocks)
    )
    names = {job.queue for job in jobs}
    return _view(
        question,
        "pod.html" if answer else "job.html",
        2,
        key,
        cluster=reply.work.cluster,
        answer=answer,
        jobs=jobs,
        queues={
            queue.name: question.sight(queue)
            for queue in reply.work.queues
            if queue.name in names and question.sight.shows_queue(queue.name)
        },
        findings=[*findings][:_MOST_FINDINGS],
        command=join(["schedrift", "explain", *["--job"] * (not answer), key]),
    )


def node(question: Question) -> Body:
    name, cluster, sight = question.parameters["name"], question.peek.cluster, question.sight
    if name not in cluster.nodes:
        return _not_found(question, 1, name, f"there is no node {name}")
    pods = [pod for pod in cluster.pods.values() if pod.node == name and pod.uses_room]
    own = sorted((pod for pod in pods if sight.shows(pod.key)), key=lambda pod: pod.key)
    of_others = total_requests(pod for pod in pods if not sight.shows(pod.key))
    return _view(
        question,
        "node.html",
        1,
        name,
        node=cluster.nodes[name],
        requested=total_requests(pods),
        pods=own[:_MOST_ROWS],
        pod_count=len(pods),
        others={OTHERS: {one: of_others[one] for one in of_others if one in cluster.nodes[name].allocatable}}
        if of_others
        else {},
        findings=[finding for finding in question.audit.findings if finding.node == name][:_MOST_FINDINGS],
    )


def queue(question: Question) -> Body:
    name = question.parameters["name"]
    children = [one for one in question.audit.queues if one.parent == name][:_MOST_ROWS]
    try:
        reports = question.queues(name)
    except Problem as problem:
        if not children:
            return _not_found(question, 1, name, str(problem))
        reports = []
    command = join(["schedrift", "queues", *[name] * bool(reports)])
    return _view(
        question,
        "queue.html",
        1,
        name,
        cluster=question.cluster,
        reports=reports,
        children=children,
        command=command,
    )


def forecast(question: Question) -> Body:
    forecasts, problem = [], ""
    try:
        forecasts = question.forecasts() if question.body else []
    except Problem as raised:
        problem = str(raised)
    sent = {"manifest": question.body.decode(), "namespace": question.parameters.get("namespace", "")}
    return _view(
        question,
        "forecast.html",
        0,
        "Try a manifest",
        cluster=question.cluster,
        forecasts=forecasts,
        problem=problem,
        sent=sent,
    )


def _not_found(question: Question, depth: int, name: str, why: str) -> Body:
    return _view(question, "not_found.html", depth, name, why=why)._replace(status=HTTPStatus.NOT_FOUND)


def _view(
    question: Question, template: str, depth: int, name: str, cluster: Cluster | None = None, **values: Any
) -> Body:
    """`depth` counts the folders in the view's path."""
    shown, audit = cluster or question.peek.cluster, question.audit

    owners = {given_name(one) for job in values.get("jobs", ()) for one in job.ending or ()}

    def is_work(key: str) -> bool:
        kinds = (objects for kind, objects in shown.custom_objects.items() if kind in question.job_kinds)
        return question.sight.shows(key) and any(key in keys for keys in (owners, shown.pods, *kinds))

    links = Links("/".join([".."] * depth) or ".", shown.nodes, audit.queue_names, is_work)
    return rendered(template, links=links, name=name, audit=audit, as_of=shown.now, **values)
