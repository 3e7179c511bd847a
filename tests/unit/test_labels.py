"""Packed labels must behave as the dict that they were made from."""

import random

from schedrift.model import PodLabels

KEYS = ["app", "apps.kubernetes.io/pod-index", "rack", "statefulset.kubernetes.io/pod-name", "zone"]


def test_packed_labels_read_compare_and_narrow_as_dicts_do():
    chance = random.Random(0)
    dicts = [
        {key: chance.choice(["", "0", "a"]) for key in chance.sample(KEYS, chance.randint(0, len(KEYS)))}
        for _ in range(200)
    ]
    for labels in dicts:
        packed, kept = PodLabels.of(labels), frozenset(chance.sample(KEYS, 2))

        assert dict(packed.items()) == dict(packed) == labels
        assert [packed.get(key) for key in KEYS] == [labels.get(key) for key in KEYS]
        assert dict(packed.only(kept)) == {key: labels[key] for key in labels.keys() & kept}
        assert [packed == PodLabels.of(other) for other in dicts] == [labels == other for other in dicts]
