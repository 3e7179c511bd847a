"""A real Prometheus and Alertmanager, and the webhook at the end of the line."""

import json
from urllib.parse import urlencode

from aiohttp import web

from tests.deploy.shipped import write_yaml
from tests.harness import programs
from tests.harness.network import LOOPBACK, ThreadedServer, fetch, free_port


class Alertmanager:
    def __init__(self, plane):
        self.address = f"{LOOPBACK}:{free_port()}"
        self.delivered = []
        app = web.Application()
        app.router.add_post("/", self._receive)
        webhook = ThreadedServer(app)
        plane.cleanup.callback(webhook.stop)
        config = {
            "route": {"receiver": "test", "group_by": ["..."], "group_wait": "0s", "group_interval": "1s"},
            "receivers": [{"name": "test", "webhook_configs": [{"url": webhook.url, "send_resolved": True}]}],
        }
        command = [
            programs.system("prometheus-alertmanager"),
            f"--config.file={write_yaml(plane.new_path('alertmanager', '.yaml'), config)}",
            f"--storage.path={plane.new_path('alertmanager')}",
            f"--web.listen-address={self.address}",
            "--cluster.listen-address=",
        ]
        _start(plane, "alertmanager", command, self.address)

    def alerts(self, status):
        return [alert for alert in self.delivered if alert["status"] == status]

    async def _receive(self, request):
        self.delivered += (await request.json())["alerts"]
        return web.Response()


class Prometheus:
    def __init__(self, plane, config):
        self.address = f"{LOOPBACK}:{free_port()}"
        command = [
            programs.system("prometheus"),
            f"--config.file={write_yaml(plane.new_path('prometheus', '.yaml'), config)}",
            f"--storage.tsdb.path={plane.new_path('prometheus')}",
            f"--web.listen-address={self.address}",
        ]
        _start(plane, "prometheus", command, self.address)

    def query(self, expression):
        """The values, less NaN, which draws nothing."""
        result = self.get("query", query=expression)["result"]
        return [float(each["value"][1]) for each in result if each["value"][1] != "NaN"]

    def get(self, path, **parameters):
        reply = fetch(f"http://{self.address}/api/v1/{path}?{urlencode(parameters)}")
        assert reply.status == 200, reply.text
        return json.loads(reply.text)["data"]


def _start(plane, name, command, address):
    plane.spawn(name, command).wait_for(lambda: fetch(f"http://{address}/-/ready").status == 200, "readiness")
