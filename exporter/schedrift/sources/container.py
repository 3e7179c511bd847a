"""A scheduler reached through `pods/exec`. Commands are argument lists, and no shell is run."""

import contextlib
import posixpath
from collections.abc import AsyncGenerator, AsyncIterator
from http import HTTPStatus
from signal import Signals

import aiohttp
import msgspec

from schedrift.cluster.api import Api, Refused
from schedrift.cluster.api_resources import PODS
from schedrift.cluster.decode.conventions import Conventions
from schedrift.cluster.decode.pod import decode_pod
from schedrift.model import Command, Pod, Problem
from schedrift.sources import logs
from schedrift.sources.config import InstanceConfig
from schedrift.sources.process import NAME_LENGTH
from schedrift.sources.target import NotSent
from schedrift.text.nesting import flattened

_STDOUT, _STDERR, _STATUS = b"\x01", b"\x02", b"\x03"


class _Outcome(msgspec.Struct):
    status: str = ""
    reason: str = ""
    message: str = ""


class _Failed(Problem):
    """The command ran, and exited with a code other than 0."""


async def read_pod(api: Api, key: str, conventions: Conventions) -> Pod | None:
    raw = await api.find(PODS.path(key))
    try:
        pod: Pod | None = decode_pod(conventions, flattened(raw), as_component=True).value if raw else None
    except ValueError as error:
        raise Problem(f"the pod {key} cannot be read: {error}") from None
    return pod


class Container:
    def __init__(self, api: Api, pod: Pod, config: InstanceConfig) -> None:
        if not (
            pod.component and pod.component.running and pod.component.main and not pod.component.main.stopped
        ):
            raise Problem(f"the pod {pod.key} is not running")
        self.name = pod.key
        self.command: Command = pod.component.main
        self.incarnation = f"{pod.uid} {self.command.restarts}"
        self.age = api.now - self.command.started if api.now and self.command.started else float("inf")
        self._api, self._pod, self._config = api, pod, config
        self._dump_dir = config.dumps.folder(self.command)
        self._pid = ""

    async def send(self, signal: Signals) -> None:
        try:
            pid = await self._find_pid()
        except Problem as problem:
            raise NotSent(problem) from None
        try:
            await self._run("kill", f"-{signal.name.removeprefix('SIG')}", pid)
        except (_Failed, Refused) as problem:
            raise NotSent(problem) from None

    async def has_crashed(self) -> bool:
        """A pod that someone deleted has not crashed."""
        pod = await read_pod(self._api, self.name, self._config.integration.conventions)
        is_same = pod and pod.uid == self._pod.uid and not pod.status.terminating
        main = pod.component.main if pod and is_same and pod.component else None
        return bool(main and (main.stopped or main.restarts > self.command.restarts))

    async def dump_files(self) -> set[str]:
        return set((await self._run("ls", "-1", "--", self._dump_dir)).splitlines())

    async def is_writing(self, name: str) -> bool:
        try:
            return name in await self._run("ls", "-l", f"/proc/{await self._find_pid()}/fd")
        except _Failed:
            return True  # A descriptor was closed under `ls`, so the caller must ask again.

    def contents(self, name: str) -> AsyncGenerator[bytes, None]:
        return self._output("cat", "--", posixpath.join(self._dump_dir, name))

    async def remove(self, name: str) -> None:
        await self._run("rm", "-f", "--", posixpath.join(self._dump_dir, name))

    def log(self) -> contextlib.AbstractAsyncContextManager[AsyncIterator[bytes]]:
        return logs.follow_pod(self._api, self._pod)

    async def _find_pid(self) -> str:
        """The scheduler is PID 1, unless the pod's containers share their processes."""
        if not self._pid:
            programs = self._config.dumps.programs
            first = (await self._run("cat", "/proc/1/comm")).strip()
            found = ["1"] if first.startswith(tuple(program[:NAME_LENGTH] for program in programs)) else []
            with contextlib.suppress(_Failed):
                found = found or (await self._run("pidof", *programs)).split()
            if len(found) != 1 or not found[0].isdecimal():
                raise Problem(f"{self.name} runs {first}, not one {programs[0]}, so it gets no signal")
            self._pid = found[0]
        return self._pid

    async def _run(self, *command: str) -> str:
        return b"".join([chunk async for chunk in self._output(*command)]).decode(errors="replace")

    async def _output(self, *command: str) -> AsyncGenerator[bytes, None]:
        query = [("container", self.command.container), ("stdout", "true"), ("stderr", "true")]
        query += [("command", word) for word in command]
        errors = status = b""
        try:
            async with self._api.channels(f"{PODS.path(self.name)}/exec", query) as socket:
                async for message in socket:
                    if message.type is aiohttp.WSMsgType.BINARY:
                        channel, data = message.data[:1], message.data[1:]
                        errors = (errors + data)[:500] if channel == _STDERR else errors
                        status += data if channel == _STATUS else b""
                        if channel == _STDOUT and data:
                            yield data
        except Refused as refused:
            hint = ": it needs get and create on pods/exec" if refused.status == HTTPStatus.FORBIDDEN else ""
            raise Refused(
                refused.status, f"exec into {self.name} was refused with status {refused.status}{hint}"
            ) from None
        try:
            outcome = msgspec.json.decode(status, type=_Outcome)
        except ValueError:
            raise Problem(f"the output of `{command[0]}` in {self.name} is cut off") from None
        if outcome.status != "Success":
            failure = _Failed if outcome.reason == "NonZeroExitCode" else Problem
            raise failure(
                f"`{command[0]}` failed in {self.name}: "
                f"{errors.decode(errors='replace').strip() or outcome.message}"
            )
