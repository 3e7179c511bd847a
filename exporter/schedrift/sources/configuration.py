"""Reads a system's settings or status from its ConfigMap. An audit can do without, so a failure is a note."""

import asyncio
from pathlib import Path

from schedrift.cluster.api_resources import CONFIG_MAPS
from schedrift.framework import Configuration
from schedrift.framework.flags import SETTINGS_FILE
from schedrift.model import Cluster, Command, Pod, Problem, Value
from schedrift.model.words import bounded, is_name
from schedrift.sources.config import InstanceConfig
from schedrift.sources.factory import SourceFactory
from schedrift.text.stream import Text, open_text
from schedrift.text.yaml_cursor import YamlCursor


class ConfigurationReader:
    def __init__(self, config: InstanceConfig, declared: Configuration, sources: SourceFactory) -> None:
        self.value: Value | None = None
        # This says why there is no value, if there should be one.
        self.problem = self.note = ""
        self._config, self._declared, self._sources = config, declared, sources
        self._named = config.options.get(SETTINGS_FILE.name)
        if self._named:
            self._read_file(Path(self._named))  # A wrong file stops the command at its start.

    async def read(self, cluster: Cluster, pod: Pod | None) -> None:
        read_with = self._declared.read_with
        found: tuple[Value | None, str]
        try:
            if self._named:
                found = await asyncio.to_thread(self._read_file, Path(self._named)), ""
            elif read_with and read_with.objects(cluster) is None:
                found = None, ""
            else:
                found = await self._read_config_map(cluster, pod)
            self.value, self.problem = found
            is_noted = self._declared.is_status
        except Problem as problem:
            self.value, self.problem, is_noted = None, bounded(str(problem)), True
        self.note = (
            f"What depends on {self._subject} is unknown: {self.problem}."
            if self.problem and is_noted
            else ""
        )

    @property
    def _subject(self) -> str:
        return f"the {'status' if self._declared.is_status else 'settings'} of {self._config.system}"

    async def _read_config_map(self, cluster: Cluster, pod: Pod | None) -> tuple[Value | None, str]:
        declared, config, command = self._declared, self._config, pod.command if pod else Command()
        namespace = command.last("namespace") or (pod.namespace if pod else config.namespace)
        mounted = pod.component.config_maps if pod and pod.component and not declared.is_status else ()
        names = mounted or [declared.config_map(command)]
        keys = [f"{namespace or config.integration.namespace}/{name}" for name in names]
        for key in filter(is_name, keys):
            if (content := (await self._data(key, cluster)).get(declared.file)) is not None:
                try:
                    return await asyncio.to_thread(declared.parse, Text([content])), ""
                except Problem as problem:
                    raise Problem(f"the ConfigMap {key} {problem}") from None
        is_missed = pod or not declared.is_status
        return None, f"found no ConfigMap {keys[0]} with {declared.file}" if is_missed else ""

    async def _data(self, key: str, cluster: Cluster) -> dict[str, bytes]:
        if (api := self._sources.api) is None:
            return (CONFIG_MAPS.objects(cluster) or {}).get(key, {})
        raw = await api.find(CONFIG_MAPS.path(key))
        return (self._sources.registry.decoder.decode(CONFIG_MAPS, raw).value if raw else None) or {}

    def _read_file(self, path: Path) -> Value:
        """The file may also be the whole ConfigMap, as kubectl saves it."""
        with open_text(path) as text:
            content = text.whole().encode()
            if b"ConfigMap" in content:
                match YamlCursor(Text([content])).value():
                    case {"kind": "ConfigMap", "data": dict(data)}:
                        content = str(data.get(self._declared.file, "")).encode()
            return self._declared.parse(Text([content]))
