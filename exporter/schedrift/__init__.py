"""Holds a Kubernetes scheduler's cache against the live cluster, and exports the drift."""

from importlib.metadata import version

__version__ = version("schedrift")
