"""Fills a template, and gives the result the headers that every page has."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from schedrift import __version__
from schedrift.model.resources import number
from schedrift.model.words import count, some
from schedrift.outputs import forecast_words, job_words, pod_words, queue_text
from schedrift.outputs.body import Body
from schedrift.outputs.page import assets, plain_words, wording
from schedrift.outputs.records import timestamp

_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters.update(
    amounts=wording.amounts,
    anchor=wording.anchor,
    clipped=wording.clipped,
    counted=count,
    fields=wording.fields,
    grouped="{:,}".format,
    some=some,
    timestamp=timestamp,
)
_TEMPLATES.globals.update(
    assets=assets,
    forecast_words=forecast_words,
    job_words=job_words,
    number=number,
    plain_words=plain_words,
    pod_words=pod_words,
    queue_text=queue_text,
    version=__version__,
)


def rendered(template: str, **values: Any) -> Body:
    """Links must be relative, since kubectl proxy serves the pages under a prefix."""
    html = _TEMPLATES.get_template(template).render(values)
    headers = {"Content-Security-Policy": assets.POLICY, "Referrer-Policy": "no-referrer"}
    return Body.of(html.encode(errors="replace"), "text/html; charset=utf-8", headers)
