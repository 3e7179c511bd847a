"""One request to a port on a pod's own loopback address, through `pods/portforward`."""

import contextlib
import re
from collections.abc import AsyncGenerator, AsyncIterator
from http import HTTPStatus

import aiohttp

from schedrift.cluster.api import Api, Refused
from schedrift.cluster.api_resources import PODS
from schedrift.model import Problem

_DATA, _ERROR = 0, 1
_LONGEST_HEAD, _LONGEST_MESSAGE = 64 << 10, 16 << 10


async def forwarded_request(
    api: Api, pod: str, port: int, path: str, sent: bytes | None = None
) -> AsyncIterator[bytes]:
    """Yields the body. With HTTP/1.0 it is not chunked, and ends with the connection."""
    method, length = ("GET", "") if sent is None else ("POST", f"Content-Length: {len(sent)}\r\n")
    request = f"{method} {path} HTTP/1.0\r\nHost: localhost\r\n{length}\r\n".encode() + (sent or b"")
    async with contextlib.aclosing(_exchange(api, pod, port, request)) as answer:
        start = b""
        while b"\r\n\r\n" not in start and len(start) <= _LONGEST_HEAD:
            if not (data := await anext(answer, b"")):
                raise Problem(f"port {port} of {pod} gave no answer")
            start += data
        head, _, body = start.partition(b"\r\n\r\n")
        if not (status := re.match(rb"HTTP/1\.[01] (\d{3})", head)):
            raise Problem(f"port {port} of {pod} does not speak HTTP")
        if (code := int(status[1])) != HTTPStatus.OK:
            words = (body or await anext(answer, b""))[:300].decode(errors="replace").strip()
            raise Refused(code, f"{pod} answered {path} with {code}{': ' if words else ''}{words}")
        yield body
        received = len(body)
        async for data in answer:
            received += len(data)
            yield data
    if (stated := re.search(rb"(?im)^content-length: *(\d{1,15})", head)) and received < int(stated[1]):
        raise Problem(f"the answer of {pod} is cut off")


async def _exchange(api: Api, pod: str, port: int, request: bytes) -> AsyncGenerator[bytes, None]:
    opened: set[int] = set()
    try:
        async with api.channels(f"{PODS.path(pod)}/portforward", [("ports", str(port))]) as socket:
            for start in range(0, len(request), _LONGEST_MESSAGE):
                await socket.send_bytes(bytes([_DATA]) + request[start : start + _LONGEST_MESSAGE])
            async for message in socket:
                if message.type is not aiohttp.WSMsgType.BINARY or not message.data:
                    continue
                # The first message of each channel only repeats the port.
                channel = message.data[0]
                data = message.data[1 if channel in opened else 3 :]
                opened.add(channel)
                if data and channel == _ERROR:
                    raise Problem(f"cannot reach port {port} of {pod}: {data[:500].decode(errors='replace')}")
                if data:
                    yield data
    except Refused as refused:
        hint = ": it needs get and create on pods/portforward" * (refused.status == HTTPStatus.FORBIDDEN)
        raise Problem(f"forwarding a port of {pod} was refused with status {refused.status}{hint}") from None
