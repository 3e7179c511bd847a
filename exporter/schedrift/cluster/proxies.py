"""Which proxy leads to the API server. kubectl's rules differ from those of Python's own libraries."""

import ipaddress
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from schedrift.model import Problem

SOCKS = ("socks5", "socks5h")


def proxy_for(server: str, stated: str | None, environment: Mapping[str, str]) -> str | None:
    """`stated` is the kubeconfig's `proxy-url`, which no variable overrides."""

    def variable(name: str) -> str:
        return environment.get(name.upper()) or environment.get(name) or ""

    url = urlsplit(server)
    host, port = url.hostname or "", url.port or (443 if url.scheme == "https" else 80)
    proxy, source = stated, "proxy-url"
    if not stated and not any(_excludes(entry, host, port) for entry in variable("no_proxy").split(",")):
        source = f"{url.scheme}_proxy"
        proxy = None if is_loopback(host) else variable(source)
        proxy = f"http://{proxy}" if proxy and "://" not in proxy else proxy
    if proxy and (scheme := urlsplit(proxy).scheme) not in ("http", "https", *SOCKS):
        raise Problem(
            f"{source if stated else source.upper()} has the scheme {scheme!r}, not http, https or socks5"
        )
    return proxy or None


def is_loopback(host: str) -> bool:
    address = _address(host)
    return host == "localhost" or bool(address and address.is_loopback)


def _excludes(entry: str, host: str, port: int) -> bool:
    """A name stands for its subdomains too, and with a leading dot for them alone."""
    entry, address = entry.strip().lower(), _address(host)
    if entry in ("", "*"):
        return bool(entry)
    if "/" in entry or _address(entry):
        with suppress(ValueError):
            return address is not None and address in ipaddress.ip_network(entry, strict=False)
        return False
    name, colon, stated_port = entry.rpartition(":")
    name = name.strip("[]") if colon else entry
    if colon and stated_port not in ("", str(port)):
        return False
    if address or _address(name):
        return address == _address(name)
    name = name[1:] if name.startswith("*.") else name
    return host.endswith(name) if name.startswith(".") else f".{host}".endswith(f".{name}")


def _address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        return None
