"""The page at `/`."""

from jinja2 import Environment

from schedrift import __version__
from schedrift.audit.result import Audit
from schedrift.outputs.body import Body

_TEMPLATE = Environment(autoescape=True).from_string(
    "<!doctype html><title>schedrift</title><h1>schedrift {{ version }}</h1>"
    '<a href="{{ metrics }}">Metrics</a>'
    "<ul>{% for finding in audit.findings[:500] %}<li>{{ finding.message }}{% endfor %}</ul>"
)


def render(audit: Audit, metrics_path: str) -> Body:
    html = _TEMPLATE.render(audit=audit, metrics=metrics_path, version=__version__)
    return Body.of(html.encode(), "text/html; charset=utf-8")
