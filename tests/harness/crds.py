"""Resource types of the audited systems: schemaless stand-ins, or their own from a folder."""

import yaml

from tests.harness.objects import resource


def schemaless(group, version, kind, scope="Namespaced"):
    plural = f"{kind.lower()}s".replace("ys", "ies")
    anything = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    served = {"name": version, "served": True, "storage": True, "schema": anything}
    spec = {
        "group": group,
        "scope": scope,
        "names": {"kind": kind, "plural": plural},
        "versions": [served | {"subresources": {"status": {}}}],
    }
    return resource("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}", spec=spec)


def in_folder(folder):
    documents = (
        doc
        for file in sorted(folder.glob("*.yaml"))
        for doc in yaml.load_all(file.read_text(), yaml.CSafeLoader)
    )
    return [{key: value for key, value in doc.items() if key != "status"} for doc in documents if doc]


VOLCANO = (
    schemaless("scheduling.volcano.sh", "v1beta1", "PodGroup"),
    schemaless("scheduling.volcano.sh", "v1beta1", "Queue", "Cluster"),
    schemaless("batch.volcano.sh", "v1alpha1", "Job"),
)
KARPENTER = tuple(schemaless("karpenter.sh", "v1", kind, "Cluster") for kind in ("NodeClaim", "NodePool"))
FLUID = (
    schemaless("data.fluid.io", "v1alpha1", "Dataset"),
    *(
        schemaless("data.fluid.io", "v1alpha1", f"{engine}Runtime")
        for engine in ("Alluxio", "Jindo", "JuiceFS", "GooseFS", "EFC", "Vineyard", "Thin", "Cache")
    ),
)
KUEUE, KUEUE_V1BETA1 = (
    (
        *(schemaless("kueue.x-k8s.io", version, kind) for kind in ("Workload", "LocalQueue")),
        *(
            schemaless("kueue.x-k8s.io", version, kind, "Cluster")
            for kind in ("ClusterQueue", "Cohort", "ResourceFlavor", "Topology")
        ),
    )
    for version in ("v1beta2", "v1beta1")
)
KAI = (
    schemaless("scheduling.run.ai", "v2alpha2", "PodGroup"),
    schemaless("scheduling.run.ai", "v1alpha2", "BindRequest"),
    schemaless("scheduling.run.ai", "v2", "Queue", "Cluster"),
)
