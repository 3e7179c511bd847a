"""A PID namespace of one test's own, like a pod that shares one. Only there is a process sought by name."""

from tests.harness import programs
from tests.harness.child import Child


def open_sandbox(plane):
    """Returns the command prefix that enters it."""
    pause = plane.spawn("pause", ["sleep", "infinity"], isolated=True)
    user = ["--user", "--preserve-credentials"] if pause.process.uids().effective else []
    return [str(programs.system("nsenter")), f"--target={pause.pid}", "--pid", "--mount", *user, "--"]


class Guest(Child):
    """A child that runs in the sandbox `within`, if one is given."""

    def __init__(self, *args, within=(), **options):
        self._within = list(within)
        super().__init__(*args, **options)

    def start(self):
        if self.command[: len(self._within)] != self._within:
            self.command = self._within + self.command
        super().start()
        if self._within:  # Signals are for the guest, not for nsenter.
            (self.process,) = self.wait_for(self.process.children, "its sandbox")
