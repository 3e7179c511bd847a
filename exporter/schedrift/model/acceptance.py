from schedrift.model.values import Value


class Acceptance(Value, frozen=True):
    """Why the operator lives with a finding, and until when."""

    reason: str
    until: float | None
