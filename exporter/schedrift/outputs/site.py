"""The exporter's routes. What an operator gets of an audit is made once, and nothing on the event loop."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable
from functools import partial
from urllib.parse import parse_qsl

from aiohttp import web

from schedrift.audit.auditor import Peek
from schedrift.audit.poller import AuditStats
from schedrift.audit.result import Audit
from schedrift.manifests.documents import MOST_BYTES
from schedrift.model import Problem
from schedrift.outputs import api_routes, document, page
from schedrift.outputs.body import Body
from schedrift.outputs.catalog import MetricInputs
from schedrift.outputs.drift_costs import DriftCosts
from schedrift.outputs.exposition import Exposition
from schedrift.outputs.guard import tenant_of
from schedrift.outputs.job_series import JobGauges
from schedrift.outputs.page import views
from schedrift.outputs.preemption_series import PreemptionCounters
from schedrift.outputs.question import Question
from schedrift.outputs.routes import AUDIT_PATH, EXPLAIN_PATH, FORECAST_PATH, QUEUES_PATH
from schedrift.outputs.server import application, not_ready
from schedrift.outputs.tenant_audit import as_seen, sight_of
from schedrift.outputs.turns import Turns

_MOST_IN_JSON = 2000
_SECONDS_TO_SEND, _MOST_FIELDS = 20, 8
_FORM_PATH = "/forecast"
_QUESTIONS = (
    ("GET", EXPLAIN_PATH, api_routes.explained),
    ("GET", QUEUES_PATH, api_routes.queues),
    ("POST", FORECAST_PATH, api_routes.forecast),
    ("GET", "/jobs/{key:[^/]+/[^/]+}", partial(views.work, is_job=True)),
    ("GET", "/pods/{key:[^/]+/[^/]+}", partial(views.work, is_job=False)),
    ("GET", "/nodes/{name}", views.node),
    ("GET", "/queues/{name}", views.queue),
    ("GET", _FORM_PATH, views.forecast),
    ("POST", _FORM_PATH, views.forecast),
)
_Answerer = Callable[[web.Request, Audit, frozenset[str] | None, str | None], Awaitable[Body]]


class Site:
    def __init__(
        self, metrics_path: str, stats: AuditStats, most_findings: int, peek: Callable[[], Awaitable[Peek]]
    ) -> None:
        self._stats, self._most_findings, self._metrics_path = stats, most_findings, metrics_path
        self._audit: Audit | None = None
        self._exposition = Exposition.of(MetricInputs(Audit(()), stats, most_findings))
        self._job_gauges, self._preemptions, self._costs = JobGauges(), PreemptionCounters(), DriftCosts()
        self._bodies: dict[object, asyncio.Task[Body]] = {}
        self._peek, self._turns, self._tag = peek, Turns(), ""
        self.app = application(lambda: self._audit is not None)
        of_audits = {"/": self._page, AUDIT_PATH: self._json}
        taken = (*of_audits, *(path for _, path, _ in _QUESTIONS), "/healthz", "/readyz")
        if not metrics_path.startswith("/") or metrics_path in taken or "{" in metrics_path:
            raise Problem(f"{metrics_path!r} cannot be the path of the metrics")
        self.app.router.add_get(metrics_path, self._metrics)
        routes = [("GET", path, partial(self._of_audit, render)) for path, render in of_audits.items()]
        routes += ((method, path, partial(self._of_question, render)) for method, path, render in _QUESTIONS)
        self.app.add_routes(
            web.route(method, path, partial(self._handle, answer)) for method, path, answer in routes
        )

    async def publish(self, audit: Audit) -> None:
        exposition = await asyncio.to_thread(self._exposition_of, audit)
        self._audit, self._exposition, self._bodies, self._tag = audit, exposition, {}, f'"{uuid.uuid4()}"'

    def _exposition_of(self, audit: Audit) -> Exposition:
        paging = audit.unaccepted
        accepted = len(audit.findings) - len(paging.findings)
        series = self._job_gauges.update(paging), self._preemptions.update(paging), self._costs.update(paging)
        return Exposition.of(MetricInputs(paging, self._stats, self._most_findings, accepted, *series))

    async def _metrics(self, request: web.Request) -> web.Response:
        return self._exposition.for_client(request.headers.get("Accept", "")).response(request)

    async def _handle(self, answer: _Answerer, request: web.Request) -> web.Response:
        """An open page asks every few seconds, and gets a new answer only after a new audit."""
        if (audit := self._audit) is None:
            return not_ready()
        tag, (tenant, namespaces) = self._tag, await tenant_of(request, audit)
        if request.headers.get("If-None-Match") == tag:
            return web.Response(status=web.HTTPNotModified.status_code)
        response = (await answer(request, audit, namespaces, tenant)).response(request)
        response.headers["ETag"] = tag
        return response

    async def _of_audit(
        self,
        render: Callable[[Audit], Body],
        _: web.Request,
        audit: Audit,
        namespaces: frozenset[str] | None,
        tenant: str | None,
    ) -> Body:
        if tenant:
            async with self._turns.in_line(tenant) as line, self._turns.turn(line):
                return await asyncio.to_thread(lambda: render(as_seen(audit, sight_of(namespaces, audit))))
        if render not in self._bodies:
            self._bodies[render] = asyncio.create_task(asyncio.to_thread(render, self._audit or audit))
        return await asyncio.shield(self._bodies[render])

    async def _of_question(
        self,
        render: Callable[[Question], Body],
        request: web.Request,
        audit: Audit,
        namespaces: frozenset[str] | None,
        tenant: str | None,
    ) -> Body:
        async with self._turns.in_line(tenant) as line:
            parameters, body = await _sent(request)
            async with self._turns.turn(line):
                try:
                    peek = await self._peek()
                except Problem as problem:
                    why = "the cluster cannot be read" if tenant else problem
                    raise web.HTTPServiceUnavailable(text=f"{why}\n") from None
                try:
                    return await asyncio.to_thread(
                        render, Question(parameters, body, namespaces, audit, peek)
                    )
                except Problem as problem:
                    raise web.HTTPUnprocessableEntity(text=f"{problem}\n") from None

    def _json(self, audit: Audit) -> Body:
        return Body.of(document.dumps(document.audit_document(audit, _MOST_IN_JSON)), "application/json")

    def _page(self, audit: Audit) -> Body:
        return page.render(audit, self._metrics_path)


async def _sent(request: web.Request) -> tuple[dict[str, str], bytes]:
    """The parameters, and the manifest. A form spells each byte of that with up to three."""
    try:
        async with asyncio.timeout(_SECONDS_TO_SEND):
            body = await request.clone(client_max_size=3 * MOST_BYTES).read()
    except TimeoutError:
        raise web.HTTPRequestTimeout from None
    is_form = request.path == _FORM_PATH
    form = (
        dict(parse_qsl(body.decode(errors="replace"))) if is_form and body.count(b"&") < _MOST_FIELDS else {}
    )
    return {**request.query, **form, **request.match_info}, form.get(
        "manifest", ""
    ).encode() if is_form else body
