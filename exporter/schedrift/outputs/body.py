import gzip
from collections.abc import Mapping
from typing import NamedTuple

from aiohttp import web


class Body(NamedTuple):
    """An answer that is ready to be sent, plain or compressed."""

    plain: bytes
    compressed: bytes
    headers: Mapping[str, str]
    status: int = 200

    @classmethod
    def of(cls, content: bytes, content_type: str, headers: Mapping[str, str] | None = None) -> "Body":
        always = {
            "Content-Type": content_type,
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "no-store",
        }
        return cls(content, gzip.compress(content, 3, mtime=0), {**always, **(headers or {})})

    def response(self, request: web.Request) -> web.Response:
        if "gzip" in request.headers.get("Accept-Encoding", ""):
            headers = {**self.headers, "Content-Encoding": "gzip"}
            return web.Response(body=self.compressed, status=self.status, headers=headers)
        return web.Response(body=self.plain, status=self.status, headers=self.headers)
