"""One GET request to a port on a pod's own loopback address, through `pods/portforward`."""

import re
from collections.abc import AsyncIterator
from http import HTTPStatus

import aiohttp

from schedrift.cluster.api import Api, Refused
from schedrift.cluster.api_resources import PODS
from schedrift.model import Problem

_DATA, _ERROR = 0, 1
_LONGEST_HEAD = 64 << 10


async def forwarded_get(api: Api, pod: str, port: int, path: str) -> AsyncIterator[bytes]:
    """Yields the body. With HTTP/1.0 it is not chunked, and ends with the connection."""
    head: bytes | None = b""
    async for data in _exchange(api, pod, port, f"GET {path} HTTP/1.0\r\nHost: localhost\r\n\r\n".encode()):
        if head is None:
            yield data
            continue
        head, has_ended, body = (head + data).partition(b"\r\n\r\n")
        if has_ended or len(head) > _LONGEST_HEAD:
            if not (status := re.match(rb"HTTP/1\.[01] (\d{3})", head)):
                raise Problem(f"port {port} of {pod} does not speak HTTP")
            if int(status[1]) != HTTPStatus.OK:
                raise Refused(int(status[1]), f"{pod} answered {path} with {int(status[1])}")
            head = None
            yield body
    if head is not None:
        raise Problem(f"port {port} of {pod} gave no answer")


async def _exchange(api: Api, pod: str, port: int, request: bytes) -> AsyncIterator[bytes]:
    opened: set[int] = set()
    try:
        async with api.channels(f"{PODS.path(pod)}/portforward", [("ports", str(port))]) as socket:
            await socket.send_bytes(bytes([_DATA]) + request)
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
