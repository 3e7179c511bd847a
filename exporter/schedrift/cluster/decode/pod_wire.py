"""The fields of a Pod that scheduling depends on."""

from datetime import datetime

from msgspec import field

from schedrift.cluster.decode.wire import Condition, LabelSelector, Metadata, NodeSelector, Quantities, Wire

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class Requirements(Wire):
    requests: Quantities | None = None


class Port(Wire):
    name: str = ""
    container_port: int = 0
    host_port: int = 0
    protocol: str = "TCP"
    host_ip: str = field(default="", name="hostIP")


class RestartRule(Wire):
    action: str = ""


class Container(Wire):
    name: str = ""
    resources: Requirements | None = None
    ports: list[Port] = []
    restart_policy: str = ""
    restart_policy_rules: tuple[RestartRule, ...] = ()

    @property
    def is_sidecar(self) -> bool:
        return self.restart_policy == "Always"


class ContainerStatus(Wire):
    name: str = ""
    resources: Requirements | None = None
    allocated_resources: Quantities | None = None


class Toleration(Wire):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""
    toleration_seconds: int | None = None


class PodTerm(Wire):
    topology_key: str
    label_selector: LabelSelector | None = None
    namespaces: list[str] | None = None
    namespace_selector: LabelSelector | None = None


class PodAffinity(Wire):
    required: list[PodTerm] | None = field(default=None, name=_REQUIRED)


class NodeAffinity(Wire):
    required: NodeSelector | None = field(default=None, name=_REQUIRED)


class Affinity(Wire):
    node_affinity: NodeAffinity | None = None
    pod_affinity: PodAffinity | None = None
    pod_anti_affinity: PodAffinity | None = None


class Spread(Wire):
    topology_key: str
    max_skew: int
    when_unsatisfiable: str
    label_selector: LabelSelector | None = None
    match_label_keys: list[str] | None = None
    min_domains: int | None = None
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"


class Present(Wire):
    """An object of which only the presence matters."""


class ClaimSource(Wire):
    claim_name: str


class Volume(Wire):
    name: str = ""
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: Present | None = None
    aws_elastic_block_store: Present | None = None
    azure_disk: Present | None = None
    cinder: Present | None = None
    gce_persistent_disk: Present | None = None
    iscsi: Present | None = None
    rbd: Present | None = None

    @property
    def is_disk(self) -> bool:
        cloud = self.aws_elastic_block_store or self.azure_disk or self.cinder or self.gce_persistent_disk
        return bool(cloud or self.iscsi or self.rbd)


class Gate(Wire):
    name: str


class ClaimReference(Wire):
    name: str = ""
    resource_claim_name: str = ""
    resource_claim_template_name: str = ""


class WorkloadReference(Wire):
    name: str = ""
    pod_group: str = ""
    pod_group_replica_key: str = ""


class SchedulingGroup(Wire):
    pod_group_name: str = ""


class Spec(Wire):
    containers: list[Container]
    node_name: str = ""
    scheduler_name: str = ""
    priority: int | None = None
    preemption_policy: str = ""
    init_containers: list[Container] = []
    resources: Requirements | None = None
    overhead: Quantities | None = None
    node_selector: dict[str, str] | None = None
    affinity: Affinity | None = None
    tolerations: list[Toleration] = []
    topology_spread_constraints: list[Spread] = []
    volumes: list[Volume] = []
    scheduling_gates: list[Gate] = []
    resource_claims: list[ClaimReference] = []
    host_network: bool = False
    host_users: bool | None = None
    workload_ref: WorkloadReference | None = None
    scheduling_group: SchedulingGroup | None = None
    active_deadline_seconds: int | None = None
    termination_grace_period_seconds: int | None = None


class Status(Wire):
    phase: str = ""
    nominated_node_name: str = ""
    start_time: datetime | None = None
    resize: str = ""
    conditions: list[Condition] = []
    container_statuses: list[ContainerStatus] = []
    init_container_statuses: list[ContainerStatus] = []
    resources: Requirements | None = None
    allocated_resources: Quantities | None = None
    resource_claim_statuses: tuple[ClaimReference, ...] = ()
    extended_resource_claim_status: Present | None = None


class Pod(Wire):
    metadata: Metadata
    spec: Spec
    status: Status = field(default_factory=Status)
