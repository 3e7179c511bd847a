"""The objects of dynamic resource allocation."""

from tests.harness.objects import resource

DRIVER = "gpu.example.com"
VERSION = "resource.k8s.io/v1"
_TYPES = {str: "string", int: "int", bool: "bool"}


def device_class(name="gpu", *expressions, **spec):
    return resource(VERSION, "DeviceClass", name, spec={"selectors": selectors(*expressions), **spec})


def selectors(*expressions):
    return [{"cel": {"expression": each}} for each in expressions]


def device(name, memory=None, **attributes):
    typed = {key: {_TYPES[type(value)]: value} for key, value in attributes.items()}
    return {"name": name, "attributes": typed, "capacity": {"memory": {"value": memory}} if memory else {}}


def gpus(number, **attributes):
    return [device(f"gpu-{n}", **attributes) for n in range(number)]


def device_slice(pool, devices, *, name=None, driver=DRIVER, generation=1, slices=1, reach=None):
    """Unless `reach` says otherwise, the pool has the name of its node."""
    about = {"name": pool, "generation": generation, "resourceSliceCount": slices}
    spec = {"driver": driver, "pool": about, "devices": devices, **(reach or {"nodeName": pool})}
    return resource(VERSION, "ResourceSlice", name or pool, spec=spec)


def claim(name, *requests, namespace="default", constraints=()):
    """A request is what `exactly` takes, of the class `gpu` by default. A list is `firstAvailable`."""

    def request(number, asked):
        if isinstance(asked, dict):
            return {"name": f"r{number}", "exactly": {"deviceClassName": "gpu"} | asked}
        alternatives = [{"name": f"a{n}", "deviceClassName": "gpu"} | each for n, each in enumerate(asked)]
        return {"name": f"r{number}", "firstAvailable": alternatives}

    devices = {"requests": [request(*each) for each in enumerate(requests)], "constraints": [*constraints]}
    return resource(VERSION, "ResourceClaim", name, namespace=namespace, spec={"devices": devices})


def claim_template(name, *requests):
    spec = {"spec": claim(name, *requests)["spec"]}
    return resource(VERSION, "ResourceClaimTemplate", name, namespace="default", spec=spec)


def allocated(made, node, *devices, to=()):
    """`to` has the pods that the claim is reserved for."""
    results = [{"request": "r0", "driver": DRIVER, "pool": node, "device": each} for each in devices]
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    allocation = {"devices": {"results": results}, "nodeSelector": {"nodeSelectorTerms": [term]}}
    consumers = [
        {"resource": "pods", **{key: each["metadata"][key] for key in ("name", "uid")}} for each in to
    ]
    # The controller releases only a claim that has the scheduler's finalizer.
    about = made["metadata"] | {"finalizers": ["resource.kubernetes.io/delete-protection"]}
    return made | {"metadata": about, "status": {"allocation": allocation, "reservedFor": consumers}}


def claiming(*names):
    """These are arguments for `pod`."""
    return {"resourceClaims": [{"name": each, "resourceClaimName": each} for each in names]}
