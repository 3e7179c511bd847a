"""Takes a write back, and does not give up at the first failure."""

import asyncio
from collections.abc import Awaitable, Callable

from schedrift.model import Problem

# These add up to half a minute, which outlasts a restart of an API server or of a webhook.
_PAUSES = (0, 0.1, 0.4, 1, 2, 4, 7, 7, 8)


class NotUndone(Problem):
    """Something of ours may still be in the cluster, so no more writes of its kind are made."""

    def __init__(self, kind: str, left: str, cause: Problem) -> None:
        super().__init__(f"{left}: {cause}")
        self.kind, self.left = kind, left


async def retry(undo: Callable[[], Awaitable[None]], kind: str, left: str) -> None:
    """`undo` must first read what there is to undo, since a write can be stored though its answer is lost."""
    for pause in _PAUSES:
        await asyncio.sleep(pause)
        try:
            return await undo()
        except Problem as problem:
            cause = problem
    raise NotUndone(kind, left, cause)
