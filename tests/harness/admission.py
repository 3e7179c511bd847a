"""Admission policies that the API server itself enforces, as a site's own would be."""

import contextlib

from tests.harness.api import ApiError
from tests.harness.objects import resource
from tests.harness.waiting import eventually

# The API server needs these for `adding_a_finalizer`.
MUTATING_POLICIES = (
    "--feature-gates=MutatingAdmissionPolicy=true",
    "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
)
FINALIZER = "example.com/archive"


@contextlib.contextmanager
def denying(api, operation, plural, when, trial):
    """Denies the requests for which the CEL expression holds. `trial` makes one of them as a dry run."""

    def is_denied():
        try:
            trial()
        except ApiError as error:
            return "site policy" in str(error)
        return False

    spec = {"validations": [{"expression": f"!({when})", "message": "the site policy forbids it"}]}
    with _policy(
        api, "v1", "Validating", operation, plural, spec, {"validationActions": ["Deny"]}, is_denied
    ):
        yield


@contextlib.contextmanager
def adding_a_finalizer(api, like):
    """Every new pod gets it. `like` is a pod that admission accepts."""

    def is_added():
        path = api.path(like).rpartition("/")[0]
        return "finalizers" in api.request("POST", path, like, dryRun="All")["metadata"]

    change = {"expression": f'Object{{metadata: Object.metadata{{finalizers: ["{FINALIZER}"]}}}}'}
    spec = {
        "reinvocationPolicy": "Never",
        "mutations": [{"patchType": "ApplyConfiguration", "applyConfiguration": change}],
    }
    with _policy(api, "v1beta1", "Mutating", "CREATE", "pods", spec, {}, is_added):
        yield


@contextlib.contextmanager
def _policy(api, version, sort, operation, plural, spec, binding, is_in_force):
    version, kind = f"admissionregistration.k8s.io/{version}", f"{sort}AdmissionPolicy"
    name = f"{operation.lower()}-{plural}"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": [operation], "resources": [plural]}
    made = api.create_all(
        resource(version, kind, name, spec=spec | {"matchConstraints": {"resourceRules": [rule]}}),
        resource(version, f"{kind}Binding", name, spec=binding | {"policyName": name}),
    )
    eventually(is_in_force, True)
    try:
        yield
    finally:
        for part in made:
            api.delete(part)
    eventually(is_in_force, False)
