"""Follows a scheduler's log from just before our signal, so that rotation cannot take the dump's start."""

import asyncio
import contextlib
import glob
import os
from collections.abc import AsyncIterator
from pathlib import Path
from typing import BinaryIO

import aiohttp

from schedrift.cluster.api import Api
from schedrift.cluster.api_resources import PODS
from schedrift.model import Pod, Problem
from schedrift.text.stream import CHUNK

_FILE_QUIET, _STREAM_QUIET = 0.02, 0.25


@contextlib.asynccontextmanager
async def follow_file(pattern: str) -> AsyncIterator[AsyncIterator[bytes]]:
    """Follows the file that was written last, of those that match."""
    with contextlib.ExitStack() as files:

        async def chunks(file: BinaryIO) -> AsyncIterator[bytes]:
            while True:
                yield (chunk := file.read(CHUNK))
                if chunk:
                    continue
                await asyncio.sleep(_FILE_QUIET)
                with contextlib.suppress(OSError):  # In mid-rotation there may be no file.
                    latest, opened = path.stat(), os.fstat(file.fileno())
                    if opened.st_size < file.tell():
                        file.seek(0)
                    elif opened.st_size == file.tell() and not os.path.samestat(latest, opened):
                        file = files.enter_context(path.open("rb"))

        try:
            matches = map(Path, glob.glob(pattern))  # noqa: PTH207 (Path.glob takes no absolute pattern)
            path = max(matches, key=lambda file: file.stat().st_mtime, default=Path(pattern))
            first = files.enter_context(path.open("rb"))
            first.seek(0, os.SEEK_END)
        except OSError as error:
            raise Problem(f"cannot read the log {pattern}: {error.strerror}") from None
        yield chunks(first)


@contextlib.asynccontextmanager
async def follow_pod(api: Api, pod: Pod) -> AsyncIterator[AsyncIterator[bytes]]:
    container = {"container": pod.component.main.container} if pod.component and pod.component.main else {}
    path = f"{PODS.path(pod.key)}/log"
    async with api.open(path, "log", silence=None, follow="true", tailLines=0, **container) as response:
        # The kubelet can send its headers before it has found the end of the log.
        await asyncio.sleep(_STREAM_QUIET)
        yield _with_pauses(response.content)


async def _with_pauses(stream: aiohttp.StreamReader) -> AsyncIterator[bytes]:
    while not stream.at_eof():
        try:
            async with asyncio.timeout(_STREAM_QUIET):
                chunk = await stream.read(CHUNK)
        except TimeoutError:
            chunk = b""
        yield chunk
