"""Holds a Kubernetes scheduler's cache against the live cluster, and exports the drift."""

__version__: str


def __getattr__(name: str) -> str:
    """The version is looked up on demand, since that takes a fifth of the time of a quick command."""
    if name != "__version__":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib.metadata import version

    return version("schedrift")
