"""Volcano's PodGroups as waiting jobs: a simulation of its enqueue and allocate actions."""
