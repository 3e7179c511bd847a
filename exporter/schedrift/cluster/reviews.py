"""Asks the API server whose a token is, and what its owner may see.

Anyone who reaches our port can show any number of tokens. So verdicts are kept, and reviews are paced.
"""

import asyncio
import contextlib
import hashlib
from collections.abc import AsyncIterator, Collection
from dataclasses import dataclass, field
from math import inf
from typing import Any, NamedTuple

import msgspec

from schedrift.clock import Clock
from schedrift.cluster.api import Api
from schedrift.model import Problem

# A token that is made for this audience is of no use at the API server.
AUDIENCE = "schedrift"

_TOKEN_REVIEWS = "/apis/authentication.k8s.io/v1/tokenreviews"
_ACCESS_REVIEWS = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
_ADMITTED_SECONDS, _REFUSED_SECONDS = 60, 10
_SECONDS_BETWEEN_TOKENS = 0.2
_PATIENCE_SECONDS = 5
_MOST_KEPT = 1024
_MOST_WAITING_IN_LINE, _MOST_LINES = 8, 64
_RENEWALS = "renewals"
_ACCOUNTS = "system:serviceaccount:"
# Each namespace needs a review of its own. A no lasts long, unless it names that one.
_MOST_NAMESPACES, _MOST_CALLERS, _UNASKED_SECONDS = 2000, 256, 600
_REVIEWS_AT_ONCE, _SECONDS_BETWEEN_BATCHES = 10, 0.05


class Caller(NamedTuple):
    name: str
    lists_all_pods: bool
    # This is the part of an access review that says who is meant, in JSON.
    subject: bytes = b""

    @property
    def tenant(self) -> str:
        """A tenant can make any number of service accounts, so those of a namespace count as one."""
        return self.name.rpartition(":")[0] if self.name.startswith(_ACCOUNTS) else self.name or "?"

    @property
    def home(self) -> str:
        return self.tenant.removeprefix(_ACCOUNTS) if self.name.startswith(_ACCOUNTS) else ""


class TooManyReviews(Exception):  # noqa: N818
    pass


class _Verdict(NamedTuple):
    caller: Caller | None
    expires: float


@dataclass
class _Line:
    """Only the first of a line waits for the API server, so a long line holds up no other."""

    head: asyncio.Lock = field(default_factory=asyncio.Lock)
    length: int = 0


class Reviewer:
    def __init__(self, api: Api, clock: Clock) -> None:
        self._api, self._clock = api, clock
        # These are kept apart, so that no other tokens can push out an operator's.
        self._of_operators: dict[bytes, _Verdict] = {}
        self._of_others: dict[bytes, _Verdict] = {}
        self._under_way: dict[bytes, asyncio.Task[Caller | None]] = {}
        self._lines: dict[str, _Line] = {}
        self._turn, self._next_turn = asyncio.Lock(), 0.0
        self.namespaces = Namespaces(api, clock)

    async def caller(self, token: str, peer: str) -> Caller | None:
        """Returns None for a token that is nobody's."""
        digest = hashlib.sha256(token.encode()).digest()
        verdict = self._of_operators.get(digest) or self._of_others.get(digest)
        if verdict and self._clock.monotonic() < verdict.expires:
            return verdict.caller
        if digest not in self._under_way:
            line = _RENEWALS if digest in self._of_operators else peer
            self._join(line)
            self._under_way[digest] = asyncio.create_task(self._review_in_turn(token, digest, line))
        return await asyncio.shield(self._under_way[digest])

    def _join(self, name: str) -> None:
        line = self._lines.get(name) or _Line()
        is_full = line.length >= _MOST_WAITING_IN_LINE if line.length else len(self._lines) >= _MOST_LINES
        if is_full and name != _RENEWALS:
            raise TooManyReviews
        line.length += 1
        self._lines[name] = line

    async def _review_in_turn(self, token: str, digest: bytes, line_name: str) -> Caller | None:
        line = self._lines[line_name]
        try:
            async with line.head, self._turn:
                await self._clock.sleep(self._next_turn - self._clock.monotonic())
                self._next_turn = self._clock.monotonic() + _SECONDS_BETWEEN_TOKENS
                caller = await asyncio.wait_for(self._review(token), _PATIENCE_SECONDS)
        except TimeoutError:
            raise Problem("the API server does not answer a review") from None
        finally:
            del self._under_way[digest]
            line.length -= 1
            if not line.length:
                del self._lines[line_name]
        self._keep(digest, caller)
        return caller

    def _keep(self, digest: bytes, caller: Caller | None) -> None:
        self._of_operators.pop(digest, None)
        self._of_others.pop(digest, None)
        is_operator = caller and caller.lists_all_pods
        kept, seconds = (
            self._of_operators if is_operator else self._of_others,
            _ADMITTED_SECONDS if caller else _REFUSED_SECONDS,
        )
        kept[digest] = _Verdict(caller, self._clock.monotonic() + seconds)
        if len(kept) > _MOST_KEPT:
            del kept[next(iter(kept))]

    async def _review(self, token: str) -> Caller | None:
        user = await self._owner(token, []) or await self._owner(token, [AUDIENCE])
        if not user:
            return None
        fields = {"user": user.get("username"), **{key: user.get(key) for key in ("uid", "groups", "extra")}}
        subject = msgspec.json.encode(fields)
        return Caller(user.get("username", ""), await _may_list_pods(self._api, subject, ""), subject)

    async def _owner(self, token: str, audiences: list[str]) -> dict[str, Any] | None:
        status = await _status(self._api, _TOKEN_REVIEWS, {"token": token, "audiences": audiences})
        is_meant = set(audiences) <= set(status.get("audiences") or ())
        return status.get("user") if status.get("authenticated") and is_meant else None


class Namespaces:
    """The namespaces in which a caller may list pods. Tenants take turns, and the reviews are paced."""

    def __init__(self, api: Api, clock: Clock) -> None:
        self._api, self._clock, self._turn = api, clock, asyncio.Lock()
        # By subject and namespace, these say whether it may, and when that was asked.
        self._known: dict[bytes, dict[str, tuple[bool, float]]] = {}
        self._lines: dict[str, _Line] = {}

    async def of(self, caller: Caller, asked: str, others: Collection[str]) -> frozenset[str]:
        named = [name for name in (asked, caller.home) if name]
        known = self._known[caller.subject] = self._known.pop(caller.subject, {})
        if len(self._known) > _MOST_CALLERS:
            del self._known[next(iter(self._known))]

        def is_due(name: str) -> bool:
            is_allowed, at = known.get(name, (False, -inf))
            seconds = (
                _ADMITTED_SECONDS if is_allowed else _REFUSED_SECONDS if name in named else _UNASKED_SECONDS
            )
            return self._clock.monotonic() >= at + seconds

        for name in [name for name in known if name not in others and name not in named]:
            del known[name]
        allowed = (name for name in known if known[name][0])
        names = dict.fromkeys([*named, *allowed, *sorted(others)[:_MOST_NAMESPACES]])
        if any(map(is_due, names)):
            async with self._in_line(caller.tenant):
                due = [*filter(is_due, names)]
                for start in range(0, len(due), _REVIEWS_AT_ONCE):
                    known.update(await self._review(caller, due[start : start + _REVIEWS_AT_ONCE]))
        return frozenset(name for name in names if known.get(name, (False,))[0])

    @contextlib.asynccontextmanager
    async def _in_line(self, tenant: str) -> AsyncIterator[None]:
        line = self._lines.setdefault(tenant, _Line())
        if line.length >= _MOST_WAITING_IN_LINE:
            raise TooManyReviews
        line.length += 1
        try:
            async with line.head:
                yield
        finally:
            line.length -= 1
            if not line.length:
                del self._lines[tenant]

    async def _review(self, caller: Caller, names: list[str]) -> dict[str, tuple[bool, float]]:
        async with self._turn:
            reviews = asyncio.gather(*(_may_list_pods(self._api, caller.subject, name) for name in names))
            try:
                answers = await asyncio.wait_for(reviews, _PATIENCE_SECONDS)
            except TimeoutError:
                raise Problem("the API server does not answer a review") from None
            await self._clock.sleep(_SECONDS_BETWEEN_BATCHES)
        return {name: (answer, self._clock.monotonic()) for name, answer in zip(names, answers, strict=True)}


async def _may_list_pods(api: Api, subject: bytes, namespace: str) -> bool:
    action = {"verb": "list", "version": "v1", "resource": "pods", "namespace": namespace}
    status = await _status(
        api, _ACCESS_REVIEWS, msgspec.json.decode(subject) | {"resourceAttributes": action}
    )
    return status.get("allowed") is True


async def _status(api: Api, path: str, spec: dict[str, Any]) -> dict[str, Any]:
    try:
        return (await api.write("create", path, {"spec": spec})).get("status") or {}
    except ValueError as error:
        raise Problem(f"the API server's answer to {path} cannot be read: {error}") from None
