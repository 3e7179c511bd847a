"""Asks an exporter at its URL. aiohttp would take longer to import than the exporter takes to answer."""

import contextlib
import re
import ssl
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit

from schedrift.cli.options import RemoteOptions
from schedrift.cluster.credentials import client_tls
from schedrift.cluster.proxies import is_loopback
from schedrift.model import Problem
from schedrift.sources.config import read_token
from schedrift.sources.token_tls import trusting_holders_of

LARGEST_ANSWER = 256 << 20
_SILENCE_SECONDS = 30


def is_url(address: str) -> bool:
    return re.fullmatch(r"https?://[^/?#@\s]+[^?#\s]*", address) is not None


def ask(server: RemoteOptions, path: str, body: bytes | None = None) -> bytes:
    """No redirect is followed, since it could take the token elsewhere."""
    name = server.address or ""
    token = read_token(server.token_file) if server.token_file else ""
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    try:
        with contextlib.closing(_connection(name, server.ca_file, token)) as connection:
            method, prefix = "GET" if body is None else "POST", urlsplit(name).path.rstrip("/")
            connection.request(method, prefix + path, body, headers)
            response = connection.getresponse()
            content = response.read(LARGEST_ANSWER + 1)
    except TimeoutError:
        raise Problem(f"{name} does not answer") from None
    except (OSError, HTTPException, ValueError) as error:
        raise Problem(f"cannot reach {name}: {error}") from None
    if response.status != HTTPStatus.OK:
        words = content[:600].decode(errors="replace").strip()
        raise Problem(f"{name} answered {response.status} {response.reason}{': ' if words else ''}{words}")
    require_within_limit(len(content), name)
    if response.length:
        raise Problem(f"the answer of {name} is cut off")
    return content


def require_within_limit(size: int, name: str) -> None:
    if size > LARGEST_ANSWER:
        raise Problem(f"the answer of {name} is past the limit of {LARGEST_ANSWER >> 20} MiB")


def _connection(address: str, ca_file: str, token: str) -> HTTPConnection:
    url = urlsplit(address)
    if url.scheme == "http":
        if token and not is_loopback(url.hostname or ""):
            raise Problem(f"{address} is sent no token in the clear: give --server an https:// URL")
        return HTTPConnection(url.netloc, timeout=_SILENCE_SECONDS)
    try:
        tls = client_tls(ca_file or None, verify=True)
    except OSError as error:
        raise Problem(f"cannot use {ca_file} as a CA file: {error.strerror}") from None
    try:
        return _verified(url.netloc, tls)
    except ssl.SSLCertVerificationError:
        if token and not ca_file:
            with contextlib.suppress(ssl.SSLCertVerificationError):
                return _verified(url.netloc, trusting_holders_of(token))
        raise


def _verified(host_and_port: str, tls: ssl.SSLContext) -> HTTPSConnection:
    connection = HTTPSConnection(host_and_port, timeout=_SILENCE_SECONDS, context=tls)
    connection.connect()
    return connection
