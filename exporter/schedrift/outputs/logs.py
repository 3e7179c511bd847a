"""Log lines in logfmt or JSON, as other exporters write them."""

import json
import logging
import re

from schedrift.outputs.records import timestamp

_BARE = re.compile(r"[A-Za-z0-9_./:-]+")


class _Formatter(logging.Formatter):
    def __init__(self, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = timestamp(record.created)
        fields = {"time": time, "level": record.levelname.lower(), "msg": record.getMessage()}
        fields |= {name: str(getattr(record, name)) for name in ("source", "kind") if hasattr(record, name)}
        if record.exc_info:
            fields["trace"] = self.formatException(record.exc_info)
        if self._as_json:
            return json.dumps(fields)
        return " ".join(
            f"{name}={value if _BARE.fullmatch(value or '') else json.dumps(value)}"
            for name, value in fields.items()
        )


def set_up_logging(level: str, form: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(as_json=form == "json"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("schedrift").setLevel(level.upper())
