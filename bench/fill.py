"""Fills a control plane.

Posting every pod and then its status would take most of the run. So one pod of each shape is posted,
and the bytes that the API server stored for it are copied into etcd with other details in their place.
The details never change in length, so the protobuf around them stays valid. The objects of batch work
are stored as JSON, which the API server reads too.
"""

import base64
import itertools
import json
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import urllib3

from bench import batch, shapes
from tests.harness import crds, objects
from tests.offline.kit.shapes import meta, uid

_BATCH = 128  # etcd's limit for one transaction


def fill(plane, size):
    plane.api.create_all(*map(objects.namespace, shapes.NAMESPACES))
    plane.api.install(*(crds.KUEUE if size.jobs else ()))
    services = size.pods - size.workers
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(plane.api.create, map(shapes.node, range(size.nodes))))
        etcd = urllib3.connection_from_url(plane.etcd_url, maxsize=4, timeout=300)
        _, sample = shapes.describe_pod(0, size)
        every_shape = [
            shapes.Shape(waits, apart, size.indexed) for waits in (False, True) for apart in (False, True)
        ]
        stencils = {shape: _stencil(plane.api, etcd, shape, sample) for shape in every_shape}

        def write_batch(first):
            pods = (
                shapes.describe_pod(number, size) for number in range(first, min(first + _BATCH, services))
            )
            puts = [
                {"requestPut": {"key": _key(details), "value": _base64(stencils[shape] % _fields(details))}}
                for shape, details in pods
            ]
            _call(etcd, "txn", {"success": puts})

        # The server reads them faster at its start than one by one from its watch.
        plane.stop_server()
        list(pool.map(write_batch, range(0, services, _BATCH)))
        others = map(_put_as_json, batch.everything(size) if size.jobs else ())
        while puts := [*itertools.islice(others, _BATCH)]:
            _call(etcd, "txn", {"success": puts})
    plane.start_server()


def _put_as_json(obj):
    about, group = obj["metadata"], obj["apiVersion"].rpartition("/")[0]
    plural = f"{obj['kind'].lower()}s".replace("sss", "sses")
    parts = ("/registry", group * group.endswith("x-k8s.io"), plural, about.get("namespace"), about["name"])
    stored = meta(obj, uid=uid(obj), creationTimestamp=batch.SINCE, generation=1)
    key = "/".join(filter(None, parts))
    return {"requestPut": {"key": _base64(key.encode()), "value": _base64(json.dumps(stored).encode())}}


def _stencil(api, etcd, shape, sample):
    """The stored form of such a pod, as a format string over the fields of Details."""
    posted = api.create(shapes.pod(shape, sample))
    stored = base64.b64decode(_call(etcd, "range", {"key": _key(sample)})["kvs"][0]["value"])
    api.delete(posted)
    names = {value: name for name, value in _fields(sample).items()}
    # These two the server chose itself.
    names[_wire(posted["metadata"]["uid"])] = b"uid"
    names[_wire(datetime.fromisoformat(posted["metadata"]["creationTimestamp"]))] = b"started"
    any_detail = b"|".join(map(re.escape, names))
    return re.sub(any_detail, lambda found: b"%%(%s)s" % names[found[0]], stored.replace(b"%", b"%%"))


def _fields(details):
    return {name.encode(): _wire(value) for name, value in details._asdict().items()}


def _wire(value):
    """As protobuf holds it. A time is a varint of seconds, five bytes long from 1978 on."""
    if isinstance(value, str):
        return value.encode()
    seconds = int(value.timestamp())
    return bytes([*(seconds >> shift & 0x7F | 0x80 for shift in (0, 7, 14, 21)), seconds >> 28])


def _key(details):
    return _base64(f"/registry/pods/{details.namespace}/{details.name}".encode())


def _base64(data):
    return base64.b64encode(data).decode()


def _call(etcd, method, body):
    response = etcd.request("POST", f"/v3/kv/{method}", json=body)
    if response.status != 200:
        raise RuntimeError(f"etcd refused a {method}: {response.data.decode()}")
    return response.json()
