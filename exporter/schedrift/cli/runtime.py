"""The process itself: how it is stopped, and how its interpreter is set up."""

import ctypes
import gc
import platform
import sys
from functools import cache

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8


class Stopped(Exception):  # noqa: N818
    """The process received SIGTERM."""


def defer_full_collections() -> None:
    """By default they take a tenth of an audit, and each stalls scrapes for 0.1 s at 150,000 pods.

    An audit must therefore leave no reference cycle.
    """
    gc.set_threshold(700, 10, 2000)


@cache
def exempt_from_collections() -> None:
    """This acts once. What the first audit leaves is most of the heap, and reference counts alone free it."""
    gc.collect()
    gc.freeze()


def tune_runtime() -> None:
    """For a process that holds a large cluster for months, and is scraped meanwhile."""
    # A scrape waits this long for the interpreter at each of its system calls while an audit runs.
    sys.setswitchinterval(0.0005)
    if glibc := _glibc():
        # With an arena for each thread, an audit could not reuse the memory that a parser has freed.
        glibc.mallopt(_M_ARENA_MAX, 1)
        # Left to itself this limit rises, and a large buffer then stays resident after its use.
        glibc.mallopt(_M_MMAP_THRESHOLD, 1 << 20)


def return_free_memory() -> None:
    """Python's own objects cannot use what the C heap has free, as it has after a dump."""
    if glibc := _glibc():
        glibc.malloc_trim(0)


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
