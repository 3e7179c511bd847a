"""The exporter's routes. Each answer is made once for an audit, off the event loop."""

import asyncio
from collections.abc import Callable
from functools import partial

from aiohttp import web
from aiohttp.typedefs import Handler

from schedrift.audit.auditor import Peek
from schedrift.audit.poller import AuditStats
from schedrift.audit.result import Audit
from schedrift.model import Problem
from schedrift.outputs import document, page
from schedrift.outputs.body import Body
from schedrift.outputs.catalog import MetricInputs
from schedrift.outputs.explain_route import explained
from schedrift.outputs.exposition import Exposition
from schedrift.outputs.job_series import JobGauges
from schedrift.outputs.page import views
from schedrift.outputs.preemption_series import PreemptionCounters
from schedrift.outputs.questions import Questions
from schedrift.outputs.routes import AUDIT_PATH, EXPLAIN_PATH
from schedrift.outputs.server import application, not_ready

_MOST_IN_JSON = 2000


class Site:
    def __init__(self, metrics_path: str, stats: AuditStats, most_findings: int) -> None:
        self._stats, self._most_findings, self._metrics_path = stats, most_findings, metrics_path
        self._audit: Audit | None = None
        self._exposition = Exposition.of(MetricInputs(Audit(()), stats, most_findings))
        self._job_gauges = JobGauges()
        self._preemptions = PreemptionCounters()
        self._bodies: dict[object, asyncio.Task[Body]] = {}
        self.app = application(lambda: self._audit is not None)
        routes = {"/": self._on_demand(self._page), AUDIT_PATH: self._on_demand(self._json)}
        if (
            not metrics_path.startswith("/")
            or metrics_path in (*routes, EXPLAIN_PATH, "/healthz", "/readyz")
            or "{" in metrics_path
        ):
            raise Problem(f"{metrics_path!r} cannot be the path of the metrics")
        handlers = {**routes, metrics_path: self._metrics}.items()
        self.app.add_routes(web.get(path, handler) for path, handler in handlers)

    def answer_questions(self, questions: Questions) -> None:
        def add(path: str, render: Callable[[web.Request, Audit, Peek], Body]) -> None:
            async def handle(request: web.Request) -> web.Response:
                if self._audit is None:
                    return not_ready()
                return (await questions.answer(partial(render, request, self._audit))).response(request)

            self.app.router.add_get(path, handle)

        add(EXPLAIN_PATH, lambda request, _, peek: explained(request.query, peek))
        add("/jobs/{key:[^/]+/[^/]+}", lambda request, *rest: views.job(request.match_info["key"], *rest))
        add("/pods/{key:[^/]+/[^/]+}", lambda request, *rest: views.pod(request.match_info["key"], *rest))
        add("/nodes/{name}", lambda request, *rest: views.node(request.match_info["name"], *rest))

    async def publish(self, audit: Audit) -> None:
        exposition = await asyncio.to_thread(self._exposition_of, audit)
        self._audit, self._exposition, self._bodies = audit, exposition, {}

    def _exposition_of(self, audit: Audit) -> Exposition:
        paging = audit.unaccepted
        accepted = len(audit.findings) - len(paging.findings)
        series = self._job_gauges.update(paging), self._preemptions.update(paging)
        return Exposition.of(MetricInputs(paging, self._stats, self._most_findings, accepted, *series))

    async def _metrics(self, request: web.Request) -> web.Response:
        return self._exposition.for_client(request.headers.get("Accept", "")).response(request)

    def _on_demand(self, render: Callable[[Audit], Body]) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            if self._audit is None:
                return not_ready()
            if render not in self._bodies:
                self._bodies[render] = asyncio.create_task(asyncio.to_thread(render, self._audit))
            return (await asyncio.shield(self._bodies[render])).response(request)

        return handle

    def _json(self, audit: Audit) -> Body:
        return Body.of(document.dumps(document.audit_document(audit, _MOST_IN_JSON)), "application/json")

    def _page(self, audit: Audit) -> Body:
        return page.render(audit, self._metrics_path)
