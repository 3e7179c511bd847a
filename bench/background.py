"""Load that goes on beside a measurement."""

import contextlib
import threading


@contextlib.contextmanager
def in_background(work):
    """`work` is given an event, and must return once that is set at the end of the block."""
    stop = threading.Event()
    (thread := threading.Thread(target=work, args=(stop,))).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
