"""The order of terms, expressions and values means nothing, so it changes no output."""

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.harness.objects import node, pod
from tests.offline.kit.cli import run
from tests.offline.kit.shapes import REQUIRED, expression, taint, tolerate

KEYS, VALUES = st.sampled_from(["disk", "rack", "zone"]), st.sampled_from(["1", "2", "3"])
LABELS = st.dictionaries(KEYS, VALUES, min_size=1)


def some(elements, least=1):
    return st.lists(elements, min_size=least, max_size=3)


EXPRESSIONS = some(
    st.builds(
        lambda key, operator, values: expression(key, operator, *values),
        KEYS,
        st.sampled_from(["In", "NotIn"]),
        some(VALUES),
    )
    | st.builds(expression, KEYS, st.sampled_from(["Exists", "DoesNotExist"]))
)
SELECTOR = st.fixed_dictionaries({"matchExpressions": EXPRESSIONS})
POD_TERM = {"topologyKey": KEYS, "labelSelector": SELECTOR}
POD_TERMS = st.fixed_dictionaries({REQUIRED: some(st.fixed_dictionaries(POD_TERM))})
NODE_TERMS = st.fixed_dictionaries({REQUIRED: st.fixed_dictionaries({"nodeSelectorTerms": some(SELECTOR)})})
SPREAD = st.fixed_dictionaries(
    POD_TERM | {"maxSkew": st.just(1), "whenUnsatisfiable": st.just("DoNotSchedule")}
)
PODS = st.fixed_dictionaries(
    {
        "labels": LABELS,
        "node": st.sampled_from([None, None, "n0", "n1"]),
        "affinity": st.fixed_dictionaries(
            {}, optional={"nodeAffinity": NODE_TERMS, "podAffinity": POD_TERMS, "podAntiAffinity": POD_TERMS}
        ),
        "tolerations": some(st.builds(tolerate, KEYS), least=0),
        "topologySpreadConstraints": some(SPREAD, least=0),
    }
)
NODES = st.fixed_dictionaries({"labels": LABELS, "taints": some(st.builds(taint, KEYS), least=0)})


def shuffled(value, chance):
    if isinstance(value, dict):
        return {key: shuffled(value[key], chance) for key in chance.sample(list(value), len(value))}
    if isinstance(value, list):
        return [shuffled(each, chance) for each in chance.sample(value, len(value))]
    return value


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(some(NODES, least=2), some(PODS, least=2), st.randoms(use_true_random=True))
def test_shuffling_every_list_and_map_changes_no_output(nodes, pods, chance):
    cluster = [
        *(node(f"n{number}", **fields) for number, fields in enumerate(nodes)),
        *(pod(f"p{number}", **fields) for number, fields in enumerate(pods)),
    ]

    for command in (["audit", "-o", "json"], ["explain", "-A", "-o", "json"]):
        result = run(*command, cluster=cluster)
        assert run(*command, cluster=shuffled(cluster, chance)).out == result.out
        assert result.code in (0, 1)
