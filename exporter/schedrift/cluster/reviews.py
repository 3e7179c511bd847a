"""Asks the API server whose a token is, and what its owner may see.

Anyone who reaches our port can show any number of tokens. So verdicts are kept, and reviews are paced.
"""

import asyncio
import hashlib
from dataclasses import dataclass, field
from typing import Any, NamedTuple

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


class Caller(NamedTuple):
    name: str
    lists_all_pods: bool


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
        # These are kept apart, so that refused tokens cannot push out admitted ones.
        self._admitted: dict[bytes, _Verdict] = {}
        self._refused: dict[bytes, _Verdict] = {}
        self._under_way: dict[bytes, asyncio.Task[Caller | None]] = {}
        self._lines: dict[str, _Line] = {}
        self._turn, self._next_turn = asyncio.Lock(), 0.0

    async def caller(self, token: str, peer: str) -> Caller | None:
        """Returns None for a token that is nobody's."""
        digest = hashlib.sha256(token.encode()).digest()
        verdict = self._admitted.get(digest) or self._refused.get(digest)
        if verdict and self._clock.monotonic() < verdict.expires:
            return verdict.caller
        if digest not in self._under_way:
            line = _RENEWALS if digest in self._admitted else peer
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
        self._admitted.pop(digest, None)
        self._refused.pop(digest, None)
        is_admitted = caller and caller.lists_all_pods
        kept, seconds = (
            (self._admitted, _ADMITTED_SECONDS) if is_admitted else (self._refused, _REFUSED_SECONDS)
        )
        kept[digest] = _Verdict(caller, self._clock.monotonic() + seconds)
        if len(kept) > _MOST_KEPT:
            del kept[next(iter(kept))]

    async def _review(self, token: str) -> Caller | None:
        user = await self._owner(token, []) or await self._owner(token, [AUDIENCE])
        return Caller(user.get("username", ""), await self._may_list_pods(user)) if user else None

    async def _owner(self, token: str, audiences: list[str]) -> dict[str, Any] | None:
        status = await self._status(_TOKEN_REVIEWS, {"token": token, "audiences": audiences})
        is_meant = set(audiences) <= set(status.get("audiences") or ())
        return status.get("user") if status.get("authenticated") and is_meant else None

    async def _may_list_pods(self, user: dict[str, Any]) -> bool:
        subject = {"user": user.get("username"), **{key: user.get(key) for key in ("uid", "groups", "extra")}}
        action = {"verb": "list", "version": "v1", "resource": "pods"}
        status = await self._status(_ACCESS_REVIEWS, subject | {"resourceAttributes": action})
        return status.get("allowed") is True

    async def _status(self, path: str, spec: dict[str, Any]) -> dict[str, Any]:
        try:
            return (await self._api.write("create", path, {"spec": spec})).get("status") or {}
        except ValueError as error:
            raise Problem(f"the API server's answer to {path} cannot be read: {error}") from None
