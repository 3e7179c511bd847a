"""One running scheduler, and the few things that a dump needs done beside it."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AbstractAsyncContextManager
from signal import Signals
from typing import Protocol

from schedrift.model import Command, Problem


class NotSent(Problem):
    """The signal surely did not go out. After any other failure it may have."""


class Target(Protocol):
    name: str
    # This changes when the scheduler restarts.
    incarnation: str
    command: Command
    # The scheduler started this many seconds ago.
    age: float

    async def send(self, signal: Signals) -> None: ...

    async def has_crashed(self) -> bool: ...

    async def dump_files(self) -> set[str]:
        """The names in the folder to which the scheduler writes dumps."""

    async def is_writing(self, name: str) -> bool: ...

    def contents(self, name: str) -> AsyncGenerator[bytes, None]: ...

    async def remove(self, name: str) -> None: ...

    def log(self) -> AbstractAsyncContextManager[AsyncIterator[bytes]]:
        """What the scheduler logs from now on, with an empty chunk whenever it is quiet for a moment."""
