"""The objects in a manifest."""

from collections.abc import Iterator

from schedrift.manifests.fields import Field
from schedrift.model import GroupKind, Problem
from schedrift.text.stream import Text
from schedrift.text.yaml_cursor import YamlCursor

MOST_BYTES = 2 << 20
_MOST_OBJECTS = 1000


def whole(text: Text) -> bytes:
    content = bytearray()
    for chunk in text.chunks():
        content += chunk.encode()
        if len(content) > MOST_BYTES:
            raise Problem(f"is above the limit of {MOST_BYTES >> 20} MiB for a manifest")
    return bytes(content)


def documents(content: bytes, namespace: str) -> list[Field]:
    """Those that name no namespace are put in that one."""
    cursor, found = YamlCursor(Text([content], is_saved=True), as_kubectl=True), list[Field]()
    while cursor.peek():
        found += _objects(cursor.value())
        if len(found) > _MOST_OBJECTS:
            raise Problem(f"holds more than the limit of {_MOST_OBJECTS:,} objects")
    place = "metadata", "namespace"
    return [document.with_value(place, document.at(*place).text(namespace)) for document in found]


def _objects(value: object) -> Iterator[Field]:
    match value:
        case None:
            pass  # `helm template` prints documents that hold only a comment.
        case {"kind": "List", "items": list(items)} | list(items):
            yield from (found for item in items for found in _objects(item))
        case {"kind": str(), "apiVersion": str()}:
            yield Field(value)
        case _:
            raise Problem("is no manifest: each document must have an apiVersion and a kind")


def kind_of(document: Field) -> GroupKind:
    return GroupKind(document.at("apiVersion").text().rpartition("/")[0], document.at("kind").text())
