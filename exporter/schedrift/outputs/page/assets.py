"""The inline style and script, and the Content-Security-Policy that admits only them."""

import hashlib
from base64 import b64encode
from importlib.resources import files

from markupsafe import Markup


def _joined(*names: str) -> Markup:
    folder = files(__package__) / "static"
    return Markup("\n".join((folder / name).read_text(encoding="utf-8") for name in names))


def _digest(text: str) -> str:
    return b64encode(hashlib.sha256(text.encode()).digest()).decode()


STYLE = _joined("theme.css", "page.css", "map.css", "jobs.css")
SCRIPT = _joined("ages.js", "copy.js", "filter.js", "map.js", "refresh.js", "start.js")
# An open page reloads whole when the server's style or script has changed.
EDITION = _digest(STYLE + SCRIPT)
POLICY = (
    f"default-src 'none'; style-src 'sha256-{_digest(STYLE)}'; "
    f"script-src 'sha256-{_digest(SCRIPT)}'; "
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
