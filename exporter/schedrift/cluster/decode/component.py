"""Decodes the flags of the few pods that are components. Their environment is not kept."""

import re
from datetime import datetime

import msgspec

from schedrift.cluster.decode.limits import COMPONENT_SETTINGS, with_bounded_strings
from schedrift.cluster.decode.quantities import exact
from schedrift.cluster.decode.wire import Quantities, Wire, seconds
from schedrift.model import RELAY_CONTAINER, Command, ComponentInfo, KeptSettings
from schedrift.model.words import bounded

# Any tenant can label a pod as a component, and each `$(NAME)` in its arguments expands.
_MOST_WORDS, _LONGEST_WORD, _MOST_USES = 200, 4096, 20
_MOST_MOUNTS = 4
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


class _ConfigMapSource(Wire):
    name: str = ""


class _Volume(Wire):
    config_map: _ConfigMapSource | None = None


class _Spec(Wire):
    volumes: list[_Volume] = []
    containers: list[_Container] = []
    init_containers: list[_Container] = []


class _Status(Wire):
    phase: str = ""
    pod_ip: str = msgspec.field(default="", name="podIP")
    container_statuses: list[_ContainerStatus] = []


class _Pod(Wire):
    spec: _Spec
    status: _Status = msgspec.field(default_factory=_Status)


def component_info(raw: bytes, kept: KeptSettings) -> ComponentInfo:
    pod = msgspec.json.decode(raw, type=_Pod)
    others = [container for container in pod.spec.containers if container.name != RELAY_CONTAINER]
    main = min(others, key=lambda container: not _MAIN_CONTAINER.search(container.name), default=None)
    containers = pod.spec.containers + pod.spec.init_containers
    relay = next((container for container in containers if container.name == RELAY_CONTAINER), None)
    return ComponentInfo(
        _command(main, pod.status, kept) if main else None,
        _command(relay, pod.status, kept) if relay else None,
        bounded(pod.status.pod_ip),
        pod.status.phase == "Running",
        tuple(bounded(volume.config_map.name) for volume in pod.spec.volumes if volume.config_map)[
            :_MOST_MOUNTS
        ],
    )


def _command(container: _Container, pod: _Status, kept: KeptSettings) -> Command:
    environment = {
        variable.name: bounded(variable.value) for variable in container.env if variable.value is not None
    }
    words = [
        re.sub(r"\$\((\w+)\)", lambda use: environment.get(use[1], use[0]), word, count=_MOST_USES)
        for word in (word[:_LONGEST_WORD] for word in (container.command + container.args)[:_MOST_WORDS])
    ]
    if "-c" in words[:3]:
        words = [part.strip("'\"") for word in words for part in word.split()]
    named = (status for status in pod.container_statuses if status.name == container.name)
    status = next(named, _ContainerStatus())
    running = status.state.running if status.state else None
    memory = exact(container.resources.limits if container.resources else None).get("memory")
    return Command(
        container.name,
        with_bounded_strings(kept.pick(words, environment)[:COMPONENT_SETTINGS]),
        int(memory) if memory else None,
        status.restart_count,
        seconds(running.started_at) if running else None,
        stopped=status.state is not None and running is None,
    )
