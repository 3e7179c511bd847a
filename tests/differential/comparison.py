"""`schedrift explain`, run as a user would, against kube-scheduler's rulings."""

import json
from dataclasses import dataclass

from tests.differential.oracle import Ruling
from tests.harness import exporter

_NO_ANSWER = {"verdict": "left out", "fits": [], "refused": {}}


@dataclass(frozen=True)
class Outcome:
    pod: str
    nodes: frozenset[str]
    ruling: Ruling
    answer: dict

    @property
    def agrees(self):
        feasible = self.ruling.feasible
        return (
            self.answer["verdict"] == ("fits" if feasible else "unschedulable")
            and set(self.answer["fits"]) == feasible
            and set(self.answer["refused"]) == self.nodes - feasible
        )

    def __str__(self):
        lines = [
            f"{self.pod}: schedrift says {self.answer['verdict']}",
            f"  kube-scheduler: {self.ruling.message}",
        ]
        for node in sorted(self.nodes):
            theirs = "fits" if node in self.ruling.feasible else "refused"
            grounds = [each["message"] for each in self.answer["refused"].get(node, ())]
            ours = "refused" if grounds else "fits" if node in self.answer["fits"] else "unknown"
            if ours != theirs:
                lines.append(
                    f"  {node}: {theirs} there, {ours} here" + "".join(f"; {each}" for each in grounds)
                )
        return "\n".join(lines)


def compare(cluster_file, node_names, rulings):
    result = exporter.run("explain", "-A", "-o", "json", "--cluster-file", cluster_file)
    assert result.stdout, f"explain exited with {result.returncode}: {result.stderr}"
    answers = {answer["pod"]: answer for answer in json.loads(result.stdout)}
    assert answers.keys() <= rulings.keys(), "explain lists pods that do not wait"
    return [
        Outcome(pod, frozenset(node_names), ruling, answers.get(pod, _NO_ANSWER))
        for pod, ruling in sorted(rulings.items())
    ]
