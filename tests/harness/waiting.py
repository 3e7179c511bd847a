"""Polling, for what real processes do in their own time."""

import time


def eventually(probe, *expected, timeout=30, every=0.1, what=None):
    """Polls until `probe()` is true or, if a value is given, equals it. Returns its last result.

    A failed assertion or connection inside the probe counts as "not yet".
    """
    deadline = time.monotonic() + timeout
    while True:
        try:
            seen = probe()
        except (AssertionError, OSError) as error:
            seen = error
        else:
            if (seen in expected) if expected else seen:
                return seen
        if time.monotonic() > deadline:
            wanted = repr(expected[0]) if expected else "true"
            raise AssertionError(f"{what or _origin(probe)} was not {wanted} in {timeout} s; last: {seen!r}")
        time.sleep(every)


def consistently(probe, expected, *, seconds, every=0.1):
    """Asserts that `probe()` equals `expected` at every look for that long."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        seen = probe()
        assert seen == expected, f"{_origin(probe)} became {seen!r}, not {expected!r}"
        time.sleep(every)


def _origin(probe):
    code = getattr(probe, "__code__", None)
    return f"{code.co_name} at {code.co_filename}:{code.co_firstlineno}" if code else repr(probe)
