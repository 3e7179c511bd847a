"""HTTP servers that stand for a scheduler's metrics port, or for someone who only claims to be one."""

import ipaddress
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from tests.harness.network import LOOPBACK
from tests.live.stand_ins import cache


class Endpoint:
    """Answers each path in `pages` with what its function returns, and notes every token that it is shown."""

    def __init__(self, plane, pages, *, address=LOOPBACK, tls=False):
        self.address = address
        self.paths = []
        self.tokens = set()
        endpoint = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                path = self.path.partition("?")[0]
                endpoint.paths.append(path)
                endpoint.tokens.update(
                    v for name, v in self.headers.items() if "authorization" in name.lower()
                )
                body = pages[path]().encode() if path in pages else b""
                self.send_response(200 if path in pages else 404)
                self.send_header("Content-Type", "application/json" if body[:1] == b"{" else "text/plain")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        server = ThreadingHTTPServer((address, 0), Handler)
        if tls:
            server.socket = plane.serving.server_context().wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        plane.cleanup.callback(server.server_close)
        plane.cleanup.callback(server.shutdown)
        self.port = server.server_port
        self.url = f"{'https' if tls else 'http'}://{address}:{self.port}"


class FakeKarpenter(Endpoint):
    """The gauges of Karpenter 1.14. It is a standby, with no node series, until its first `catch_up()`."""

    def __init__(self, plane, **options):
        self._api = plane.api
        self._text = _BUILD
        super().__init__(plane, {"/metrics": lambda: self._text}, **options)

    def catch_up(self):
        nodes = cache.read(self._api)
        self._text = "".join(
            [
                _BUILD,
                _gauge("karpenter_cluster_state_node_count", {"": len(nodes)}),
                _gauge("karpenter_cluster_state_synced", {"": 1}),
                _gauge("karpenter_nodes_allocatable", _by_node(nodes, lambda node: node.allocatable)),
                _gauge("karpenter_nodes_total_pod_requests", _by_node(nodes, lambda node: node.used)),
            ]
        )


def own_address():
    """An address of this machine that the API server's pod proxy accepts, which loopback is not."""
    for interface, addresses in psutil.net_if_addrs().items():
        for each in addresses:
            if each.family == socket.AF_INET and psutil.net_if_stats()[interface].isup:
                address = ipaddress.ip_address(each.address)
                if address.is_private and not (address.is_loopback or address.is_link_local):
                    return each.address
    pytest.skip("needs a private IPv4 address besides loopback")


def _gauge(name, samples):
    lines = [f"{name}{labels} {value}\n" for labels, value in samples.items()]
    return f"# TYPE {name} gauge\n{''.join(lines)}"


def _by_node(nodes, amounts_of):
    return {
        f'{{arch="",capacity_type="",instance_type="",managed="false",node_name="{node.name}",nodepool="",'
        f'os="",phase="",region="",resource_type="{resource}",windows_build="",zone=""}}': amount
        for node in nodes
        for cpu, memory, pods in [amounts_of(node)]
        for resource, amount in {"cpu": cpu / 1000, "memory": memory, "pods": pods}.items()
        if amount
    }


_BUILD = _gauge("karpenter_build_info", {'{version="1.14.1"}': 1})
