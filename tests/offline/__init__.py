"""Tests that need no cluster: saved files in, what a user sees out."""
