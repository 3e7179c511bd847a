"""The findings that the operator has chosen to live with for a while."""

import dataclasses
from datetime import UTC, datetime
from fnmatch import filter as matching
from fnmatch import fnmatchcase
from pathlib import Path

import msgspec
from msgspec.structs import replace

from schedrift.audit.result import Audit
from schedrift.model import Acceptance, Finding, Kind, Problem
from schedrift.text.stream import open_text
from schedrift.text.yaml_cursor import YamlCursor

_MOST_ENTRIES = 1000


class _Entry(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    kind: str | None = None
    scheduler: str | None = None
    node: str | None = None
    object: str | None = None
    until: str | None = None
    reason: str | None = None


class _Rule:
    def __init__(self, fields: object) -> None:
        entry = msgspec.convert(fields, _Entry)
        stated = msgspec.convert(fields, dict[str, str | None])
        # Left out, a key matches everything, so a value that a template failed to fill in must not pass.
        if blank := [
            f"`{key}`" for key, text in stated.items() if key != "reason" and not (text or "").strip()
        ]:
            raise ValueError(f"no value is given for {' and '.join(blank)}")
        named = {name: getattr(entry, name) for name in ("kind", "scheduler", "node", "object")}
        self._globs = {name: glob for name, glob in named.items() if glob is not None}
        if not self._globs:
            raise ValueError("it names no kind, scheduler, node or object")
        if entry.kind is not None and not matching(map(str, Kind), entry.kind):
            raise ValueError(f"no kind of finding is called {entry.kind!r}")
        until = None if entry.until is None else _seconds(entry.until)
        self.acceptance = Acceptance(entry.reason or "", until)

    def covers(self, finding: Finding, now: float) -> bool:
        is_current = self.acceptance.until is None or now < self.acceptance.until
        return is_current and all(
            fnmatchcase(getattr(finding, name), glob) for name, glob in self._globs.items()
        )


class AcceptList:
    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._rules = _read(path) if path else []

    def applied(self, audit: Audit, now: float) -> Audit:
        """The file is read again each time, so that an edit needs no restart."""
        if self._path is None:
            return audit
        try:
            self._rules = _read(self._path)
        except Problem as problem:
            note = f"The last valid --accept list still holds, since {problem}."
            audit = dataclasses.replace(audit, notes=(*audit.notes, note))
        marked = (self._marked(finding, now) for finding in audit.findings)
        return dataclasses.replace(audit, findings=tuple(marked))

    def _marked(self, finding: Finding, now: float) -> Finding:
        rule = next((rule for rule in self._rules if rule.covers(finding, now)), None)
        return replace(finding, accepted=rule.acceptance) if rule else finding


def _read(path: Path) -> list[_Rule]:
    with open_text(path, may_be_empty=True) as text:
        cursor, rules = YamlCursor(text), list[_Rule]()
        for document in filter(None, (cursor.value() for _ in iter(cursor.peek, ""))):
            if not isinstance(document, list):
                raise Problem("is not a list of accepted findings: each entry starts with `- `")
            if len(rules) + len(document) > _MOST_ENTRIES:
                raise Problem(f"has more than the limit of {_MOST_ENTRIES:,} entries")
            for entry in document:
                try:
                    rules.append(_Rule(entry))
                except ValueError as error:
                    raise Problem(f"has a mistake in entry {len(rules) + 1}: {error}") from None
        return rules


def _seconds(text: str) -> float:
    try:
        time = datetime.fromisoformat(text)
        return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC).timestamp()
    except (ValueError, OverflowError):
        raise ValueError(f"`until` is {text!r}, and not a time such as 2027-01-31T18:00:00Z") from None
