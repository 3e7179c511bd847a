"""Random selectors, and the affinity and spread terms made of them."""

from tests.differential.vocabulary import (
    NAMESPACE_LABELS,
    NAMESPACES,
    NODE_LABELS,
    POD_LABELS,
    REVISION,
    TOPOLOGY_KEYS,
)


def node_selector(dice, node_names):
    return {"nodeSelectorTerms": dice.several(lambda: node_term(dice, node_names))}


def node_term(dice, node_names):
    """Now and then empty, which matches no node."""
    term = {}
    if dice.chance(0.85):
        term["matchExpressions"] = dice.several(lambda: _node_expression(dice))
    if dice.chance(0.25):
        term["matchFields"] = dice.several(lambda: _name_expression(dice, node_names))
    return term


def pod_term(dice, own_labels, topology_key):
    term = {"topologyKey": topology_key, **_pod_selector(dice, own_labels)}
    if dice.chance(0.25):
        term["namespaces"] = dice.some_of(NAMESPACES)
    if dice.chance(0.3):
        term["namespaceSelector"] = _label_selector(dice, NAMESPACE_LABELS)
    if "labelSelector" in term and dice.chance(0.25):
        term[dice.one_of("matchLabelKeys", "mismatchLabelKeys")] = [REVISION]
    return term


def spread_constraints(dice, own_labels):
    return [_spread(dice, own_labels, key) for key in dice.some_of(TOPOLOGY_KEYS)]


def _spread(dice, own_labels, topology_key):
    constraint = {
        "topologyKey": topology_key,
        "maxSkew": dice.one_of(1, 1, 1, 2, 3),
        "whenUnsatisfiable": "DoNotSchedule" if dice.chance(0.9) else "ScheduleAnyway",
        **_pod_selector(dice, own_labels),
        **dice.optional(
            0.6,
            nodeAffinityPolicy=dice.one_of("Honor", "Ignore"),
            nodeTaintsPolicy=dice.one_of("Honor", "Ignore"),
        ),
    }
    if constraint["whenUnsatisfiable"] == "DoNotSchedule" and dice.chance(0.3):
        constraint["minDomains"] = dice.randint(1, 6)
    if "labelSelector" in constraint and dice.chance(0.3):
        constraint["matchLabelKeys"] = [REVISION]
    return constraint


def _pod_selector(dice, own_labels):
    if dice.chance(0.04):
        return {}
    if (key := dice.choice(list(POD_LABELS))) in own_labels and dice.chance(0.5):
        return {"labelSelector": {"matchLabels": {key: own_labels[key]}}}
    return {"labelSelector": _label_selector(dice, POD_LABELS)}


def _label_selector(dice, vocabulary):
    """Now and then empty, which matches everything."""
    selector = {}
    if dice.chance(0.6):
        key = dice.choice(list(vocabulary))
        selector["matchLabels"] = {key: dice.choice(vocabulary[key])}
    if dice.chance(0.2 if selector else 0.8):
        selector["matchExpressions"] = dice.several(lambda: _expression(dice, vocabulary))
    return selector


def _expression(dice, vocabulary):
    key = dice.choice(list(vocabulary))
    operator = dice.one_of("In", "In", "NotIn", "NotIn", "Exists", "DoesNotExist")
    values = {"values": dice.some_of(vocabulary[key])} if operator.endswith("In") else {}
    return {"key": key, "operator": operator, **values}


def _node_expression(dice):
    if dice.chance(0.25):
        return {"key": "size", "operator": dice.one_of("Gt", "Lt"), "values": [dice.one_of("2", "8", "10")]}
    return _expression(dice, NODE_LABELS)


def _name_expression(dice, node_names):
    name = dice.one_of(*node_names, "gone")
    return {"key": "metadata.name", "operator": dice.one_of("In", "In", "NotIn"), "values": [name]}
