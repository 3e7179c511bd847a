"""Seeded random clusters, in which `schedrift explain` must find the nodes that kube-scheduler finds."""
