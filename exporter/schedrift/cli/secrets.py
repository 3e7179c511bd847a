"""`secrets`: fills the empty Secrets that the chart renders, so that no render holds a token or a key."""

import re
import secrets as randomness
from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any

from schedrift.cli.assembly import run
from schedrift.cli.options import Kubeconfig, flag
from schedrift.cluster.api import Api
from schedrift.cluster.api_resources import ApiResource
from schedrift.cluster.credentials import Credentials
from schedrift.model import Problem
from schedrift.sources import certificates

_SECRETS = ApiResource("", "Secret", "secrets")
_TOKEN_HELP = "A Secret to give a token, as NAMESPACE/NAME. Later ones of that name get a copy. Repeatable."
_TLS_HELP = "A Secret to give a certificate. Later ones of that name get only its ca.crt. Repeatable."


def secrets(
    *,
    tokens: Annotated[tuple[str, ...], flag("token-secret", _TOKEN_HELP)] = (),
    tls: Annotated[tuple[str, ...], flag("tls-secret", _TLS_HELP)] = (),
    hosts: Annotated[tuple[str, ...], flag("tls-host", "A DNS name for the certificate. Repeatable.")] = (),
    cluster: Kubeconfig = Kubeconfig(),
) -> None:
    """Fill the chart's empty Secrets with tokens and a certificate. The chart runs this as a Job."""
    token_groups, tls_groups = _by_name(tokens), _by_name(tls)
    if odd := [host for host in hosts if not re.fullmatch(r"[a-z0-9][a-z0-9.-]*", host)]:
        raise Problem(f"{odd[0]!r} is not a DNS name")

    async def work() -> None:
        async with Api.connect(Credentials(cluster.kubeconfig, cluster.context)) as api:
            for keys in token_groups:
                await _fill(api, keys, _new_token, copied="token")
            for keys in tls_groups:
                await _fill(api, keys, partial(_new_certificate, hosts or ["localhost"]), copied="ca.crt")

    run(work())


def _by_name(keys: Sequence[str]) -> list[list[str]]:
    groups = defaultdict(list)
    for key in keys:
        if not re.fullmatch(r"[a-z0-9-]+/[a-z0-9][a-z0-9.-]*", key):
            raise Problem(f"{key!r} is not of the form NAMESPACE/NAME")
        groups[key.partition("/")[2]].append(key)
    return [*groups.values()]


async def _fill(api: Api, keys: Sequence[str], make: Callable[[], dict[str, bytes]], *, copied: str) -> None:
    """The first Secret keeps what it has, so that an upgrade changes nothing."""
    new = {name: b64encode(content).decode() for name, content in make().items()}
    original = await api.get(_SECRETS.path(keys[0]), dict[str, Any])
    data = original.get("data") or {}
    if not all(data.get(name) for name in new):
        await _write(api, keys[0], original, data := new)
    for key in keys[1:]:
        copy = await api.get(_SECRETS.path(key), dict[str, Any])
        if (copy.get("data") or {}).get(copied) != data[copied]:
            await _write(api, key, copy, {copied: data[copied]})


async def _write(api: Api, key: str, as_read: dict[str, Any], data: dict[str, str]) -> None:
    # If two Jobs run at once, the later write is refused, and that Job starts again.
    metadata = {"resourceVersion": as_read["metadata"]["resourceVersion"]}
    await api.write("patch", _SECRETS.path(key), {"metadata": metadata, "data": data})
    print(f"Filled {key}.")


def _new_token() -> dict[str, bytes]:
    return {"token": randomness.token_hex(32).encode()}


def _new_certificate(hosts: Sequence[str]) -> dict[str, bytes]:
    """The authority's secret is not kept, so it can never sign another certificate."""
    secret = randomness.token_hex(32)
    pair = certificates.issue(secret, hosts)
    authority = certificates.authority_certificate(secret)
    return {"tls.crt": pair.certificate, "tls.key": pair.key, "ca.crt": authority}
