"""What all kinds have in common, as the API server spells it."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from schedrift.model import LAST_TIME, NodeTerm, Requirement, Selector
from schedrift.model.words import bounded

Quantities = dict[str, str | int | float]

_TEXT = msgspec.json.Decoder(str | None)


class Wire(msgspec.Struct, rename="camel", gc=False, omit_defaults=True):
    """Each field may be absent, and msgspec copies an empty default for each instance."""


class Owner(Wire):
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False
    api_version: str = ""


class Metadata(Wire):
    name: str
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    labels: dict[str, str] | None = None
    # These can hold secrets, so a value is decoded only when it is asked for.
    annotations: dict[str, msgspec.Raw] | None = None
    owner_references: list[Owner] = []
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    def annotation(self, *keys: str) -> str | None:
        """The value of the first of these annotations that the object has."""
        for key in keys:
            if self.annotations and key in self.annotations:
                value: str | None = _TEXT.decode(self.annotations[key])
                return value and bounded(value)
        return None

    def whole_annotation(self, key: str) -> str:
        """It can be 256 KiB long, so the caller must bound what it keeps."""
        raw = (self.annotations or {}).get(key)
        return "" if raw is None else _TEXT.decode(raw) or ""

    @property
    def deleting(self) -> bool:
        return self.deletion_timestamp is not None

    @property
    def controller(self) -> Owner:
        return next((owner for owner in self.owner_references if owner.controller), Owner())


class Named(Wire):
    """What any object has, however odd the rest of it is."""

    metadata: Metadata


class ListMetadata(Wire):
    resource_version: str = ""
    next_page: str = msgspec.field(default="", name="continue")
    remaining_item_count: int | None = None


class Page(Wire):
    metadata: ListMetadata
    items: list[msgspec.Raw] | None = None


class Decoded(NamedTuple):
    key: str
    version: str
    # This is None, or for a pod or a node what could be read of it, if there is a problem.
    value: Any
    problem: str = ""


class Condition(Wire):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: datetime | None = None
    last_heartbeat_time: datetime | None = None


class Expression(Wire):
    key: str
    operator: str
    values: list[str] | None = None


class LabelSelector(Wire):
    match_labels: dict[str, str] | None = None
    match_expressions: list[Expression] | None = None

    def value(self) -> Selector:
        return _selector(self.match_labels or {}, self.match_expressions or ())


class NodeSelectorTerm(Wire):
    match_expressions: list[Expression] | None = None
    match_fields: list[Expression] | None = None


class NodeSelector(Wire):
    node_selector_terms: list[NodeSelectorTerm] | None = None

    @property
    def only_node(self) -> str:
        """The node's name, if the selector says nothing else."""
        match self.node_selector_terms:
            case [NodeSelectorTerm(None, [Expression("metadata.name", "In", [str(name)])])]:
                return name
        return ""

    def value(self) -> tuple[NodeTerm, ...]:
        terms = {
            NodeTerm(_selector({}, term.match_expressions or ()), _selector({}, term.match_fields or ()))
            for term in self.node_selector_terms or ()
        }
        return tuple(sorted(terms))


def _selector(labels: dict[str, str], expressions: Iterable[Expression]) -> Selector:
    return Selector.of(
        labels,
        (
            Requirement(expression.key, expression.operator, tuple(expression.values or ()))
            for expression in expressions
        ),
    )


def seconds(time: datetime | None) -> int | None:
    return None if time is None else min(max(int(time.timestamp()), 0), LAST_TIME)


def condition(conditions: Iterable[Condition] | None, name: str) -> Condition | None:
    for found in conditions or ():
        if found.type == name:
            return found
    return None
