"""The page at `/`: one bounded document that needs nothing but itself."""

from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from schedrift import __version__
from schedrift.audit.result import Audit
from schedrift.model.words import count, some
from schedrift.outputs.body import Body
from schedrift.outputs.document import timestamp
from schedrift.outputs.page import assets, wording
from schedrift.outputs.page.listing import list_findings, list_waiting
from schedrift.outputs.page.node_map import Mentions, map_nodes
from schedrift.outputs.page.verdict import judge

_TEMPLATES = Environment(
    loader=PackageLoader(__name__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters.update(
    anchor=wording.anchor,
    clipped=wording.clipped,
    counted=count,
    fields=wording.fields,
    grouped="{:,}".format,
    some=some,
    timestamp=timestamp,
)


def render(audit: Audit, metrics_path: str) -> Body:
    verdict, findings = judge(audit), list_findings(audit.findings)
    html = _TEMPLATES.get_template("page.html").render(
        audit=audit,
        verdict=verdict,
        findings=findings,
        waiting=list_waiting(audit.waiting),
        nodes=map_nodes(audit, findings, is_complete=verdict.is_complete),
        mentions=Mentions(audit),
        assets=assets,
        version=__version__,
        # The link is relative, since kubectl proxy serves the page under a prefix.
        metrics_link=f".{quote(metrics_path)}",
    )
    headers = {"Content-Security-Policy": assets.POLICY, "Referrer-Policy": "no-referrer"}
    return Body.of(html.encode(errors="replace"), "text/html; charset=utf-8", headers)
