"""What an integration declares, and the registry through which the core finds it."""

from schedrift.framework.cache_access import (
    Dumps,
    FileDump,
    LogDump,
    ManagedEndpoint,
    Metrics,
    Probes,
    ShareMetrics,
    Snapshots,
    StatusReports,
)
from schedrift.framework.integration import (
    DEFAULT_GRACE,
    ClusterCheck,
    Configuration,
    Graces,
    Integration,
    Lease,
    SchedulerIntegration,
)
from schedrift.framework.registry import Registry
