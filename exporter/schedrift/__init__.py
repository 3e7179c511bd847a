"""Audits Kubernetes schedulers against the live cluster."""
