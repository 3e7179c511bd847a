"""A scheduler in our own PID namespace."""

import asyncio
import contextlib
import os
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from pathlib import Path
from signal import Signals

import psutil

from schedrift.cluster.api import Api
from schedrift.framework.flags import CONFIG_FILE
from schedrift.model import Command, Pod, Problem
from schedrift.sources import logs
from schedrift.sources.config import InstanceConfig
from schedrift.sources.target import NotSent
from schedrift.text.stream import CHUNK, open_text

# The kernel keeps only so much of a program's name.
NAME_LENGTH = 15


class LocalProcess:
    def __init__(self, config: InstanceConfig, api: Api | None, pod: Pod | None) -> None:
        self._config, self._api, self._pod = config, api, pod
        self.name = f"process {config.target}"
        with self._guarded("inspect"):
            self._process = process = _find(config.target)
            self._proc = Path("/proc", str(process.pid))
            programs = (program[:NAME_LENGTH] for program in config.dumps.programs)
            if not process.name().startswith(tuple(programs)):
                raise Problem(
                    f"{self.name} is {process.name()}, not {config.dumps.programs[0]}, so it gets no signal"
                )
            self.command = self._read_command()
            # A process that is ending loses its arguments, and would seem to have another scope.
            if not process.cmdline():
                raise psutil.NoSuchProcess(process.pid)
            # The start is in clock ticks since boot, which no change of the wall clock can move.
            started = int((self._proc / "stat").read_text().rpartition(")")[2].split()[19])
        self.incarnation = f"{process.pid} {started}"
        self.age = time.clock_gettime(time.CLOCK_BOOTTIME) - started / os.sysconf("SC_CLK_TCK")

    async def send(self, signal: Signals) -> None:
        with self._guarded("signal", NotSent):
            caught = re.search(r"SigCgt:\s*(\w+)", (self._proc / "status").read_text())
            if caught and not int(caught[1], 16) >> (signal - 1) & 1:
                raise NotSent(f"{self.name} has no handler for {signal.name}, which would end it")
            self._process.send_signal(signal)

    async def has_crashed(self) -> bool:
        try:
            return not self._process.is_running() or self._process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    async def dump_files(self) -> set[str]:
        with self._guarded("list the dumps of"):
            return {path.name for path in self._dump_dir.iterdir()}

    async def is_writing(self, name: str) -> bool:
        with self._guarded("list the open files of"):
            # psutil leaves out a file that it cannot find under our own root, as from another container.
            for descriptor in (self._proc / "fd").iterdir():
                with contextlib.suppress(FileNotFoundError):
                    if descriptor.readlink().name == name:
                        return True
            return False

    async def contents(self, name: str) -> AsyncGenerator[bytes, None]:
        with self._guarded("read the dump of"), (self._dump_dir / name).open("rb") as file:
            while chunk := await asyncio.to_thread(file.read, CHUNK):
                yield chunk

    async def remove(self, name: str) -> None:
        with self._guarded("remove the dump of"):
            (self._dump_dir / name).unlink(missing_ok=True)

    def log(self) -> contextlib.AbstractAsyncContextManager[AsyncIterator[bytes]]:
        if self._config.log:
            return logs.follow_file(self._config.log)
        if self._api and self._pod:
            return logs.follow_pod(self._api, self._pod)
        with contextlib.suppress(OSError):
            if (errors := self._proc / "fd/2").is_file():
                return logs.follow_file(str(errors))
        raise Problem(
            f"found no pod whose log is that of {self.name}: name its file with --{self._config.system}.log"
        )

    def _read_command(self) -> Command:
        environment = self._process.as_dict(["environ"], ad_value={})["environ"]
        kept = self._config.integration.conventions.component_settings
        command = Command(settings=kept.pick(self._process.cmdline()[1:], environment))
        read_names, stated = self._config.dumps.configured_names, self._config.options.get(CONFIG_FILE.name)
        file = Path(stated) if stated else self._seen(command.last("config"))
        # Another user's files are closed to us. A note on the scope then says so.
        with contextlib.suppress(Problem, OSError):
            if read_names and file.is_file():
                with open_text(file) as text:
                    names = (("scheduler-name", name) for name in read_names(text))
                return Command(settings=(*command.settings, *names))
        return command

    @property
    def _dump_dir(self) -> Path:
        own = self._config.dumps.folder(self.command)
        return Path(self._config.dump_dir or self._seen(own))

    def _seen(self, own: str) -> Path:
        """A path of the process as we reach it, since the process may have another root."""
        return self._proc / ("root" if own.startswith("/") else "cwd") / own.lstrip("/")

    @contextlib.contextmanager
    def _guarded(self, action: str, failure: type[Problem] = Problem) -> Iterator[None]:
        try:
            yield
        except psutil.NoSuchProcess:
            raise failure(f"{self.name} is not running") from None
        except psutil.AccessDenied:
            raise failure(f"we may not {action} {self.name}: run as its user") from None
        except OSError as error:
            raise failure(f"cannot {action} {self.name}: {error}") from None


def _find(pid_or_name: str) -> psutil.Process:
    if re.fullmatch(r"[0-9]{1,9}", pid_or_name):
        return psutil.Process(int(pid_or_name))
    named = [
        process
        for process in psutil.process_iter(["name", "status"])
        if process.info["name"] == pid_or_name and process.info["status"] != psutil.STATUS_ZOMBIE
    ]
    if len(named) > 1:
        raise Problem(f"{len(named)} processes are called {pid_or_name}: name one by its PID")
    if not named:
        raise Problem(f"no process is called {pid_or_name} in our PID namespace")
    return named[0]
