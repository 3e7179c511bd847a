"""Persistent volumes: which nodes can reach, get or attach them."""
