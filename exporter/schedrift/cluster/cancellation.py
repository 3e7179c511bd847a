"""Keeps a stop from cutting short the work that removes what we wrote."""

import asyncio
from collections.abc import Awaitable


async def run_to_end(work: Awaitable[None]) -> None:
    """If the caller is cancelled meanwhile, that takes effect once `work` has ended."""
    running = asyncio.ensure_future(work)
    try:
        await asyncio.shield(running)
    finally:
        await asyncio.wait([running])
