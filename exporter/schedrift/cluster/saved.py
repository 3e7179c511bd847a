"""A cluster as `kubectl get` or a raw API list saved it."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from schedrift.cluster.api import Api
from schedrift.cluster.api_resources import NODES, PODS, ApiResource, cluster_of
from schedrift.cluster.decoder import Decoder
from schedrift.cluster.store import Store
from schedrift.cluster.view import ApiStats
from schedrift.model import Cluster, Fact, Problem
from schedrift.text.json_cursor import JsonCursor
from schedrift.text.sniff import SAVED_CLUSTER, Signatures, looks_like
from schedrift.text.stream import Text, check_count, open_text, revision
from schedrift.text.yaml_cursor import YamlCursor

Objects = dict[ApiResource, Store]


class SavedCluster:
    api: Api | None = None
    is_saved = True

    def __init__(self, paths: Sequence[Path], decoder: Decoder, signatures: Signatures) -> None:
        self.stats = ApiStats()
        self._paths, self._decoder, self._signatures = paths, decoder, signatures
        self._revisions: Sequence[object] = ()
        self._cluster = Cluster({}, {})

    async def refresh(self) -> list[str]:
        if (revisions := [*map(revision, self._paths)]) != self._revisions:
            self._cluster = await asyncio.to_thread(
                read_cluster, self._paths, self._decoder, self._signatures
            )
            self._revisions = revisions
        return (
            []
            if self._cluster.pods
            else ["The saved cluster holds no pods, so nothing about pods was checked."]
        )

    async def current(self) -> Cluster:
        return self._cluster

    async def peek(self) -> Cluster:
        return await self.current()

    def changed_since(self, fact: Fact, time: float) -> bool:
        return False

    async def verify(self, facts: Collection[Fact], cluster: Cluster) -> set[Fact]:
        return set(facts)


def read_cluster(paths: Sequence[Path], decoder: Decoder, signatures: Signatures) -> Cluster:
    objects: Objects = defaultdict(Store)
    for path in paths:
        with open_text(path) as text:
            _read(text, objects, decoder, signatures)
    nodes, pods = objects[NODES].items, objects[PODS].items
    if not nodes and (not pods or any(pod.node for pod in pods.values())):
        raise Problem("the saved cluster holds no nodes: add the output of `kubectl get nodes -o json`")
    times = [node.created for node in nodes.values()]
    times += (taint.added for node in nodes.values() for taint in node.taints)
    times += (pod.bound or pod.created for pod in pods.values())
    release = max(filter(None, (node.kubelet for node in nodes.values())), default=None)
    return cluster_of(objects, now=max(filter(None, times), default=None), release=release)


def _read(text: Text, objects: Objects, decoder: Decoder, signatures: Signatures) -> None:
    head = text.head
    other_format = looks_like(head, signatures, but=SAVED_CLUSTER)
    foreign = Problem(f"is not what `kubectl get -o json` or `-o yaml` saves{other_format}")
    if other_format:
        raise foreign
    cursor = JsonCursor(text) if head.startswith(("{", "[")) else YamlCursor(text)
    documents, items, has_content = 0, 0, False
    while opening := cursor.peek():
        check_count(documents := documents + 1)
        if opening == '"' and cursor.value() is None:
            continue  # This YAML document is empty.
        if opening not in "{[":
            raise foreign
        for item in _items(cursor, objects, decoder):
            if not isinstance(item, dict) or not isinstance(item.get("kind"), str):
                raise foreign
            _add(item, objects, decoder)
            check_count(items := items + 1)
        has_content = True
    if not has_content:
        raise foreign


def _items(cursor: JsonCursor | YamlCursor, objects: Objects, decoder: Decoder) -> Iterator[Any]:
    """The objects of one document: a `List`, a raw API list, an array, or a single object."""
    if cursor.peek() == "[":
        yield from (cursor.value() for _ in cursor.elements())
        return
    fields: dict[str, Any] = {}
    unnamed = []
    for field in cursor.members():
        if field == "items" and cursor.peek() == "[":
            fields[field] = None
            for item in (cursor.value() for _ in cursor.elements()):
                # A raw list gives the kind only once, and with sorted keys after the items.
                if isinstance(item, dict) and "kind" not in item and "kind" not in fields:
                    unnamed.append(_encoded(item))
                    check_count(len(unnamed))
                else:
                    yield _of_list(item, fields)
        else:
            fields[field] = cursor.value()
    if "items" not in fields:
        if fields.get("kind") == "Status":
            raise Problem(f"holds an error of the API server: {fields.get('message')}")
        yield fields
        return
    # YAML that is cut between two lines is still valid. Its `kind` comes last.
    if isinstance(cursor, YamlCursor) and not str(fields.get("kind")).endswith("List"):
        raise Problem("is cut off: it ends before the `kind` of its list")
    if isinstance(metadata := fields.get("metadata"), dict) and metadata.get("continue"):
        raise Problem("holds only one page of a longer list")
    yield from (_of_list(msgspec.json.decode(item), fields) for item in unnamed)
    if resource := _resource(str(fields.get("kind")).removesuffix("List"), fields.get("apiVersion"), decoder):
        objects.setdefault(resource, Store())


def _of_list(item: Any, fields: dict[str, Any]) -> Any:
    kind = str(fields.get("kind", "")).removesuffix("List")
    return (
        {"kind": kind, "apiVersion": fields.get("apiVersion")} | item
        if kind and isinstance(item, dict)
        else item
    )


def _resource(kind: str, api_version: object, decoder: Decoder) -> ApiResource | None:
    """An object with no `apiVersion` is read only if one resource alone has its kind."""
    group = str(api_version).rpartition("/")[0]
    found = [
        each for each in decoder.resources if each.kind == kind and (not api_version or each.group == group)
    ]
    return found[0] if len(found) == 1 else None


def _add(item: dict[str, Any], objects: Objects, decoder: Decoder) -> None:
    if resource := _resource(item["kind"], item.get("apiVersion"), decoder):
        try:
            decoded = decoder.decode(resource, _encoded(item), may_be_damaged=True)
        except Problem as problem:
            raise Problem(f"{problem} ({resource.kind} {_stated_key(item)})") from None
        if objects[resource].items.get(decoded.key, decoded.value) != decoded.value:
            raise Problem(f"holds a second {resource.kind} {decoded.key} that differs from the first")
        objects[resource].put(decoded)


def _encoded(item: dict[str, Any]) -> bytes:
    try:
        return msgspec.json.encode(item)
    except (UnicodeError, RecursionError) as error:
        raise Problem(f"holds an object that cannot be read: {error}") from None


def _stated_key(item: dict[str, Any]) -> str:
    match item.get("metadata"):
        case {"namespace": str(namespace), "name": str(name)}:
            return f"{namespace[:63]}/{name[:253]}"
        case {"name": str(name)}:
            return name[:253]
    return "without a name"
