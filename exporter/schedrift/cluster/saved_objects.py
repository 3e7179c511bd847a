"""The objects in what `kubectl get`, a raw API list or `kubectl cluster-info dump` saved."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec

from schedrift.cluster.api_resources import NODES, ApiResource, Events
from schedrift.cluster.decode.node import last_heartbeat
from schedrift.cluster.decoder import Decoder
from schedrift.cluster.informer import ordinal
from schedrift.cluster.store import Store
from schedrift.model import GroupKind, Problem
from schedrift.model.words import bounded
from schedrift.text.json_cursor import JsonCursor
from schedrift.text.sniff import SAVED_CLUSTER, Signatures, WrongFormat, looks_like
from schedrift.text.stream import Text, check_count
from schedrift.text.yaml_cursor import YamlCursor

_START_OF_LOG, _END_OF_LOG = "\n==== START logs for container ", "==== END logs for container "


class SavedObjects:
    def __init__(self, decoder: Decoder, signatures: Signatures) -> None:
        self.stores: dict[ApiResource, Store] = defaultdict(Store)
        self.taken, self.has_uids, self.last_heartbeat = 0, False, 0
        # These count the objects of kinds that we do not read, and the raw lists of each kind.
        self.passed_over, self.lists = Counter[str](), Counter[str]()
        self._decoder, self._signatures = decoder, signatures
        self._versions: dict[tuple[ApiResource, str], int] = {}

    def objects_in(self, text: Text, presumed: ApiResource | None = None) -> Iterator[dict[str, Any]]:
        """Those that state no kind are of `presumed`."""
        head = text.head
        other_format = looks_like(head, self._signatures, but=SAVED_CLUSTER)
        foreign = WrongFormat(f"is not what `kubectl get -o json` or `-o yaml` saves{other_format}")
        if other_format:
            raise foreign
        text.drop_sections(_START_OF_LOG, _END_OF_LOG)
        cursor = JsonCursor(text) if head.startswith(("{", "[")) else YamlCursor(text, as_kubectl=True)
        documents, items, has_content = 0, 0, False
        while opening := cursor.peek():
            check_count(documents := documents + 1)
            if opening == '"' and cursor.value() is None:
                continue  # This YAML document is empty.
            if opening not in "{[":
                raise foreign
            for item in self._items(cursor):
                if presumed and isinstance(item, dict) and "metadata" in item and "kind" not in item:
                    item |= {"kind": presumed.kind, "apiVersion": f"{presumed.group}/v1"}
                if not isinstance(item, dict) or not isinstance(item.get("kind"), str):
                    raise foreign
                yield item
                check_count(items := items + 1)
            has_content = True
        if not has_content:
            raise foreign

    def _items(self, cursor: JsonCursor | YamlCursor) -> Iterator[Any]:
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
                    # A raw list gives its kind and its API version only once, and may do so after the items.
                    if isinstance(item, dict) and {"kind", "apiVersion"} - item.keys() - fields.keys():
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
        self.lists[kind := str(fields.get("kind")).removesuffix("List")] += 1
        if resource := self._resource(kind, fields.get("apiVersion")):
            self.stores.setdefault(resource, Store())

    def _resource(self, kind: str, api_version: object, reason: object = None) -> ApiResource | None:
        """An object with no `apiVersion` is taken for the first resource of its kind."""
        resources = (
            resource
            for resource in self._decoder.resources
            if resource.kind == kind and not (isinstance(resource, Events) and resource.reason != reason)
        )
        return next(
            (resource for resource in resources if not api_version or resource.group == _group(api_version)),
            None,
        )

    def add(self, item: dict[str, Any], *, may_repeat: bool = False) -> None:
        """If objects `may_repeat`, the later version counts."""
        if (resource := self._resource(item["kind"], item.get("apiVersion"), item.get("reason"))) is None:
            self.passed_over[bounded(str(GroupKind(_group(item.get("apiVersion", "")), item["kind"])))] += 1
            return
        self.taken += 1
        try:
            decoded = self._decoder.decode(resource, _encoded(item), may_be_damaged=True)
        except Problem as problem:
            raise Problem(f"{problem} ({resource.kind} {_stated_key(item)})") from None
        self.has_uids = self.has_uids or bool(item["metadata"].get("uid"))
        if resource == NODES and not decoded.problem:
            self.last_heartbeat = max(self.last_heartbeat, last_heartbeat(_encoded(item)))
        store, version = self.stores[resource], ordinal(decoded.version)
        if may_repeat:
            if version < self._versions.get((resource, decoded.key), 0):
                return
            self._versions[resource, decoded.key] = version
        if not (may_repeat and version) and store.items.get(decoded.key, decoded.value) != decoded.value:
            raise Problem(f"holds a second {resource.kind} {decoded.key} that differs from the first")
        store.put(decoded)


def _group(api_version: object) -> str:
    return str(api_version).rpartition("/")[0]


def _of_list(item: Any, fields: dict[str, Any]) -> Any:
    kind = str(fields.get("kind", "")).removesuffix("List")
    is_listed = kind and isinstance(item, dict)
    return {"kind": kind, "apiVersion": fields.get("apiVersion")} | item if is_listed else item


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
