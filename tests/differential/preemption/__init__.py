"""Holds the answers about preemption against what the real schedulers then do."""
