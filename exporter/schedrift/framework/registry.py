from collections.abc import Sequence

from schedrift.cluster.api_resources import OPTIONAL_BUILT_IN
from schedrift.cluster.decode.conventions import Conventions
from schedrift.cluster.decoder import Decoder
from schedrift.framework.integration import Integration, SchedulerIntegration
from schedrift.manifests.kinds import RESOURCES
from schedrift.model import RELAY_LABEL, CacheReport, KeptSettings, Problem
from schedrift.text.sniff import WrongFormat, looks_like
from schedrift.text.stream import Text


class Registry:
    """The integrations of one run. The command line builds it and passes it down."""

    def __init__(self, integrations: Sequence[Integration]) -> None:
        if len({system.name for system in integrations}) < len(integrations):
            raise ValueError("two integrations have the same name")
        self.integrations = tuple(integrations)
        self.schedulers = {
            system.name: system for system in integrations if isinstance(system, SchedulerIntegration)
        }
        self.namespaces = tuple(system.namespace for system in integrations)
        self.signatures = {
            key: name for system in self.schedulers.values() for key, name in system.signatures.items()
        }
        sources = " ".join(f"{name} {name}.pod-selector" for name in self.schedulers)
        relay = Conventions(((RELAY_LABEL, "*"),), KeptSettings(f"web.listen-address {sources}"))
        self.conventions = Conventions.merged([relay, *(system.conventions for system in integrations)])
        declared = {resource.group_kind: resource for resource in (*OPTIONAL_BUILT_IN, *RESOURCES)}
        for resource in (resource for system in integrations for resource in system.resources):
            # Several systems may need one of Kubernetes' own kinds, and one may read more of it.
            earlier = declared.get(resource.group_kind)
            declared[resource.group_kind] = resource.only_beside(*earlier.read_with) if earlier else resource
        self.decoder = Decoder([*declared.values()], self.conventions)

    def scheduler(self, name: str) -> SchedulerIntegration:
        if name not in self.schedulers:
            raise Problem(f"the system {name!r} is not one of {', '.join(sorted(self.schedulers))}")
        return self.schedulers[name]

    def parse(self, system: str, text: Text) -> CacheReport:
        """If the text is another system's, or a saved cluster, the error says so."""
        try:
            return self.schedulers[system].parse(text)
        except WrongFormat as problem:
            raise Problem(f"{problem}{looks_like(text.head, self.signatures)}") from None
