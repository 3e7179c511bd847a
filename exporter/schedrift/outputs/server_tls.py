"""A server's certificate: the operator's, or one that it makes. Each follows its files as they change."""

import contextlib
import os
import secrets
import ssl
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path

from schedrift.model import Problem
from schedrift.sources.config import read_token


def from_files(cert_file: Path, key_file: Path) -> ssl.SSLContext:
    try:
        return _renewed(lambda: _loaded(cert_file, key_file, cert_file.stat().st_mtime))
    except OSError as error:
        raise Problem(f"cannot use {cert_file} and {key_file} for TLS: {error.strerror}") from None


def from_token(token_file: Path | None) -> ssl.SSLContext:
    """Whoever holds the token can verify this certificate. While there is no token, nobody can."""
    unknown_to_all = secrets.token_hex()

    def current() -> ssl.SSLContext:
        with contextlib.suppress(Problem):
            if token_file:
                return _issued(read_token(token_file))
        return _issued(unknown_to_all)

    return _renewed(current)


def _renewed(current: Callable[[], ssl.SSLContext]) -> ssl.SSLContext:
    def renew(connection: ssl.SSLObject, *_: object) -> None:
        with contextlib.suppress(OSError):  # In mid-renewal the two files may not match.
            connection.context = current()

    tls = current()
    tls.sni_callback = renew
    return tls


@lru_cache(maxsize=1)
def _loaded(cert_file: Path, key_file: Path, _written: float) -> ssl.SSLContext:
    return _context(cert_file, key_file)


@lru_cache(maxsize=1)
def _issued(token: str) -> ssl.SSLContext:
    # This import costs memory, which a server that is given its certificate need not pay.
    from schedrift.sources.certificates import issue

    pair = issue(token)
    with _as_file(pair.certificate) as cert_file, _as_file(pair.key) as key_file:
        return _context(cert_file, key_file)


def _context(cert_file: Path, key_file: Path) -> ssl.SSLContext:
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(cert_file, key_file)
    return tls


@contextlib.contextmanager
def _as_file(content: bytes) -> Iterator[Path]:
    """`ssl` takes a key only from a path, and a pod's root is read-only."""
    reading, writing = os.pipe()
    os.write(writing, content)
    os.close(writing)
    try:
        yield Path(f"/dev/fd/{reading}")
    finally:
        os.close(reading)
