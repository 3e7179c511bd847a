"""One folder for each system that schedrift audits. No module below this layer names one."""

from schedrift.integrations.cluster_autoscaler import CLUSTER_AUTOSCALER
from schedrift.integrations.fluid import FLUID
from schedrift.integrations.kai import KAI
from schedrift.integrations.karpenter import KARPENTER
from schedrift.integrations.kube_scheduler import KUBE_SCHEDULER
from schedrift.integrations.kueue import KUEUE
from schedrift.integrations.volcano import VOLCANO
from schedrift.integrations.volcano.agent import VOLCANO_AGENT

INTEGRATIONS = (VOLCANO, KUBE_SCHEDULER, KARPENTER, FLUID, KUEUE, KAI, VOLCANO_AGENT, CLUSTER_AUTOSCALER)
