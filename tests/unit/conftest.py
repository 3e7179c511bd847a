import asyncio

import pytest

from tests.unit.fakes import FakeClock


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture(autouse=True)
def _no_threads(monkeypatch):
    """Work in a thread would end at a time that the test does not control."""

    async def here(work, *arguments):
        return work(*arguments)

    monkeypatch.setattr(asyncio, "to_thread", here)
