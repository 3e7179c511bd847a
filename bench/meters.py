"""Measuring a process from outside."""

import contextlib
import os
import re
import threading
import time
from pathlib import Path

import psutil
import urllib3

# Waits here are bounded only so that a broken run ends.
PATIENCE = 1800


class PeakMemory:
    """A context manager. `bytes` is the most that a process and its children held resident at once."""

    def __init__(self, process):
        self.bytes = 0
        self._process = process
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()
        # The kernel's own mark also has the peaks between our samples.
        self.bytes = max(self.bytes, high_water_mark(self._process))

    def _watch(self):
        while not self._stop.wait(0.1):
            self.bytes = max(self.bytes, resident(self._process))


def resident(process):
    total = 0
    with contextlib.suppress(psutil.NoSuchProcess):
        for member in (process, *process.children(recursive=True)):
            total += member.memory_info().rss
    return total


def high_water_mark(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024


def cpu_seconds(process):
    times = process.cpu_times()
    return times.user + times.system + times.children_user + times.children_system


def lower_priority(process):
    """For a program that would have a machine of its own, and here must not take the measured one's core."""
    for thread in process.threads():
        os.setpriority(os.PRIO_PROCESS, thread.id, 10)


def wait_until_idle(process, share=0.05):
    """Returns the moment from which it used less than that share of a core for a second."""
    deadline = time.monotonic() + PATIENCE
    while (since := time.monotonic()) < deadline:
        before = cpu_seconds(process)
        for _ in range(10):
            time.sleep(0.1)
            if cpu_seconds(process) - before >= share:
                break
        else:
            return since
    raise TimeoutError(f"{process.name()} never came to rest")


class Scraper:
    """Reads an endpoint over one kept connection, as Prometheus does, and keeps none of it."""

    def __init__(self, url, **pool_options):
        self._pool = urllib3.connection_from_url(url, timeout=PATIENCE, retries=False, **pool_options)
        self._path = urllib3.util.parse_url(url).path

    def chunks(self, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        response = self._pool.request("GET", self._path, headers=headers, preload_content=False)
        if response.status != 200:
            raise RuntimeError(f"{self._path} answered {response.status}")
        return response.stream(1 << 20)

    def seconds(self):
        start = time.perf_counter()
        for _ in self.chunks():
            pass
        return time.perf_counter() - start


def occurrences(needle, chunks):
    count, tail = 0, b""
    for chunk in chunks:
        joined = tail + chunk
        count += joined.count(needle)
        tail = joined[-len(needle) + 1 :]
    return count
