import msgspec

from schedrift.framework import Registry, SchedulerIntegration
from schedrift.integrations import INTEGRATIONS
from schedrift.sources.config import CommonSettings, InstanceConfig

_REGISTRY = Registry(INTEGRATIONS)


class InstanceSettings(CommonSettings, frozen=True):
    """The settings of an instance of a built-in system, which is given by its name alone."""

    def __post_init__(self) -> None:
        self.config()  # This raises for settings that are not valid.

    def config(self) -> InstanceConfig:
        return InstanceConfig(integration=self.of, options={}, **msgspec.structs.asdict(self))

    @property
    def of(self) -> SchedulerIntegration:
        return _REGISTRY.scheduler(self.system)

    @property
    def presumed_name(self) -> str:
        return self.config().presumed_name
