"""Load that goes on beside a measurement."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor


@contextlib.contextmanager
def in_background(work):
    """`work` is given an event, and must return once that is set. Its error is raised after the block."""
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        load = pool.submit(work, stop)
        try:
            yield
        finally:
            stop.set()
        load.result()
