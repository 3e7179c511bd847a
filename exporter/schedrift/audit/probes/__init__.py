"""Audits a cache by probes: what to ask next, and what the answers add up to over time."""
