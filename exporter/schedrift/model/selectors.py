"""Label selectors in a canonical order, so that equal meaning gives equal values."""

import re
from collections.abc import Iterable, Mapping

from schedrift.model.problem import Problem
from schedrift.model.values import Value

INTEGER = re.compile(r"[+-]?[0-9]{1,19}")
_CLAUSE = re.compile(r"\s*(!)?\s*([\w./-]+)\s*(?:(==?|!=)\s*([\w.-]*)|(in|notin)\s*\(([^()]*)\))?\s*(?:,|$)")


class Requirement(Value, frozen=True, order=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def accepts(self, value: str | None) -> bool:
        """Whether a label's value meets the requirement. None stands for an absent label."""
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
            case "Gt" | "Lt" if value is not None and len(self.values) == 1:
                if not (INTEGER.fullmatch(value) and INTEGER.fullmatch(self.values[0])):
                    return False
                difference = int(value) - int(self.values[0])
                return difference > 0 if self.operator == "Gt" else difference < 0
        return False

    def __str__(self) -> str:
        match self.operator, self.values:
            case "Exists", _:
                return self.key
            case "DoesNotExist", _:
                return f"!{self.key}"
            case operator, (value,):
                sign = {"In": "=", "NotIn": "!=", "Gt": ">", "Lt": "<"}.get(operator, f" {operator} ")
                return f"{self.key}{sign}{value}"
        return f"{self.key} {self.operator.lower()} ({', '.join(self.values)})"


class Selector(Value, frozen=True, order=True):
    """All requirements must hold, so an empty selector matches everything."""

    requirements: tuple[Requirement, ...] = ()

    @classmethod
    def of(cls, labels: Mapping[str, str], expressions: Iterable[Requirement] = ()) -> "Selector":
        equalities = {Requirement(key, "In", (value,)) for key, value in labels.items()}
        others = {
            Requirement(expression.key, expression.operator, tuple(sorted(set(expression.values))))
            for expression in expressions
        }
        return cls(tuple(sorted(equalities | others)))

    @classmethod
    def parse(cls, text: str) -> "Selector":
        """Reads the syntax of `kubectl -l`."""
        requirements, position = [], 0
        while position < len(text):
            if not (clause := _CLAUSE.match(text, position)):
                raise Problem(f"{text!r} is not a label selector")
            negated, key, sign, value, word, values = clause.groups()
            if sign or word:
                operator = "NotIn" if sign == "!=" or word == "notin" else "In"
                listed = (value if sign else values).split(",")
                requirements.append(Requirement(key, operator, tuple(item.strip() for item in listed)))
            else:
                requirements.append(Requirement(key, "DoesNotExist" if negated else "Exists"))
            position = clause.end()
        return cls.of({}, requirements)

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(requirement.accepts(labels.get(requirement.key)) for requirement in self.requirements)

    @property
    def repeats_a_key(self) -> bool:
        """Only then can the requirements contradict each other."""
        return len({requirement.key for requirement in self.requirements}) < len(self.requirements)

    def __str__(self) -> str:
        return ", ".join(map(str, self.requirements)) or "any labels"


class NodeTerm(Value, frozen=True, order=True):
    """One alternative of a node affinity. Unlike an empty selector, an empty term matches nothing."""

    labels: Selector = Selector()
    fields: Selector = Selector()

    @property
    def is_empty(self) -> bool:
        return not (self.labels.requirements or self.fields.requirements)

    def matches(self, name: str, labels: Mapping[str, str]) -> bool:
        return (
            not self.is_empty and self.labels.matches(labels) and self.fields.matches({"metadata.name": name})
        )

    def __str__(self) -> str:
        return ", ".join(map(str, self.labels.requirements + self.fields.requirements)) or "an empty term"
