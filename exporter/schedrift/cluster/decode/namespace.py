from schedrift.cluster.decode.wire import Metadata, Wire
from schedrift.model import Labels, shared_labels


class NamespaceObject(Wire):
    metadata: Metadata

    def value(self) -> Labels:
        return shared_labels(self.metadata.labels or {})
