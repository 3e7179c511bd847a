"""Random devices, the claims that hold some of them, and the claims of waiting pods."""

from tests.differential import terms
from tests.harness.devices import DRIVER, allocated, claim, device, device_class, device_slice
from tests.harness.objects import GPU

_ATTRIBUTES, _MEMORY = f"device.attributes['{DRIVER}']", f"device.capacity['{DRIVER}'].memory"
_TAINT = {"key": "worn", "value": "yes", "effect": "NoSchedule"}

CLASSES = (
    device_class("gpu", f"device.driver == '{DRIVER}'", extendedResourceName=GPU),
    device_class("large", f"device.driver == '{DRIVER}'", f"!{_MEMORY}.isLessThan(quantity('40Gi'))"),
    device_class("link", "device.driver == 'link.example.com'"),
)
_SELECTORS = (
    f"{_ATTRIBUTES}.?model.orValue('') == 'h100'",
    f"has({_ATTRIBUTES}.fabric) && {_ATTRIBUTES}.fabric != 'f2'",
    f"'numa' in {_ATTRIBUTES} && {_ATTRIBUTES}.numa == 1",
    f"{_ATTRIBUTES}.exists(name, name.startsWith('fab'))",
    f"cel.bind(own, {_ATTRIBUTES}, has(own.model) && own.model.upperAscii() in ['A100', 'L4'])",
    f"device.driver != '{DRIVER}' || {_ATTRIBUTES}.version.compareTo(semver('550.1.0')) >= 0",
    f"device.driver != '{DRIVER}' || {_ATTRIBUTES}.version.major() < 560 && !{_ATTRIBUTES}.shared",
    f"device.driver != '{DRIVER}' || {_MEMORY}.sub(quantity('1Gi')).asInteger() > 25000000000",
    f"device.driver != '{DRIVER}' || {_MEMORY} == quantity('81920Mi')",
    f"device.driver != '{DRIVER}' || {_ATTRIBUTES}.serial.matches('[0-3]$')",
    "size(device.attributes['other.example.com']) == 0",
)
SHARED_CLAIMS = ("shared-1", "shared-2")


def add_devices(dice, cluster):
    """Most nodes have devices of their own, and some can reach a pool on the network."""
    free = []
    for node in (each for each in cluster.node_names if dice.chance(0.8)):
        model, version = dice.one_of("a100", "h100", "l4"), dice.one_of("535.9.0", "550.1.0-rc.1", "570.2.1")
        devices = [_device(dice, node, n, model, version) for n in range(dice.one_of(1, 2, 4, 8))]
        cluster.objects.append(device_slice(node, devices, generation=2))
        if dice.chance(0.15):
            cluster.objects.append(device_slice(node, [device("old")], name=f"{node}-outdated"))
        free += ((node, each["name"]) for each in devices)
    reach = {"nodeSelector": {"nodeSelectorTerms": [terms.node_term(dice, cluster.node_names)]}}
    reach = (
        reach if all(reach["nodeSelector"]["nodeSelectorTerms"]) and dice.chance(0.6) else {"allNodes": True}
    )
    links = [device(f"link-{n}") for n in range(2)]
    cluster.objects.append(device_slice("network", links, driver="link.example.com", reach=reach))
    dice.shuffle(free)
    for namespace in sorted({*cluster.pod_namespaces}):
        cluster.objects.append(_claim(dice, SHARED_CLAIMS[0], namespace))
        if free:
            cluster.objects.append(allocated(claim(SHARED_CLAIMS[1], {}, namespace=namespace), *free.pop()))
    for n, taken in enumerate(free[: len(free) // 4]):
        cluster.objects.append(allocated(claim(f"held-{n}", {}), *taken))


def add_claims(dice, cluster, pod):
    name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
    own = [f"{name}-{n}" for n in range(dice.one_of(0, 1, 1, 1, 1, 2))]
    cluster.objects += (_claim(dice, each, namespace) for each in own if dice.chance(0.97))
    names = own + [dice.choice(SHARED_CLAIMS)] * (not own or dice.chance(0.1))
    pod["spec"]["resourceClaims"] = [{"name": each, "resourceClaimName": each} for each in names]


def _device(dice, node, number, model, version):
    attributes = {
        "model": model,
        "numa": number % 2,
        "serial": f"{node}-{number}",
        "shared": dice.chance(0.2),
    }
    attributes |= dice.optional(0.6, fabric=dice.one_of("f1", "f2"))
    made = device(f"gpu-{number}", memory={"a100": "40Gi", "h100": "80Gi", "l4": "24Gi"}[model], **attributes)
    made["attributes"]["version"] = {"version": version}
    return made | dice.optional(0.1, taints=[_TAINT])


def _claim(dice, name, namespace):
    made = claim(name, namespace=namespace)
    requests, names = made["spec"]["devices"]["requests"], []
    for n in range(dice.one_of(1, 1, 2)):
        names.append(f"r{n}")
        if dice.chance(0.25):
            alternatives = [{"name": f"a{m}", **_request(dice)} for m in range(dice.one_of(2, 3))]
            requests.append({"name": names[-1], "firstAvailable": alternatives})
            names.append(f"r{n}/a1")
        else:
            requests.append({"name": names[-1], "exactly": _request(dice)})
    if dice.chance(0.3):
        shared = {"matchAttribute": f"{DRIVER}/{dice.one_of('numa', 'fabric', 'model')}"}
        made["spec"]["devices"]["constraints"] = [shared | dice.optional(0.4, requests=dice.some_of(names))]
    return made


def _request(dice):
    (name,) = dice.choices(("gpu", "large", "link", "absent"), (30, 12, 5, 1))
    amount = {"allocationMode": "All"} if dice.chance(0.12) else {"count": dice.one_of(1, 1, 1, 2, 2, 3)}
    selectors = [{"cel": {"expression": each}} for each in dice.some_of(_SELECTORS)]
    extras = dice.optional(0.4, selectors=selectors) | dice.optional(0.3, tolerations=[_TAINT])
    return {"deviceClassName": name} | amount | extras
