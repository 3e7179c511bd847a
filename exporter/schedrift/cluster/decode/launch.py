"""A second look at the few pods whose flags we need. Their environment is dropped before it is kept."""

import re
from collections.abc import Mapping
from datetime import datetime

import msgspec

from schedrift.cluster.decode.requests import exact
from schedrift.cluster.decode.wire import Quantities, Wire, seconds
from schedrift.model.launch import (
    RELAY_CONTAINER,
    RELAY_LABEL,
    Command,
    Launch,
    is_fluid_controller,
    kept_settings,
)
from schedrift.schedulers import SYSTEMS

_LABELS = [system.label for system in SYSTEMS.values()]
_MAIN_CONTAINER = re.compile("scheduler|controller|manager")


class _Variable(Wire):
    name: str
    value: str | None = None


class _Limits(Wire):
    limits: Quantities | None = None


class _Container(Wire):
    name: str = ""
    command: list[str] = []
    args: list[str] = []
    env: list[_Variable] = []
    resources: _Limits | None = None


class _Running(Wire):
    started_at: datetime | None = None


class _State(Wire):
    running: _Running | None = None


class _ContainerStatus(Wire):
    name: str = ""
    restart_count: int = 0
    state: _State | None = None


class _Spec(Wire):
    containers: list[_Container] = []
    init_containers: list[_Container] = []


class _Status(Wire):
    phase: str = ""
    pod_ip: str = msgspec.field(default="", name="podIP")
    container_statuses: list[_ContainerStatus] = []


class _Pod(Wire):
    spec: _Spec
    status: _Status = msgspec.field(default_factory=_Status)


def is_of_interest(labels: Mapping[str, str]) -> bool:
    is_scheduler = any(labels.get(key) == value for key, value in _LABELS)
    return is_scheduler or RELAY_LABEL in labels or is_fluid_controller(labels)


def launch(raw: bytes) -> Launch:
    pod = msgspec.json.decode(raw, type=_Pod)
    others = [each for each in pod.spec.containers if each.name != RELAY_CONTAINER]
    main = min(others, key=lambda each: not _MAIN_CONTAINER.search(each.name), default=None)
    relay = next(
        (each for each in pod.spec.containers + pod.spec.init_containers if each.name == RELAY_CONTAINER),
        None,
    )
    return Launch(
        _command(main, pod.status) if main else None,
        _command(relay, pod.status) if relay else None,
        pod.status.pod_ip,
        pod.status.phase == "Running",
    )


def _command(container: _Container, pod: _Status) -> Command:
    environment = {each.name: each.value for each in container.env if each.value is not None}
    words = [
        re.sub(r"\$\((\w+)\)", lambda use: environment.get(use[1], use[0]), word)
        for word in container.command + container.args
    ]
    if "-c" in words[:3]:
        words = [part.strip("'\"") for word in words for part in word.split()]
    status = next(
        (each for each in pod.container_statuses if each.name == container.name), _ContainerStatus()
    )
    running = status.state.running if status.state else None
    memory = exact(container.resources.limits if container.resources else None).get("memory")
    return Command(
        container.name,
        kept_settings(words, environment),
        int(memory) if memory else None,
        status.restart_count,
        seconds(running.started_at) if running else None,
        stopped=status.state is not None and running is None,
    )
