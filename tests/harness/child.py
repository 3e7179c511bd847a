"""A child process that logs to a file."""

import contextlib
import functools
import os
import signal
import subprocess

import psutil

from tests.harness import programs
from tests.harness.waiting import eventually


class Child:
    """With `isolated`, it is PID 1 of a namespace of its own, as in a container."""

    def __init__(self, command, log_file, *, env=None, isolated=False):
        self.command = [str(word) for word in command]
        self.log_file = log_file
        self.isolated = isolated
        self._env = os.environ | {name: str(value) for name, value in (env or {}).items()}
        self.start()

    def start(self):
        wrapper = _unshare() if self.isolated else []
        with self.log_file.open("ab") as log:
            self._popen = subprocess.Popen(
                [*wrapper, *self.command], stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=self._env
            )
        self.process = psutil.Process(self._popen.pid)
        if self.isolated:
            (self.process,) = self.wait_for(self.process.children, "its namespace")

    @property
    def pid(self):
        """As the host sees it."""
        return self.process.pid

    @property
    def running(self):
        return self._popen.poll() is None

    @property
    def log(self):
        return self.log_file.read_text(errors="replace")

    def wait_for(self, probe, what, timeout=90):
        """Like `eventually`, but gives up as soon as the child exits, and shows its log."""
        try:
            outcome = eventually(lambda: not self.running or probe(), timeout=timeout, what=what)
            assert self.running, f"exited with {self._popen.returncode} before {what}"
        except AssertionError as error:
            raise RuntimeError(f"{self.log_file.stem}: {error}\n{self.log[-3000:]}") from None
        return outcome

    def send(self, signal_number):
        with contextlib.suppress(psutil.NoSuchProcess):
            self.process.send_signal(signal_number)

    def stop(self, timeout=15):
        """SIGTERM, then SIGKILL if that was not enough. Returns the exit code."""
        self.send(signal.SIGTERM)
        try:
            return self._popen.wait(timeout)
        except subprocess.TimeoutExpired:
            return self.kill()

    def kill(self):
        self.send(signal.SIGKILL)
        return self._popen.wait()


@functools.cache
def _unshare():
    command = [programs.system("unshare"), "--pid", "--fork", "--kill-child", "--mount-proc"]
    if os.geteuid() != 0:
        command += ["--user", "--map-root-user"]
    trial = subprocess.run([*command, "true"], capture_output=True, text=True)
    if trial.returncode:
        programs.unavailable(f"needs PID namespaces: {trial.stderr.strip()}")
    return command
