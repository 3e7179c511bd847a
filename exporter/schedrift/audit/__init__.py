"""Runs the checks over time, and lets only what is confirmed become a finding."""
