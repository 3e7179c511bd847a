"""Turns bytes into lines, JSON values and metric samples without holding them all."""
