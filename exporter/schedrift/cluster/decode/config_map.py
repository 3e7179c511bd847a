from schedrift.cluster.decode.wire import Metadata, Wire


class ConfigMapObject(Wire):
    metadata: Metadata
    data: dict[str, str] | None = None

    def value(self) -> dict[str, bytes]:
        """Unlike a string, bytes are kept whole however long they are."""
        return {name: text.encode() for name, text in (self.data or {}).items()}
