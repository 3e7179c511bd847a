"""Volcano's PodGroups as waiting jobs: its enqueue and allocate actions, followed on paper."""
